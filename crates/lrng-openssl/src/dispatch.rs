//! `OSSL_DISPATCH`: a table of numbered functions. The numbers and signatures are those of
//! `<openssl/core_dispatch.h>`, which never change within OpenSSL's provider interface.

#![allow(unsafe_code)]

use core::ffi::c_int;
use core::{mem, ptr};

/// One row of a table.
#[repr(C)]
pub struct Dispatch {
    number: c_int,
    function: *const (),
}

// SAFETY: a row never changes, and its pointer is to code.
unsafe impl Sync for Dispatch {}

impl Dispatch {
    pub const END: Self = Self::new(0, ptr::null());

    pub const fn new(number: c_int, function: *const ()) -> Self {
        Self { number, function }
    }

    /// The function with this number, if the table has it.
    ///
    /// # Safety
    ///
    /// `table` is null or a table that ends with [`END`](Self::END). `F` is the function pointer
    /// type that OpenSSL gives to `number`.
    pub unsafe fn find<F: Copy>(mut table: *const Self, number: c_int) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*const ()>()) };
        // SAFETY: the caller vouches for the type, and no row past the last is read.
        unsafe {
            while let Some(row) = table.as_ref().filter(|row| row.number != 0) {
                if row.number == number && !row.function.is_null() {
                    return Some(mem::transmute_copy(&row.function));
                }
                table = table.add(1);
            }
        }
        None
    }
}
