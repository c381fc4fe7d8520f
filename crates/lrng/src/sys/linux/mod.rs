//! Linux: the kernel's generator, advice on mappings, and counter devices.
//!
//! `getrandom` is asked of the kernel itself, since this library may be standing in for the C
//! library's. No descriptor is kept open, and `/dev/urandom` is never read.

pub(crate) mod reseeds;
#[cfg(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64"
))]
mod symbol;
mod vdso;

use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileTypeExt;

pub(crate) use vdso::Reader;

use super::{Advice, family, outside};

/// A signal interrupts a short request only while the kernel's generator is not ready. So if it is
/// interrupted this often at other times, a sandbox is giving that answer.
const MOST_INTERRUPTIONS: u32 = 8;

/// Fills `out` by the system call, which waits until the kernel's generator is ready.
pub(crate) fn getrandom(mut out: &mut [u8]) -> bool {
    outside(move || {
        let mut interruptions = 0;
        while !out.is_empty() && interruptions < MOST_INTERRUPTIONS {
            match ask_kernel(out, 0) {
                Ok(got @ 1..) if got <= out.len() => out = &mut out[got..],
                Err(libc::EINTR) => {
                    let waits = ask_kernel(&mut [], libc::GRND_NONBLOCK) == Err(libc::EAGAIN);
                    interruptions += u32::from(!waits);
                }
                _ => break,
            }
        }
        out.is_empty()
    })
}

fn ask_kernel(out: &mut [u8], flags: u32) -> Result<usize, i32> {
    // SAFETY: the kernel writes at most `out.len()` bytes to `out`.
    let got = unsafe { libc::syscall(libc::SYS_getrandom, out.as_mut_ptr(), out.len(), flags) };
    usize::try_from(got).map_err(|_| errno::errno().0)
}

/// Waits until the kernel's generator is ready. Early in boot that can take long, and a seed would
/// otherwise wait for it with the thread's signals blocked.
pub(crate) fn await_kernel() {
    static ASKED: AtomicBool = AtomicBool::new(false);
    if !ASKED.load(Relaxed) {
        getrandom(&mut [0]);
        ASKED.store(true, Relaxed);
    }
}

/// How a [`Reader`] reaches the kernel.
pub(crate) fn interface() -> &'static str {
    if vdso::is_usable() { "vdso" } else { "syscall" }
}

/// # Safety
///
/// The range is a whole mapping, whose owner expects a fork to wipe it.
pub(super) unsafe fn advise(start: NonNull<u8>, len: usize) -> Advice {
    // SAFETY: passed on to the caller. None of this advice changes the content in this process.
    let taken = |advice| unsafe { libc::madvise(start.as_ptr().cast(), len, advice) == 0 };
    // Some emulators accept any advice and follow none.
    let listens = !taken(-1);
    Advice {
        wiped_on_fork: listens && taken(libc::MADV_WIPEONFORK),
        left_out_of_dumps: listens && taken(libc::MADV_DONTDUMP),
    }
}

fn page_size() -> usize {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// Maps the first page of a character device, or of a file of `len` bytes or more, for reading.
pub(super) fn map_counter(path: &CStr, len: usize) -> Option<NonNull<u8>> {
    let flags = libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_NOCTTY;
    // SAFETY: `path` is a C string, and a descriptor that `open` returns has no other owner.
    let file = unsafe {
        match libc::open(path.as_ptr(), flags) {
            ..0 => return None,
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    let about = file.metadata().ok()?;
    if !(about.file_type().is_char_device() || about.is_file() && about.len() >= len as u64) {
        return None;
    }
    family::map_with(
        page_size(),
        libc::PROT_READ,
        libc::MAP_SHARED,
        file.as_raw_fd(),
    )
}

/// # Safety
///
/// `page` came from [`map_counter`], and is not used again.
pub(super) unsafe fn unmap_counter(page: *mut u8) {
    // SAFETY: passed on to the caller.
    unsafe { family::unmap(page, page_size()) }
}
