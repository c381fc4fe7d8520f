// SPDX-License-Identifier: GPL-2.0

//! The functions of `include/lrng.h`, where they are documented.
//!
//! Built in, they can be called before the generator runs, so they reach it by way of `builtin`.

use kernel::{bindings::notifier_block, prelude::*};
use lrng_core::drng::MAX_REQUEST;

#[cfg(CONFIG_LRNG)]
use super::builtin::{add_data, fill, generator, word};
use crate::generator::{Quality, Wait};
use crate::os::arguments::{claim, input, output};
use crate::os::{ffi, to_status};
#[cfg(not(CONFIG_LRNG))]
use loaded::{add_data, fill, generator, word};

/// The same for the module. Only the exports may use these.
#[cfg(not(CONFIG_LRNG))]
mod loaded {
    use crate::generator::Generator;

    fn running() -> &'static Generator {
        // SAFETY: a module that calls an export holds this one, and cannot be loaded before it.
        unsafe { Generator::get() }
    }

    pub(super) fn generator() -> kernel::error::Result<&'static Generator> {
        Ok(running())
    }

    pub(super) fn fill(out: &mut [u8]) {
        running().fill_atomic(out);
    }

    #[inline(always)]
    pub(super) fn word<const LEN: usize>() -> u64 {
        running().atomic_word::<LEN>()
    }

    pub(super) fn add_data(data: &[u8]) {
        running().add_device_data(data);
    }
}

fn status(result: Result) -> c_int {
    to_status(result.map(|()| 0)) as c_int
}

/// # Safety
///
/// `buffer` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_get_random_bytes(buffer: *mut u8, len: usize) {
    // SAFETY: by this function's contract.
    fill(unsafe { output(buffer, len) });
}

#[no_mangle]
extern "C" fn lrng_get_random_u32() -> u32 {
    word::<4>() as u32
}

#[no_mangle]
extern "C" fn lrng_get_random_u64() -> u64 {
    word::<8>()
}

/// # Safety
///
/// `buffer` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_get_random_bytes_full(buffer: *mut u8, len: usize) -> c_int {
    // SAFETY: by this function's contract.
    let out = unsafe { output(buffer, len) };
    let result = out.chunks_mut(MAX_REQUEST).try_for_each(|part| {
        let generator = generator()?;
        ffi::lrng_c_cond_resched();
        generator.read(part, Quality::Insecure).map(drop)
    });
    status(result.inspect_err(|_| out.fill(0)))
}

#[no_mangle]
extern "C" fn lrng_wait_for_random_bytes() -> c_int {
    status(generator().and_then(|generator| generator.await_seed(Wait::Interruptibly)))
}

/// # Safety
///
/// `block` must stay live until it is unregistered.
#[no_mangle]
unsafe extern "C" fn lrng_register_ready_notifier(block: *mut notifier_block) -> c_int {
    // SAFETY: by this function's contract.
    status(generator().and_then(|generator| unsafe { generator.add_ready_callback(block) }))
}

#[no_mangle]
extern "C" fn lrng_unregister_ready_notifier(block: *mut notifier_block) -> c_int {
    status(generator().and_then(|generator| generator.remove_ready_callback(block)))
}

/// # Safety
///
/// `data` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_add_device_randomness(data: *const u8, len: usize) {
    // SAFETY: by this function's contract.
    add_data(unsafe { input(data, len) });
}

/// # Safety
///
/// `data` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_add_hwgenerator_randomness(data: *const u8, len: usize, bits: usize) {
    // SAFETY: by this function's contract.
    let data = unsafe { input(data, len) };
    match generator() {
        Ok(generator) => generator.add_entropy(data, claim(bits)),
        Err(_) => add_data(data),
    }
}
