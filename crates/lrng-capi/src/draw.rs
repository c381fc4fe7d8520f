//! The calls that give random bytes.

use core::ffi::c_int;
use core::slice;

use lrng::rand_core::Rng;

use crate::below::{below_u32, below_u64};
use crate::code;

/// The caller's buffer, or `None` if it cannot be one. An empty one may be null.
///
/// # Safety
///
/// `start` is null, or `len` bytes from it are writable, and nothing else uses them meanwhile.
#[inline]
unsafe fn buffer<'a>(start: *mut u8, len: usize) -> Option<&'a mut [u8]> {
    match isize::try_from(len) {
        Ok(0) => Some(&mut []),
        // SAFETY: passed on to the caller.
        Ok(_) if !start.is_null() => Some(unsafe { slice::from_raw_parts_mut(start, len) }),
        _ => None,
    }
}

#[inline]
fn array<const LEN: usize>() -> [u8; LEN] {
    let mut bytes = [0; LEN];
    lrng::rng().fill_bytes(&mut bytes);
    bytes
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lrng_fill(start: *mut u8, len: usize) -> c_int {
    // SAFETY: the header asks this of the caller.
    unsafe { buffer(start, len) }.map_or(code::INVALID, |out| code::of(lrng::fill(out)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lrng_fill_prediction_resistant(start: *mut u8, len: usize) -> c_int {
    // SAFETY: the header asks this of the caller.
    let out = unsafe { buffer(start, len) };
    out.map_or(code::INVALID, |out| {
        code::of(lrng::fill_prediction_resistant(out))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lrng_bytes(start: *mut u8, len: usize) {
    // SAFETY: the header asks this of the caller.
    let out = unsafe { buffer(start, len) };
    lrng::rng().fill_bytes(out.expect("lrng_bytes got a null buffer or a negative length"));
}

#[unsafe(no_mangle)]
extern "C" fn lrng_u8() -> u8 {
    u8::from_ne_bytes(array())
}

#[unsafe(no_mangle)]
extern "C" fn lrng_u16() -> u16 {
    u16::from_ne_bytes(array())
}

#[unsafe(no_mangle)]
extern "C" fn lrng_u32() -> u32 {
    lrng::rng().next_u32()
}

#[unsafe(no_mangle)]
extern "C" fn lrng_u64() -> u64 {
    lrng::rng().next_u64()
}

#[unsafe(no_mangle)]
extern "C" fn lrng_below_u32(bound: u32) -> u32 {
    below_u32(bound, || lrng::rng().next_u32())
}

#[unsafe(no_mangle)]
extern "C" fn lrng_below_u64(bound: u64) -> u64 {
    below_u64(bound, || lrng::rng().next_u64())
}
