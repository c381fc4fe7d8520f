//! Makes a key of each kind, and uses it.

use anyhow::{Result, ensure};
use ed25519_dalek::{Signer, Verifier};
use lrng::{FreshRng, SecretRng};
use ml_kem::{Decapsulate, Encapsulate, Kem, MlKem768};
use p256::ecdsa;
use p256::elliptic_curve::Generate;
use rsa::sha2::Sha256;

const MESSAGE: &[u8] = b"attack at dawn";

fn main() -> Result<()> {
    // Where a crate can pass an error on, give it `FreshRng` itself.
    let key = ecdsa::SigningKey::try_generate_from_rng(&mut FreshRng)?;
    let signature: ecdsa::Signature = key.sign(MESSAGE);
    ensure!(key.verifying_key().verify(MESSAGE, &signature).is_ok());
    println!("P-256: signed and verified");

    let key = rsa::PrivateKey::try_generate_from_rng(&mut FreshRng)?;
    let signature = key.pss_sign_with_rng::<Sha256, _>(&mut FreshRng, MESSAGE)?;
    (key.to_public_key()).pss_verify::<Sha256>(MESSAGE, &signature)?;
    println!("RSA: signed and verified");

    // Where it cannot, make a `SecretRng` for each secret. The error then comes from `new`.
    let key = ed25519_dalek::SigningKey::generate(&mut SecretRng::new()?);
    ensure!(key.verify(MESSAGE, &key.sign(MESSAGE)).is_ok());
    ensure!(key != ed25519_dalek::SigningKey::generate(&mut SecretRng::new()?));
    println!("Ed25519: signed and verified");

    let (private, public) = MlKem768::generate_keypair_from_rng(&mut SecretRng::new()?);
    let (ciphertext, secret) = public.encapsulate_with_rng(&mut SecretRng::new()?);
    ensure!(private.decapsulate(&ciphertext) == secret);
    println!("ML-KEM-768: agreed on a secret");
    Ok(())
}
