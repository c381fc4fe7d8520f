//! The functions that OpenSSL lends a provider: reading its settings, and raising errors.

#![allow(unsafe_code)]

use core::ffi::{CStr, c_char, c_int, c_void};
use core::panic::AssertUnwindSafe;
use core::ptr;
use std::io::Write;
use std::panic;

use crate::dispatch::Dispatch;
use crate::failure::Failure;
use crate::param::{Param, STRING_POINTER};

pub type Handle = *const c_void;

/// Stands in for a `va_list` from which nothing is taken, since stable Rust cannot make one.
///
/// Linux's calling conventions pass a `va_list` as one pointer. Where that points to a record, as
/// on x86-64 and AArch64, the callee may copy the record, which has 32 bytes at most.
type NoArguments = [u64; 4];

/// # Invariants
///
/// The functions are OpenSSL's, and the handle is the one that came with them. A process can hold
/// several copies of libcrypto, so neither is kept in a static.
pub struct Upcalls {
    handle: Handle,
    get_params: unsafe extern "C" fn(Handle, *mut Param) -> c_int,
    new_error: unsafe extern "C" fn(Handle),
    set_error_debug: unsafe extern "C" fn(Handle, *const c_char, c_int, *const c_char),
    vset_error: unsafe extern "C" fn(Handle, u32, *const c_char, *mut NoArguments),
}

impl Upcalls {
    /// # Safety
    ///
    /// The arguments are those that OpenSSL gave to `OSSL_provider_init`.
    pub unsafe fn new(handle: Handle, table: *const Dispatch) -> Option<Self> {
        // SAFETY: each field has the type of `OSSL_FUNC_CORE_` and its name, which has that number.
        unsafe {
            Some(Self {
                handle,
                get_params: Dispatch::find(table, 2)?,
                new_error: Dispatch::find(table, 5)?,
                set_error_debug: Dispatch::find(table, 6)?,
                vset_error: Dispatch::find(table, 7)?,
            })
        }
    }

    /// A value from the provider's section of the configuration file.
    pub fn setting(&self, name: &'static CStr) -> Option<&[u8]> {
        let mut value = ptr::null::<c_char>();
        // SAFETY: by the invariant. OpenSSL answers with a string that the provider's handle owns.
        unsafe {
            let mut list = [Param::ask(name, STRING_POINTER, &raw mut value), Param::END];
            (self.get_params)(self.handle, list.as_mut_ptr());
            (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
        }
    }

    /// Runs `work` for the function `name`. A failure or a panic becomes an OpenSSL error.
    #[inline]
    pub fn report<T>(
        &self,
        name: &'static CStr,
        work: impl FnOnce() -> Result<T, Failure>,
    ) -> Option<T> {
        let work = || work().map_err(|failure| self.raise(name, &failure)).ok();
        panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            self.raise(name, &Failure::Panic);
            None
        })
    }

    #[cold]
    fn raise(&self, function: &CStr, failure: &Failure) {
        const LONGEST: usize = 400;
        // The cause may be a lack of memory, so the text is built on the stack, and cut if long.
        let mut text = [0; LONGEST];
        _ = write!(&mut text[..], "{failure}");
        // OpenSSL takes the text as a format for printf, in which `%%` stands for `%`.
        let doubled = |&byte: &u8| core::iter::repeat_n(byte, 1 + usize::from(byte == b'%'));
        let mut format = [0; 2 * LONGEST + 1];
        for (to, from) in format.iter_mut().zip(text.iter().flat_map(doubled)) {
            *to = from;
        }
        let (format, mut arguments) = (format.as_ptr().cast(), NoArguments::default());
        // SAFETY: by the invariant. The format ends in a zero, and takes no argument.
        unsafe {
            (self.new_error)(self.handle);
            (self.set_error_debug)(self.handle, c"lrng.so".as_ptr(), 0, function.as_ptr());
            (self.vset_error)(self.handle, failure.reason(), format, &raw mut arguments);
        }
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        thread_local!(static RAISED: Cell<Option<(u32, String)>> = const { Cell::new(None) });
        extern "C" fn get_params(_: Handle, _: *mut Param) -> c_int {
            1
        }
        extern "C" fn new_error(_: Handle) {}
        extern "C" fn set_error_debug(_: Handle, _: *const c_char, _: c_int, _: *const c_char) {}
        unsafe extern "C" fn record(
            _: Handle,
            reason: u32,
            text: *const c_char,
            _: *mut NoArguments,
        ) {
            // SAFETY: `raise` passes a C string.
            let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
            RAISED.set(Some((reason, text.into())));
        }
        let upcalls = Upcalls {
            handle: ptr::null(),
            get_params,
            new_error,
            set_error_debug,
            vset_error: record,
        };
        assert_eq!(upcalls.report::<()>(c"test", || panic!("a bug")), None);
        assert_eq!(RAISED.take(), Some((6, "lrng panicked".into())));
    }
}
