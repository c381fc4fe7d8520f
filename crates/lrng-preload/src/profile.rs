//! `LRNG_PROFILE`, and what a failure means under each profile.
//!
//! The variable is read when the library is loaded, since a program may clear its environment
//! before it draws. Another library's constructor may draw before ours has run, so each call
//! first makes sure that the variable has been read.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use lrng::{Error, Profile};

use crate::kernel::complain;

/// The exit status for a bad value. It is the loader's for a program that it cannot start.
const CANNOT_START: c_int = 127;

/// Whether our constructor has run.
static LOADED: AtomicBool = AtomicBool::new(false);
/// Whether the user has chosen a profile that gives the kernel's generator no credit.
static DISTRUSTS_KERNEL: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn secure_getenv(name: *const c_char) -> *const c_char;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn at_load() {
        read_variable();
        LOADED.store(true, Release);
    }
    at_load
};

/// Puts the user's profile in force. Every replaced call begins with this.
#[inline]
pub(crate) fn apply() {
    if !LOADED.load(Acquire) {
        read_variable();
    }
}

#[cold]
#[inline(never)]
fn read_variable() {
    // SAFETY: the name is a C string, and so is the result unless it is null.
    let value = unsafe {
        match secure_getenv(c"LRNG_PROFILE".as_ptr()) {
            value if value.is_null() => return,
            value => CStr::from_ptr(value).to_bytes().trim_ascii(),
        }
    };
    match str::from_utf8(value).ok().and_then(Profile::from_name) {
        None if value.is_empty() => {}
        Some(Profile::Standard) => {}
        Some(profile) if lrng::internal::choose_profile(profile) => {
            DISTRUSTS_KERNEL.store(true, Relaxed);
        }
        _ => {
            complain(format_args!(
                "LRNG_PROFILE must be standard, independent or sp800-90c, and is \"{}\"",
                value.escape_ascii()
            ));
            // SAFETY: there are no preconditions.
            unsafe { libc::_exit(CANNOT_START) }
        }
    }
}

/// Returns if the kernel may serve a call that lrng has failed, and otherwise aborts.
///
/// Returning an error would not do. Many callers of `getrandom` ignore one, and most of the others
/// answer it by reading `/dev/urandom`.
#[cold]
pub(crate) fn allow_fallback(error: &Error) {
    if DISTRUSTS_KERNEL.load(Relaxed) {
        complain(format_args!(
            "aborting, since LRNG_PROFILE does not let the kernel serve in lrng's place: {error}"
        ));
        std::process::abort();
    }
}

/// Says, once, that the program may now turn to a generator that the user has ruled out.
#[cold]
pub(crate) fn warn_of_refusal() {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if DISTRUSTS_KERNEL.load(Relaxed) && !WARNED.swap(true, Relaxed) {
        complain(format_args!(
            "the system refused getrandom, so the program may use a generator \
             that LRNG_PROFILE does not govern"
        ));
    }
}
