//! The system's generator by way of the `getrandom` crate. These systems offer no more.

use core::ffi::CStr;
use core::ptr::NonNull;

pub(crate) fn getrandom(out: &mut [u8]) -> bool {
    super::outside(move || getrandom::fill(out).is_ok())
}

/// These systems' generators are ready before any program runs.
pub(crate) fn await_kernel() {}

pub(crate) fn interface() -> &'static str {
    "getrandom crate"
}

/// One thread's way to the system's generator.
pub(crate) struct Reader;

impl Reader {
    pub(crate) fn read(&self, out: &mut [u8]) -> bool {
        getrandom(out)
    }

    pub(crate) fn release(&self) {}
}

/// # Safety
///
/// None is needed: this matches the signature that Linux has.
#[cfg(unix)]
pub(super) unsafe fn advise(_: NonNull<u8>, _: usize) -> super::Advice {
    super::Advice::default()
}

pub(super) fn map_counter(_: &CStr, _: usize) -> Option<NonNull<u8>> {
    None
}

/// # Safety
///
/// None is needed, as nothing is ever mapped.
pub(super) unsafe fn unmap_counter(_: *mut u8) {}

/// These systems do not show when their generator is reseeded.
pub(crate) mod reseeds {
    use crate::sys::counter::Word;

    pub(crate) fn word() -> Option<Word<'static>> {
        None
    }

    pub(crate) fn seek() {}

    pub(crate) fn confirm(_: &super::Reader) {}
}
