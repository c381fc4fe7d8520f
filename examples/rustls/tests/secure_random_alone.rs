//! What happens without the backend, if only the provider's `SecureRandom` is replaced.

mod pinned;

use std::fs::File;
use std::io::Read;

use lrng_rustls_example::handshake;
use rustls::crypto::CryptoProvider;

/// The package's flag asks for a backend. Like the default one, this uses the kernel's generator.
#[unsafe(no_mangle)]
unsafe fn __getrandom_v03_custom(start: *mut u8, len: usize) -> Result<(), getrandom::Error> {
    // SAFETY: `getrandom` passes a slice of its caller's, which is initialised here.
    let out = unsafe {
        start.write_bytes(0, len);
        std::slice::from_raw_parts_mut(start, len)
    };
    let read = File::open("/dev/urandom").and_then(|mut file| file.read_exact(out));
    read.map_err(|_| getrandom::Error::UNEXPECTED)
}

#[test]
fn the_randoms_come_from_lrng_and_the_key_shares_do_not() -> anyhow::Result<()> {
    pinned::pin_lrng(1);
    let provider = CryptoProvider {
        secure_random: &pinned::Lrng,
        ..rustls_graviola::default_provider()
    };
    let (first, again) = (handshake(provider.clone())?, handshake(provider)?);
    for (first, again) in first.iter().zip(&again) {
        assert_eq!(first.random, [1; 32]);
        assert_eq!(again.random, [1; 32]);
        assert_ne!(first.key_share, again.key_share);
    }
    Ok(())
}
