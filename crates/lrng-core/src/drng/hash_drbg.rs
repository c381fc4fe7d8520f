//! Hash_DRBG (SP 800-90A 10.1.1 and 10.3.1).
//!
//! `V` and `C` are big-endian numbers of the hash's seed length, at the front of their arrays.

use core::{fmt, mem, slice};

use sha2::block_api::compress256;
use zeroize::{DefaultIsZeroes, Zeroize};

use super::limits::{ReseedCounter, check_instantiate};
use super::secret::{Secret, copy};
use super::{Drng, DrngError, DrngKind};
use crate::hash::{HashKind, Hasher, MAX_DIGEST_LEN};

const MAX_SEED_LEN: usize = 111;

/// SHA-512's initial hash value (FIPS 180-4 5.3.5): the first 64 bits after the point of the square
/// roots of the first eight primes.
const SHA512_START: [u64; 8] = [
    0x6a09_e667_f3bc_c908,
    0xbb67_ae85_84ca_a73b,
    0x3c6e_f372_fe94_f82b,
    0xa54f_f53a_5f1d_36f1,
    0x510e_527f_ade6_82d1,
    0x9b05_688c_2b3e_6c1f,
    0x1f83_d9ab_fb41_bd6b,
    0x5be0_cd19_137e_2179,
];

/// SHA-256's (5.3.3): the first 32 of the same bits.
const SHA256_START: [u32; 8] = {
    let (mut words, mut i) = ([0; 8], 0);
    while i < 8 {
        words[i] = (SHA512_START[i] >> 32) as u32;
        i += 1;
    }
    words
};

/// Bytes in `V` and `C` (table 2).
const fn seed_len(hash: HashKind) -> usize {
    match hash {
        HashKind::Sha256 => 440 / 8,
        #[cfg(feature = "sha512")]
        HashKind::Sha512 => 888 / 8,
    }
}

/// SP 800-90A's Hash_DRBG, at 256-bit strength. A refused call changes nothing.
///
/// ```
/// use lrng_core::{HashKind, drng::HashDrbg};
///
/// # let (entropy, nonce) = ([1; 32], [2; 16]);
/// let mut drbg = HashDrbg::new(HashKind::Sha256);
/// drbg.instantiate(&entropy, &nonce, b"personalization")?;
/// drbg.generate(&mut [0; 64], &[])?;
/// # Ok::<(), lrng_core::drng::DrngError>(())
/// ```
pub struct HashDrbg {
    v: Secret<MAX_SEED_LEN>,
    c: Secret<MAX_SEED_LEN>,
    requests: ReseedCounter,
    hash: HashKind,
}

impl HashDrbg {
    /// A keyless generator.
    pub const fn new(hash: HashKind) -> Self {
        Self {
            v: Secret::zero(),
            c: Secret::zero(),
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
        self.derive_state(&[entropy, nonce, personalization]);
        Ok(())
    }

    /// Mixes in `entropy`, of 32 bytes or more, and `additional`.
    pub fn reseed(&mut self, entropy: &[u8], additional: &[u8]) -> Result<(), DrngError> {
        self.requests.check_reseed(entropy, additional)?;
        let mut old = Secret::<MAX_SEED_LEN>::zero();
        copy(&mut *old, &*self.v);
        self.derive_state(&[&[1], &old[..seed_len(self.hash)], entropy, additional]);
        Ok(())
    }

    /// Mixes in `additional`, fills `out`, of 64 KiB at most, and steps the state.
    pub fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
        let count = self.requests.admit(out, additional)?;
        let (hash, len) = (self.hash, seed_len(self.hash));
        let v = &mut self.v[..len];
        let (mut hasher, mut digest) = (Hasher::new(hash), Secret::zero());
        if !additional.is_empty() {
            let w = digest_of(&mut hasher, &[&[2], v, additional], &mut digest);
            add(v, w);
        }

        match hash {
            HashKind::Sha256 => hashgen(v, out, &SHA256_START, compress256, u32::to_be_bytes),
            #[cfg(feature = "sha512")]
            HashKind::Sha512 => hashgen(
                v,
                out,
                &SHA512_START,
                sha2::block_api::compress512,
                u64::to_be_bytes,
            ),
        }

        let h = digest_of(&mut hasher, &[&[3], v], &mut digest);
        add(v, h);
        add(v, &self.c[..len]);
        add(v, &count.to_be_bytes());
        Ok(())
    }

    /// Erases the state: the standard's uninstantiate.
    pub fn clear(&mut self) {
        self.v.erase();
        self.c.erase();
        self.requests = ReseedCounter::KEYLESS;
    }

    fn derive_state(&mut self, material: &[&[u8]]) {
        let (hash, len) = (self.hash, seed_len(self.hash));
        derive(hash, material, &mut self.v[..len]);
        derive(hash, &[&[0], &self.v[..len]], &mut self.c[..len]);
        self.requests = ReseedCounter::SEEDED;
    }
}

