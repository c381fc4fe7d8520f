//! HMAC_DRBG (SP 800-90A 10.1.2).
//!
//! The key and `V` are one digest long, at the front of their arrays.

use core::fmt;

use hmac::digest::FixedOutputReset;
use hmac::{EagerHash, HmacReset, KeyInit, Mac};

use super::limits::{ReseedCounter, check_instantiate};
use super::secret::{Secret, copy};
use super::{Drng, DrngError, DrngKind};
use crate::hash::{HashKind, MAX_DIGEST_LEN};

/// SP 800-90A's HMAC_DRBG, at 256-bit strength. A refused call changes nothing.
///
/// ```
/// use lrng_core::{HashKind, drng::HmacDrbg};
///
/// # let (entropy, nonce) = ([1; 32], [2; 16]);
/// let mut drbg = HmacDrbg::new(HashKind::Sha256);
/// drbg.instantiate(&entropy, &nonce, b"personalization")?;
/// drbg.generate(&mut [0; 64], &[])?;
/// # Ok::<(), lrng_core::drng::DrngError>(())
/// ```
pub struct HmacDrbg {
    key: Secret<MAX_DIGEST_LEN>,
    v: Secret<MAX_DIGEST_LEN>,
    requests: ReseedCounter,
    hash: HashKind,
}

impl HmacDrbg {
    /// A keyless generator.
    pub const fn new(hash: HashKind) -> Self {
        Self {
            key: Secret::zero(),
            v: Secret::zero(),
            requests: ReseedCounter::KEYLESS,
            hash,
        }
    }

    /// Replaces any state. `entropy` is 32 bytes or more, and 48 or more together with `nonce`.
    pub fn instantiate(
        &mut self,
        entropy: &[u8],
        nonce: &[u8],
        personalization: &[u8],
    ) -> Result<(), DrngError> {
        check_instantiate(entropy, nonce, personalization)?;
        self.key.erase();
        self.v.fill(1);
        self.step(&mut [], &[entropy, nonce, personalization]);
        self.requests = ReseedCounter::SEEDED;
        Ok(())
    }

    /// Mixes in `entropy`, of 32 bytes or more, and `additional`.
    pub fn reseed(&mut self, entropy: &[u8], additional: &[u8]) -> Result<(), DrngError> {
        self.requests.check_reseed(entropy, additional)?;
        self.step(&mut [], &[entropy, additional]);
        self.requests = ReseedCounter::SEEDED;
        Ok(())
    }

    /// Mixes in `additional`, fills `out`, of 64 KiB at most, and replaces the key.
    pub fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
        self.requests.admit(out, additional)?;
        if !additional.is_empty() {
            self.step(&mut [], &[additional]);
        }
        self.step(out, &[additional]);
        Ok(())
    }

    /// Erases the state: the standard's uninstantiate.
    pub fn clear(&mut self) {
        self.key.erase();
        self.v.erase();
        self.requests = ReseedCounter::KEYLESS;
    }

    /// Fills `out`, then runs the update function (10.1.2.2) on the concatenation of `provided`.
    fn step(&mut self, out: &mut [u8], provided: &[&[u8]]) {
        match self.hash {
            HashKind::Sha256 => self.step_on::<sha2::Sha256>(out, provided),
            #[cfg(feature = "sha512")]
            HashKind::Sha512 => self.step_on::<sha2::Sha512>(out, provided),
        }
    }

    #[inline(never)] // One stack frame for each hash, not their sum.
    fn step_on<D: EagerHash>(&mut self, out: &mut [u8], provided: &[&[u8]]) {
        let len = <D as hmac::digest::Digest>::output_size();
        let (key, v) = (&mut self.key[..len], &mut self.v[..len]);

        // Each pass does all the work of one key, so that the stack holds one keyed MAC at a time.
        let has_data = provided.iter().any(|part| !part.is_empty());
        let new_keys = 1 + u8::from(has_data);
        for pass in 0..=new_keys {
            let mut keyed = keyed_mac::<D>(key);
            if pass == 0 {
                for chunk in out.chunks_mut(len) {
                    next_v(&mut keyed, v);
                    copy(chunk, v);
                }
            } else {
                next_v(&mut keyed, v);
            }
            if pass < new_keys {
                keyed.update(v);
                keyed.update(&[pass]);
                provided.iter().for_each(|part| keyed.update(part));
                finish(&mut keyed, key);
            }
        }
    }
}

fn keyed_mac<D: EagerHash>(key: &[u8]) -> HmacReset<D> {
    // HMAC pads a short key with zeros, and this constructor, which takes a block, cannot fail.
    let mut block = hmac::digest::Key::<HmacReset<D>>::default();
    copy(&mut block, key);
    let mac = HmacReset::new(&block);
    zeroize::Zeroize::zeroize(block.as_mut_slice());
    mac
}

fn next_v<D: EagerHash>(keyed: &mut HmacReset<D>, v: &mut [u8]) {
    keyed.update(v);
    finish(keyed, v);
}

/// Writes the tag straight to `out`, which is one digest long, and keeps the key for the next
/// message. That spares copying and erasing a keyed MAC for each block.
fn finish<D: EagerHash>(keyed: &mut HmacReset<D>, out: &mut [u8]) {
    if let Ok(out) = out.try_into() {
        keyed.finalize_into_reset(out);
    }
}

impl Drng for HmacDrbg {
    fn name(&self) -> &str {
        match self.hash {
            HashKind::Sha256 => DrngKind::HmacSha256.name(),
            #[cfg(feature = "sha512")]
            HashKind::Sha512 => DrngKind::HmacSha512.name(),
        }
    }

    fn seed(&mut self, seed: &[u8]) -> Result<(), DrngError> {
        if self.requests.is_keyed() {
            self.reseed(seed, &[])
        } else {
            self.instantiate(seed, &[], &[])
        }
    }

    fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
        Self::generate(self, out, additional)
    }
}

impl fmt::Debug for HmacDrbg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HmacDrbg")
            .field("hash", &self.hash)
            .finish_non_exhaustive()
    }
}
