//! Makes lrng's output known, so that a test can recognise it. **Never do this in a program.**

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use lrng::{Config, Drng, DrngError};
use rustls::crypto::{GetRandomFailed, SecureRandom};

static BYTE: AtomicU8 = AtomicU8::new(0);

struct Pinned;

impl Drng for Pinned {
    fn name(&self) -> &str {
        "pinned"
    }

    fn seed(&mut self, _: &[u8]) -> Result<(), DrngError> {
        Ok(())
    }

    fn generate(&mut self, out: &mut [u8], _: &[u8]) -> Result<(), DrngError> {
        out.fill(BYTE.load(Relaxed));
        Ok(())
    }
}

/// From now on, every byte from lrng is `byte`, which must not be 0.
pub fn pin_lrng(byte: u8) {
    if BYTE.swap(byte, Relaxed) == 0 {
        lrng::init(Config::new().custom_drng(|| Pinned)).unwrap();
    }
}

/// lrng as a provider's `SecureRandom`.
#[derive(Debug)]
#[allow(dead_code, reason = "one of the tests does not use it")]
pub struct Lrng;

impl SecureRandom for Lrng {
    fn fill(&self, out: &mut [u8]) -> Result<(), GetRandomFailed> {
        lrng::fill(out).map_err(|_| GetRandomFailed)
    }
}
