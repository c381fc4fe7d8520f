//! Has each common crate make something random twice, and prints a row with both results.
//! `cargo xtask examples --survey` runs this with one source of bytes pinned at a time, and sees
//! which results stop changing.
//!
//! With the argument `passed`, each crate that takes a generator is given lrng. The others have
//! no row.

#[path = "../../rustls/tests/pinned/mod.rs"]
mod pinned;

use anyhow::{Result, anyhow};
use lrng::FreshRng;
use lrng::rand_core::UnwrapErr;
use lrng_rustls_example::{Hello, handshake};
use p256::elliptic_curve::Generate;
use rustls::crypto::CryptoProvider;

#[cfg(getrandom_backend = "custom")]
lrng::getrandom_backend!();

fn row(name: &str, mut make: impl FnMut() -> Result<Vec<u8>>) -> Result<()> {
    println!("{name}\t{:02x?}\t{:02x?}", make()?, make()?);
    Ok(())
}

fn tls(name: &str, mut provider: CryptoProvider, passed: bool) -> Result<()> {
    if passed {
        provider.secure_random = &pinned::Lrng;
    }
    let in_every_group = |part: fn(Hello) -> Vec<u8>| {
        let mut parts = Vec::new();
        for &group in &provider.kx_groups {
            let mut provider = provider.clone();
            provider.kx_groups = vec![group];
            parts.extend(handshake(provider)?.into_iter().flat_map(part));
        }
        Ok(parts)
    };
    row(&format!("rustls on `{name}`: the hellos' randoms"), || {
        in_every_group(|hello| hello.random)
    })?;
    row(&format!("rustls on `{name}`: the key shares"), || {
        in_every_group(|hello| hello.key_share)
    })
}

fn main() -> Result<()> {
    use rustls::crypto::{aws_lc_rs as on_aws_lc, ring as on_ring};

    let passed = std::env::args().any(|argument| argument == "passed");
    // Otherwise lrng is not used, and would not seed from a kernel that is pinned.
    if passed || cfg!(getrandom_backend = "custom") {
        pinned::pin_lrng(1);
    }

    tls("aws-lc-rs", on_aws_lc::default_provider(), passed)?;
    #[allow(deprecated, reason = "many programs still use this provider")]
    tls("ring", on_ring::default_provider(), passed)?;
    tls("graviola", rustls_graviola::default_provider(), passed)?;
    tls("rustls-rustcrypto", rustls_rustcrypto::provider(), passed)?;

    // Their traits for a generator are sealed.
    if !passed {
        row("`aws-lc-rs` 1: an Ed25519 key", || {
            let random = aws_lc_rs::rand::SystemRandom::new();
            let key = aws_lc_rs::signature::Ed25519KeyPair::generate_pkcs8(&random)?;
            Ok(key.as_ref().to_vec())
        })?;
        row("`ring` 0.17: an Ed25519 key", || {
            let random = ring::rand::SystemRandom::new();
            let key = ring::signature::Ed25519KeyPair::generate_pkcs8(&random);
            Ok(key.map_err(|error| anyhow!("{error}"))?.as_ref().to_vec())
        })?;
    }
    row("RustCrypto's `p256` 0.14: a key", || {
        let key = match passed {
            true => p256::SecretKey::try_generate_from_rng(&mut FreshRng)?,
            false => p256::SecretKey::generate(),
        };
        Ok(key.to_bytes().to_vec())
    })?;
    row("RustCrypto's `p256` 0.13: a key from `OsRng`", || {
        let key = match passed {
            true => p256_13::SecretKey::random(&mut FreshRng),
            false => p256_13::SecretKey::random(&mut rand_core_06::OsRng),
        };
        Ok(key.to_bytes().to_vec())
    })?;
    row("`uuid` 1: version 4", || {
        let uuid = match passed {
            true => {
                let bytes = rand::RngExt::random(&mut UnwrapErr(FreshRng));
                uuid::Builder::from_random_bytes(bytes).into_uuid()
            }
            false => uuid::Uuid::new_v4(),
        };
        Ok(uuid.as_bytes().to_vec())
    })?;
    if !passed {
        row("`rand` 0.10: `rand::rng()`", || {
            Ok(rand::random::<[u8; 32]>().to_vec())
        })?;
    }
    Ok(())
}
