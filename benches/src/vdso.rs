//! The vDSO's `getrandom` on its own, as a C library that knows of it would call it.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;

type Getrandom = unsafe extern "C" fn(*mut u8, usize, u32, *mut c_void, usize) -> isize;

/// A function that fills a buffer from the vDSO, or `None` before Linux 6.11.
pub(crate) fn getrandom() -> Option<impl FnMut(&mut [u8])> {
    // SAFETY: the symbol has this signature, and is first called as its query form asks.
    let (function, [len, access, flags, ..]) = unsafe {
        let vdso = libc::dlopen(
            c"linux-vdso.so.1".as_ptr(),
            libc::RTLD_NOW | libc::RTLD_NOLOAD,
        );
        let found = [c"__vdso_getrandom", c"__kernel_getrandom"]
            .map(|name| libc::dlsym(vdso, name.as_ptr()));
        let symbol = found.into_iter().find(|symbol| !symbol.is_null())?;
        let (function, mut terms) = (
            std::mem::transmute::<*mut c_void, Getrandom>(symbol),
            [0u32; 16],
        );
        (function(null_mut(), 0, 0, terms.as_mut_ptr().cast(), usize::MAX) == 0)
            .then_some((function, terms))?
    };
    // SAFETY: this makes a new mapping.
    let state = unsafe { libc::mmap(null_mut(), len as usize, access as i32, flags as i32, -1, 0) };
    (state != libc::MAP_FAILED).then_some(move |out: &mut [u8]| {
        // SAFETY: the state is as the kernel asked, and only this closure uses it.
        let got = unsafe { function(out.as_mut_ptr(), out.len(), 0, state, len as usize) };
        assert_eq!(got, out.len() as isize);
    })
}
