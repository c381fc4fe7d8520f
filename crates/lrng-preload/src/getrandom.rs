//! `getrandom` and `getentropy`, which report a bad request as the kernel does.
//!
//! Only the kernel can tell without a crash whether an address is writable. It also judges the
//! flags, and whether to wait. So every request begins with the `getrandom` system call, which is
//! the one call that the caller's sandbox is sure to expect.

use core::ffi::{c_int, c_uint};
use core::slice;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{EAGAIN, EFAULT, EINTR, EINVAL, EIO, GRND_INSECURE};
use zeroize::Zeroize;

use crate::kernel::{self, Errno, despite_signals, with_errno};
use crate::profile;

/// The smallest page size.
const PAGE: usize = 4096;
/// The most that the kernel gives in one call.
const MAX_GETRANDOM: usize = i32::MAX as usize & !(PAGE - 1);
const MAX_GETENTROPY: usize = 256;
/// The longest request for [`fill_short`]. Where the kernel has no vDSO, [`fill_long`] makes a
/// second system call, and misses its speed target up to this length. `cargo xtask capi --bench`
/// times both sides of it.
const SHORT: usize = 192;

#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(start: *mut u8, len: usize, flags: c_uint) -> isize {
    profile::apply();
    let len = len.min(MAX_GETRANDOM);
    // SAFETY: the caller hands over the range.
    let got = with_errno(|| unsafe {
        // Such a caller must not wait for a seed, and lrng serves nothing without one.
        if flags & GRND_INSECURE != 0 && !kernel_is_ready() {
            return kernel::getrandom(start, len, flags);
        }
        fill(start, len, flags)
    });
    got.map_or(-1, usize::cast_signed)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getentropy(start: *mut u8, len: usize) -> c_int {
    profile::apply();
    let filled = with_errno(|| {
        if len > MAX_GETENTROPY {
            return Err(EIO);
        }
        // SAFETY: the caller hands over the range.
        match despite_signals(|| unsafe { fill(start, len, 0) }) {
            // `getentropy` never reports `EINTR`, and a caller that saw it might retry for ever.
            Err(EINTR) => Err(EIO),
            Ok(got) if got < len => Err(EFAULT),
            other => other,
        }
    });
    filled.map_or(-1, |_| 0)
}

/// A generator that has become ready stays so, and is not asked again.
fn kernel_is_ready() -> bool {
    static READY: AtomicBool = AtomicBool::new(false);
    if !READY.load(Relaxed) && !kernel::would_wait() {
        READY.store(true, Relaxed);
    }
    READY.load(Relaxed)
}

/// Fills as much of the range as is writable, and returns how much that is.
///
/// If lrng fails, the kernel serves the call. Callers are promised that a short request never
/// fails, so many do not check, and would take zeros for a key.
///
/// # Safety
///
/// As for [`kernel::getrandom`].
#[inline]
unsafe fn fill(start: *mut u8, len: usize, flags: c_uint) -> Result<usize, Errno> {
    // SAFETY: passed on to the caller.
    let result = unsafe {
        match len {
            0..=SHORT => fill_short(start, len, flags),
            _ => fill_long(start, len, flags),
        }
    };
    // Any other error says that the call is missing or forbidden, whatever its arguments.
    if result.is_err_and(|error| ![EAGAIN, EFAULT, EINTR, EINVAL].contains(&error)) {
        profile::warn_of_refusal();
    }
    result
}

/// Has the kernel serve the whole request, and XORs lrng's bytes into the kernel's. The result is
/// as unpredictable as the better of the two, so lrng need not ask the kernel for new bytes itself.
///
/// # Safety
///
/// As for [`kernel::getrandom`].
#[inline]
unsafe fn fill_short(start: *mut u8, len: usize, flags: c_uint) -> Result<usize, Errno> {
    // SAFETY: passed on to the caller.
    let got = unsafe { kernel::getrandom(start, len, flags) }?.min(len);
    if got == 0 {
        return Ok(0);
    }
    let mut ours = [0; SHORT];
    match lrng::internal::fill_without_os(&mut ours[..got]) {
        Ok(()) => {
            // SAFETY: the kernel has written all of this, and the caller gave it up.
            let out = unsafe { slice::from_raw_parts_mut(start, got) };
            (out.iter_mut().zip(&ours)).for_each(|(byte, our_byte)| *byte ^= our_byte);
        }
        Err(error) => profile::allow_fallback(&error),
    }
    ours.as_mut_slice().zeroize();
    Ok(got)
}

/// Has the kernel find how much of the range is writable, and lrng fill that.
///
/// # Safety
///
/// As for [`kernel::getrandom`].
#[inline(never)]
unsafe fn fill_long(start: *mut u8, len: usize, flags: c_uint) -> Result<usize, Errno> {
    // SAFETY: passed on to the caller.
    let writable = unsafe { writable_len(start, len, flags) }?;
    if writable == 0 {
        return Ok(0);
    }
    // SAFETY: the kernel has written to each page of this, and the caller gave it up.
    match lrng::fill(unsafe { slice::from_raw_parts_mut(start, writable) }) {
        Ok(()) => Ok(writable),
        Err(error) => {
            profile::allow_fallback(&error);
            // SAFETY: passed on to the caller.
            unsafe { kernel::getrandom(start, len, flags) }
        }
    }
}

/// Has the kernel write to each page of the range until one fails, and returns the length before
/// that page. Two bytes that lie across a page boundary test two pages in one call.
///
/// `MADV_POPULATE_WRITE` would test them all at once, but a sandbox that the program set up after
/// its first draw may kill it for `madvise`.
///
/// # Safety
///
/// As for [`kernel::getrandom`].
unsafe fn writable_len(start: *mut u8, len: usize, flags: c_uint) -> Result<usize, Errno> {
    // SAFETY: each use below is within the range.
    let write = |at, count| unsafe { kernel::getrandom(start.wrapping_add(at), count, flags) };
    let mut tested = 0;
    while tested < len {
        let page_end = tested + PAGE - start.wrapping_add(tested).addr() % PAGE;
        let mut written = match page_end < len {
            true => write(page_end - 1, 2),
            false => write(tested, 1),
        };
        // Some kernels fail the whole call if only the second page is bad.
        if page_end < len && written == Err(EFAULT) {
            written = write(tested, 1);
        }
        match written {
            Ok(2) => tested = page_end + PAGE,
            Ok(1) => return Ok(page_end.min(len)),
            Err(error) if tested == 0 => return Err(error),
            _ => break,
        }
    }
    Ok(tested.min(len))
}
