//! System calls and `errno`.

use core::ffi::{c_int, c_uint};
use core::fmt;
use std::io::{Cursor, Write};

use libc::{EAGAIN, EINTR, GRND_NONBLOCK};

/// Once the kernel's generator is ready, a signal can shorten a call but not make it fail. So if
/// this many calls in a row fail with `EINTR` then, a sandbox is giving that answer.
const MOST_INTERRUPTIONS: u32 = 8;

pub(crate) type Errno = c_int;

fn errno() -> *mut Errno {
    // SAFETY: there are no preconditions.
    unsafe { libc::__errno_location() }
}

/// Runs `call`, and then sets `errno` to its error, or back to what it was.
pub(crate) fn with_errno<T>(call: impl FnOnce() -> Result<T, Errno>) -> Option<T> {
    // SAFETY: the pointer is to this thread's `errno`.
    let before = unsafe { *errno() };
    let result = call();
    // SAFETY: as above.
    unsafe { *errno() = *result.as_ref().err().unwrap_or(&before) };
    result.ok()
}

/// The `getrandom` system call.
///
/// # Safety
///
/// Whatever part of the range is writable may be overwritten.
pub(crate) unsafe fn getrandom(start: *mut u8, len: usize, flags: c_uint) -> Result<usize, Errno> {
    // SAFETY: passed on to the caller. The second pointer is to this thread's `errno`.
    unsafe {
        usize::try_from(libc::syscall(libc::SYS_getrandom, start, len, flags)).map_err(|_| *errno())
    }
}

/// Whether the kernel's generator is not ready yet, so that a plain request would wait.
pub(crate) fn would_wait() -> bool {
    // SAFETY: the range is empty.
    unsafe { getrandom(core::ptr::dangling_mut(), 0, GRND_NONBLOCK) == Err(EAGAIN) }
}

/// Repeats `request` while signals interrupt it. The error is `EINTR` only if a sandbox gives that
/// answer to every request.
pub(crate) fn despite_signals(
    mut request: impl FnMut() -> Result<usize, Errno>,
) -> Result<usize, Errno> {
    let mut interruptions = 0;
    while interruptions < MOST_INTERRUPTIONS {
        match request() {
            Err(EINTR) => interruptions += u32::from(!would_wait()),
            other => return other,
        }
    }
    Err(EINTR)
}

/// Writes a line to the standard error, and cuts it if it is very long. The caller may be a signal
/// handler or an allocator, so this takes no lock and does not allocate.
#[cold]
#[inline(never)]
pub(crate) fn complain(message: fmt::Arguments<'_>) {
    let mut line = [b'\n'; 512];
    let mut text = Cursor::new(&mut line[..511]);
    _ = write!(text, "liblrng-preload: {message}");
    let len = text.position() as usize + 1;
    // SAFETY: the range is within `line`. The C library's `write` would be a cancellation point.
    unsafe { libc::syscall(libc::SYS_write, libc::STDERR_FILENO, line.as_ptr(), len) };
}
