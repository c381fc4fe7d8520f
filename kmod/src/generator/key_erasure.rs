// SPDX-License-Identifier: GPL-2.0

//! The ChaCha20 DRNG of one CPU, after Daniel J. Bernstein's "Fast-key-erasure random-number
//! generators" (2017).
//!
//! Each request runs ChaCha20 from block 0. The first 32 bytes of keystream replace the key, and
//! the rest is the output. Additional input is the nonce, so it costs no block of its own, and two
//! copies of a machine that once had different input have different keys from then on.
//!
//! It leaves no secret on the stack.

use kernel::prelude::*;
use lrng_core::drng::{DrngError, MAX_REQUEST};
use lrng_core::{Drng, HashKind, Hasher};

use super::refuse;
use crate::os::ffi::{lrng_c_chacha20_block, ChaChaState};
use crate::os::{ciphers::chacha20_groups, memory::erase};

const KEY_LEN: usize = 32;
const BLOCK_LEN: usize = 64;

/// The most additional input that a request takes.
pub(super) const NONCE_LEN: usize = 12;

pub(super) struct KeyErasure {
    state: ChaChaState,
    /// Holds a block of which only a part is output. It is zero between calls.
    block: [u8; BLOCK_LEN],
    /// Whether long requests may use vector registers.
    vectors: bool,
}

impl KeyErasure {
    /// A generator with a key of zeros. Its owner's account refuses output until it is seeded.
    pub(super) const fn new(vectors: bool) -> Self {
        Self {
            state: ChaChaState {
                constant: *b"expand 32-byte k",
                key: [0; KEY_LEN],
                counter: 0,
                nonce: [0; NONCE_LEN],
            },
            block: [0; BLOCK_LEN],
            vectors,
        }
    }

    /// Fills `out` with the keystream from block 1 on.
    #[inline(never)]
    fn later_blocks(&mut self, mut out: &mut [u8]) {
        self.state.counter = 1;
        if self.vectors {
            let done = chacha20_groups(&self.state, out);
            self.state.counter += (done / BLOCK_LEN) as u32;
            out = &mut out[done..];
        }
        for part in out.chunks_mut(BLOCK_LEN) {
            if let Some(block) = part.first_chunk_mut() {
                lrng_c_chacha20_block(&self.state, block);
            } else {
                lrng_c_chacha20_block(&self.state, &mut self.block);
                part.copy_from_slice(&self.block[..part.len()]);
            }
            self.state.counter += 1;
        }
        self.state.counter = 0;
    }

    /// Replaces the key by the first half of block 0, and fills `out` from the second half.
    #[inline(always)]
    fn first_block(&mut self, out: &mut [u8]) {
        lrng_c_chacha20_block(&self.state, &mut self.block);
        self.state.key.copy_from_slice(&self.block[..KEY_LEN]);
        out.copy_from_slice(&self.block[KEY_LEN..][..out.len()]);
        erase(&mut self.block);
    }
}

impl Drng for KeyErasure {
    fn name(&self) -> &str {
        "chacha20"
    }

    fn seed(&mut self, seed: &[u8]) -> Result<(), DrngError> {
        for part in seed.chunks(KEY_LEN) {
            (self.state.key.iter_mut().zip(part)).for_each(|(key, byte)| *key ^= byte);
            self.first_block(&mut []);
        }
        Ok(())
    }

    /// `additional` must be exactly a nonce.
    #[inline(always)]
    fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
        if out.len() > MAX_REQUEST || additional.len() != NONCE_LEN {
            return Err(DrngError::Length);
        }
        self.state.nonce.copy_from_slice(additional);
        let (front, rest) = out.split_at_mut(out.len().min(BLOCK_LEN - KEY_LEN));
        // Block 0 comes last, so that the old key is never copied.
        if !rest.is_empty() {
            self.later_blocks(rest);
        }
        self.first_block(front);
        Ok(())
    }
}

impl Drop for KeyErasure {
    fn drop(&mut self) {
        erase(&mut self.state.key);
    }
}

/// A known-answer test of the scalar and the vector code, with requests on both sides of each edge.
/// The answer is the SHA-256 of their output, computed with OpenSSL's ChaCha20.
#[inline(never)]
pub(super) fn self_test() -> Result {
    const LENGTHS: [usize; 8] = [1, 32, 33, 96, 287, 288, 615, MAX_REQUEST];
    const ANSWER: [u8; 32] = [
        0x32, 0xe4, 0xdd, 0x6c, 0x45, 0x57, 0x7b, 0xa9, 0x1a, 0x24, 0xd1, 0x50, 0x7d, 0x6e, 0x1b,
        0x0f, 0x1c, 0x51, 0x3b, 0xe4, 0xc4, 0x54, 0x90, 0x34, 0x6f, 0x9b, 0xa3, 0x1c, 0x04, 0x2f,
        0x0f, 0x18,
    ];
    let input: [u8; 48] = core::array::from_fn(|index| index as u8);
    let mut out = KVec::from_elem(0, MAX_REQUEST, GFP_KERNEL)?;
    for vectors in [false, true] {
        let (mut drng, mut hasher) = (KeyErasure::new(vectors), Hasher::new(HashKind::Sha256));
        let mut result = drng.seed(&input);
        for (len, nonce) in LENGTHS.into_iter().zip(input.windows(NONCE_LEN)) {
            result = result.and(drng.generate(&mut out[..len], nonce));
            hasher.update(&out[..len]);
        }
        if result.is_err() || hasher.finish(&mut [0; 64]) != ANSWER {
            return Err(refuse(lrng_core::Error::SelfTest("a CPU's ChaCha20")));
        }
    }
    Ok(())
}
