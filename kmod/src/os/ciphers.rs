// SPDX-License-Identifier: GPL-2.0

//! The vector code of `x86/`, on slices. Each function does nothing, and says so, where the CPU
//! lacks its instructions or the context forbids them.

use super::ffi::{self, ChaChaState};

/// Fills the front of `out` with ChaCha20's keystream from the state's counter on, in groups of four
/// blocks. Returns how many bytes that is.
#[inline]
pub(crate) fn chacha20_groups(state: &ChaChaState, out: &mut [u8]) -> usize {
    const GROUP_LEN: usize = 256;
    let groups = out.len() / GROUP_LEN;
    if groups == 0 {
        return 0;
    }
    // SAFETY: there is at least one group, and `out` has room for all of them.
    let done = unsafe { ffi::lrng_c_chacha20_groups(state, out.as_mut_ptr(), groups) };
    usize::from(done) * groups * GROUP_LEN
}

/// Encrypts each whole block of `blocks` in place with AES-256, and returns whether it could.
pub(crate) fn aes256_encrypt(schedule: &[u8; 240], blocks: &mut [u8]) -> bool {
    // SAFETY: `blocks` holds that many blocks.
    unsafe { ffi::lrng_c_aes256_encrypt(schedule, blocks.as_mut_ptr(), blocks.len() / 16) }
}
