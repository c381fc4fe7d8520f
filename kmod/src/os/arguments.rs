// SPDX-License-Identifier: GPL-2.0

//! The buffers and numbers that C callers pass, as Rust values.

use core::slice;

use lrng_core::EntropyBits;

/// Clears a C caller's buffer, which may be uninitialized, and borrows it.
///
/// # Safety
///
/// Unless `len` is 0, `buffer` must point to `len` bytes that nothing else uses during `'a`.
pub(crate) unsafe fn output<'a>(buffer: *mut u8, len: usize) -> &'a mut [u8] {
    if len == 0 {
        return &mut [];
    }
    // SAFETY: by this function's contract.
    unsafe {
        buffer.write_bytes(0, len);
        slice::from_raw_parts_mut(buffer, len)
    }
}

/// # Safety
///
/// Unless `len` is 0, `data` must point to `len` bytes that do not change during `'a`.
pub(crate) unsafe fn input<'a>(data: *const u8, len: usize) -> &'a [u8] {
    if len == 0 {
        return &[];
    }
    // SAFETY: by this function's contract.
    unsafe { slice::from_raw_parts(data, len) }
}

/// A C caller's claim of entropy.
pub(crate) fn claim(bits: usize) -> EntropyBits {
    EntropyBits::new(bits.try_into().unwrap_or(u32::MAX))
}
