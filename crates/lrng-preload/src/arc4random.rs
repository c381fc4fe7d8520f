//! The `arc4random` calls.

use core::convert::Infallible;
use core::ffi::c_void;
use core::{mem, slice};

use libc::EINTR;
use rand::distr::{Distribution, Uniform};
use rand::rand_core::{Rng, TryRng, utils};

use crate::kernel::{self, complain, despite_signals, with_errno};
use crate::profile;

/// The generator of the `arc4random` calls, which cannot report an error: lrng, or failing that
/// the kernel, or failing that the C library. The profile may forbid the last two.
struct Arc4Random;

impl TryRng for Arc4Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        profile::apply();
        if let Err(error) = lrng::fill(out) {
            profile::allow_fallback(&error);
            with_errno(|| {
                fill_without_lrng(out);
                Ok(())
            });
        }
        Ok(())
    }
}

#[cold]
fn fill_without_lrng(mut out: &mut [u8]) {
    while !out.is_empty() {
        // SAFETY: the range is `out`.
        match despite_signals(|| unsafe { kernel::getrandom(out.as_mut_ptr(), out.len(), 0) }) {
            Ok(got @ 1..) => out = &mut out[got..],
            // glibc would repeat the call for ever.
            Ok(0) | Err(EINTR) => abort_without_bytes(),
            Err(_) => return fill_from_c_library(out),
        }
    }
}

/// Calls the `arc4random_buf` that ours replaced. glibc's reads `/dev/urandom` if the system call
/// is missing, and aborts after any other error.
fn fill_from_c_library(out: &mut [u8]) {
    type Arc4RandomBuf = unsafe extern "C" fn(*mut u8, usize);
    // SAFETY: the name is a C string. The result is null, or a function with that signature.
    let replaced = unsafe {
        let address = libc::dlsym(libc::RTLD_NEXT, c"arc4random_buf".as_ptr());
        mem::transmute::<*mut c_void, Option<Arc4RandomBuf>>(address)
    };
    match replaced {
        // SAFETY: the range is `out`.
        Some(replaced) => unsafe { replaced(out.as_mut_ptr(), out.len()) },
        None => abort_without_bytes(),
    }
}

fn abort_without_bytes() -> ! {
    complain(format_args!(
        "neither lrng nor the kernel gave bytes for arc4random"
    ));
    std::process::abort()
}

#[unsafe(no_mangle)]
extern "C" fn arc4random() -> u32 {
    Arc4Random.next_u32()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn arc4random_buf(start: *mut u8, len: usize) {
    if len != 0 {
        // SAFETY: the caller hands over the range, which must be writable.
        Arc4Random.fill_bytes(unsafe { slice::from_raw_parts_mut(start, len) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn arc4random_uniform(bound: u32) -> u32 {
    Uniform::new(0, bound).map_or(0, |below| below.sample(&mut Arc4Random))
}
