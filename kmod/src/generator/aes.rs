// SPDX-License-Identifier: GPL-2.0

//! The AES-256 under CTR_DRBG: the CPU's instructions, or else the core's constant-time software.

use kernel::prelude::*;
use lrng_core::drng::{AesBackend, DrngError, PortableAes};

use super::refuse;
use crate::os::{ciphers::aes256_encrypt, ffi, memory::erase};

const BLOCK_LEN: usize = 16;

/// For tasks only, since an interrupt may find the vector registers in use.
pub(super) struct KernelAes {
    /// Whether the key is in `schedule`. If not, `software` has it, or there is none.
    expanded: bool,
    schedule: [u8; 240],
    software: PortableAes,
}

impl AesBackend for KernelAes {
    const UNKEYED: Self = Self {
        expanded: false,
        schedule: [0; 240],
        software: PortableAes::UNKEYED,
    };

    fn name(&self) -> &'static str {
        "kernel"
    }

    fn set_key(&mut self, key: &[u8; 32]) {
        self.clear();
        self.expanded = ffi::lrng_c_aes256_expand(key, &mut self.schedule);
        if !self.expanded {
            self.software.set_key(key);
        }
    }

    fn keystream(&self, counter: &[u8; 16], out: &mut [u8]) -> Result<(), DrngError> {
        if !self.expanded {
            return self.software.keystream(counter, out);
        }
        let mut counter = u128::from_be_bytes(*counter);
        let mut encrypt_counters = |blocks: &mut [u8]| {
            for block in blocks.chunks_exact_mut(BLOCK_LEN) {
                block.copy_from_slice(&counter.to_be_bytes());
                counter = counter.wrapping_add(1);
            }
            blocks.is_empty() || aes256_encrypt(&self.schedule, blocks)
        };
        let (blocks, tail) = out.split_at_mut(out.len() / BLOCK_LEN * BLOCK_LEN);
        let mut done = encrypt_counters(blocks);
        if !tail.is_empty() {
            let mut last = [0; BLOCK_LEN];
            done &= encrypt_counters(&mut last);
            tail.copy_from_slice(&last[..tail.len()]);
            erase(&mut last);
        }
        if !done {
            erase(out);
            return Err(DrngError::Failed);
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.expanded = false;
        erase(&mut self.schedule);
        self.software.clear();
    }
}

impl Drop for KernelAes {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Compares the instructions with the software on what CTR_DRBG's known answers are too short for:
/// runs of eight blocks, a part of a block, and a carry through the whole counter.
#[inline(never)]
pub(super) fn self_test() -> Result {
    #[inline(never)]
    fn keystream<A: AesBackend>() -> Result<KVec<u8>> {
        let mut out = KVec::from_elem(0, 19 * BLOCK_LEN + 5, GFP_KERNEL)?;
        let mut aes = KBox::new(A::UNKEYED, GFP_KERNEL)?;
        aes.set_key(&core::array::from_fn(|index| index as u8));
        let result = aes.keystream(&(u128::MAX - 4).to_be_bytes(), &mut out);
        result.map(|()| out).map_err(|_| EIO)
    }
    if keystream::<KernelAes>()? != keystream::<PortableAes>()? {
        return Err(refuse(lrng_core::Error::SelfTest("the AES instructions")));
    }
    Ok(())
}
