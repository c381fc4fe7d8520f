// SPDX-License-Identifier: GPL-2.0

//! Hearing that the machine's memory may now exist twice: a VM fork, or a resume.

use kernel::bindings::{self, notifier_block};
use kernel::prelude::*;

use crate::generator::Generator;
use crate::os::{ffi, notifier::Listener, Registration};

/// The notifiers that this kernel has.
pub(crate) struct CopyWatch {
    #[cfg(CONFIG_VMGENID)]
    _fork: Listener,
    #[cfg(CONFIG_PM_SLEEP)]
    _resume: Listener,
    /// `_resume` is called only after processes run again, so `c/wake.c` gives an earlier call.
    _wake: Registration,
}

impl CopyWatch {
    /// # Safety
    ///
    /// The generator must run until the result is dropped.
    pub(crate) unsafe fn register() -> Result<Self> {
        Ok(Self {
            // SAFETY: the two belong together, and the callback needs only the generator.
            _wake: unsafe {
                Registration::new(ffi::lrng_c_wake_register, ffi::lrng_c_wake_unregister)
            }?,
            #[cfg(CONFIG_VMGENID)]
            // SAFETY: both are one blocking chain's, and the callback needs only the generator.
            _fork: unsafe {
                Listener::new(
                    bindings::register_random_vmfork_notifier,
                    bindings::unregister_random_vmfork_notifier,
                    on_fork,
                )
            }?,
            #[cfg(CONFIG_PM_SLEEP)]
            // SAFETY: both are one blocking chain's, and the callback needs only the generator.
            _resume: unsafe {
                Listener::new(
                    bindings::register_pm_notifier,
                    bindings::unregister_pm_notifier,
                    on_power,
                )
            }?,
        })
    }
}

/// # Safety
///
/// Only as a callback of [`CopyWatch`].
#[cfg(CONFIG_VMGENID)]
unsafe extern "C" fn on_fork(_: *mut notifier_block, _: c_ulong, _: *mut c_void) -> c_int {
    // SAFETY: the generator outlives the listener.
    let generator = unsafe { Generator::get() };
    // Built in, `add_vmfork_randomness` has done this already.
    if cfg!(not(CONFIG_LRNG)) {
        generator.note_copy();
    }
    reseed(generator, "a VM fork");
    bindings::NOTIFY_DONE as c_int
}

/// # Safety
///
/// Only as a callback of [`CopyWatch`].
#[cfg(CONFIG_PM_SLEEP)]
unsafe extern "C" fn on_power(_: *mut notifier_block, event: c_ulong, _: *mut c_void) -> c_int {
    if let bindings::PM_POST_SUSPEND | bindings::PM_POST_HIBERNATION = event as u32 {
        // SAFETY: the generator outlives the listener.
        let generator = unsafe { Generator::get() };
        generator.note_copy();
        reseed(generator, "a resume");
    }
    bindings::NOTIFY_DONE as c_int
}

/// # Safety
///
/// Only from `c/wake.c`, while its callbacks are registered.
#[no_mangle]
unsafe extern "C" fn lrng_rs_woke() {
    // SAFETY: the generator outlives the registration.
    unsafe { Generator::get() }.note_copy();
}

fn reseed(generator: &Generator, cause: &str) {
    match generator.reseed_after_copy() {
        Ok(()) => log!(pr_info, "reseeded after {cause}"),
        Err(_) => log!(pr_err, "the DRNG refused its seed after {cause}"),
    }
}
