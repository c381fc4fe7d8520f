//! The example's setup, with lrng's output pinned.

mod pinned;

use graviola::key_agreement::x25519::StaticPrivateKey;
use lrng_rustls_example::handshake;
use rustls::NamedGroup;
use rustls_graviola::default_provider;

lrng::getrandom_backend!();

#[test]
fn randoms_and_key_shares_are_made_of_lrngs_bytes_alone() -> anyhow::Result<()> {
    for group in default_provider().kx_groups {
        let hellos_from = |byte| {
            let mut provider = default_provider();
            provider.kx_groups = vec![group];
            pinned::pin_lrng(byte);
            handshake(provider)
        };
        let (first, other, again) = (hellos_from(1)?, hellos_from(2)?, hellos_from(1)?);
        assert_eq!(first, again, "{group:?} has another source of bytes");

        let x25519 = StaticPrivateKey::from_array(&[1; 32]).public_key();
        let has_x25519 = [NamedGroup::X25519, NamedGroup::X25519MLKEM768].contains(&group.name());
        for (first, other) in first.iter().zip(&other) {
            assert_eq!(first.random, [1; 32]);
            assert_eq!(other.random, [2; 32]);
            assert_ne!(first.key_share, other.key_share);
            assert_eq!(first.key_share.ends_with(&x25519.as_bytes()), has_x25519);
        }
    }
    Ok(())
}