/// Hashgen (10.1.1.4): fills `out` with the digests of `v`, `v + 1` and so on.
///
/// The seed lengths are such that `v` and its padding (FIPS 180-4 5.1) fill exactly one block. So
/// the block is padded once, and each digest is one call of the hash's compression function. With
/// a `Hasher` for each digest, SHA-512 was no faster than OpenSSL's in `cargo xtask bench`.
#[inline(never)] // One stack frame for each hash, not their sum.
fn hashgen<Word: DefaultIsZeroes, const WORD_LEN: usize, const BLOCK_LEN: usize>(
    v: &[u8],
    out: &mut [u8],
    start: &[Word; 8],
    compress: impl Fn(&mut [Word; 8], &[[u8; BLOCK_LEN]]),
    to_bytes: impl Fn(Word) -> [u8; WORD_LEN],
) {
    // The padding is the byte 0x80, and the message's length in bits in a field of two words.
    let len = BLOCK_LEN - 1 - 2 * WORD_LEN;
    let mut block = Secret::<BLOCK_LEN>::zero();
    copy(&mut block[..len], v);
    block[len] = 0x80;
    block[BLOCK_LEN - 2..].copy_from_slice(&(8 * len as u16).to_be_bytes());

    let (mut state, mut digest) = (*start, Secret::<MAX_DIGEST_LEN>::zero());
    for chunk in out.chunks_mut(8 * WORD_LEN) {
        state = *start;
        compress(&mut state, slice::from_ref(&block));
        increment(&mut block[..len]);
        for (bytes, &word) in digest.chunks_exact_mut(WORD_LEN).zip(&state) {
            bytes.copy_from_slice(&to_bytes(word));
        }
        copy(chunk, &*digest);
    }
    state.as_mut_slice().zeroize();
}

/// Hash_df (10.3.1) over the concatenation of `input`.
fn derive(hash: HashKind, input: &[&[u8]], out: &mut [u8]) {
    let bits = out.len() as u32 * 8;
    let mut digest = Secret::zero();
    let mut hasher = Hasher::new(hash);
    for (chunk, counter) in out.chunks_mut(hash.digest_len()).zip(1u8..) {
        hasher.update(&[counter]);
        hasher.update(&bits.to_be_bytes());
        input.iter().for_each(|part| hasher.update(part));
        copy(chunk, hasher.finish(&mut digest));
    }
}

fn digest_of<'a>(
    hasher: &mut Hasher,
    input: &[&[u8]],
    out: &'a mut [u8; MAX_DIGEST_LEN],
) -> &'a [u8] {
    input.iter().for_each(|part| hasher.update(part));
    hasher.finish(out)
}

/// Adds big-endian numbers modulo the width of `sum`, in a time that depends on lengths alone.
fn add(sum: &mut [u8], mut addend: &[u8]) {
    add_words(sum, 0, || take_word(&mut addend));
}

/// Adds one in the same way.
#[inline]
fn increment(sum: &mut [u8]) {
    add_words(sum, 1, || 0);
}

/// Adds `carry`, and the number of which `next_word` gives 64 bits at a time, lowest first.
#[inline]
fn add_words(sum: &mut [u8], mut carry: u128, mut next_word: impl FnMut() -> u64) {
    let (top, words) = sum.split_at_mut(sum.len() % 8);
    for word in words.chunks_exact_mut(8).rev() {
        carry += u128::from(take_word(&mut &*word)) + u128::from(next_word());
        word.copy_from_slice(&(carry as u64).to_be_bytes());
        carry >>= 64;
    }
    // Fewer than eight bytes are left, so what overflows 64 bits is beyond the sum's width.
    let mut carry = next_word().wrapping_add(carry as u64);
    for byte in top.iter_mut().rev() {
        carry = carry.wrapping_add(u64::from(*byte));
        *byte = carry as u8;
        carry >>= 8;
    }
}

/// Takes the lowest 64 bits off a big-endian number, which may have fewer or none.
#[inline]
fn take_word(number: &mut &[u8]) -> u64 {
    match number.split_last_chunk() {
        Some((rest, word)) => {
            *number = rest;
            u64::from_be_bytes(*word)
        }
        None => (mem::take(number).iter()).fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

impl Drng for HashDrbg {
    fn name(&self) -> &str {
        match self.hash {
            HashKind::Sha256 => DrngKind::HashSha256.name(),
            #[cfg(feature = "sha512")]
            HashKind::Sha512 => DrngKind::HashSha512.name(),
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

impl fmt::Debug for HashDrbg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HashDrbg")
            .field("hash", &self.hash)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// NIST's vectors almost never carry out of a word of all ones.
    #[test]
    fn a_carry_crosses_every_word_and_wraps() {
        for len in [55, MAX_SEED_LEN] {
            for ones in 0..=len {
                let (mut sum, mut expected) = ([0; MAX_SEED_LEN], [0; MAX_SEED_LEN]);
                sum[len - ones..len].fill(0xff);
                if ones < len {
                    expected[len - ones - 1] = 1;
                }
                increment(&mut sum[..len]);
                assert_eq!(sum, expected, "{ones} of {len}");
            }
            // Minus one, twice, is minus two.
            let (mut sum, mut expected) = ([0xff; MAX_SEED_LEN], [0xff; MAX_SEED_LEN]);
            expected[len - 1] = 0xfe;
            add(&mut sum[..len], &[0xff; MAX_SEED_LEN][..len]);
            assert_eq!(sum, expected);
        }
    }
}
