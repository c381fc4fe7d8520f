// SPDX-License-Identifier: GPL-2.0

//! Thin safe wrappers over what the `kernel` crate lacks.

pub(crate) mod arguments;
pub(crate) mod ciphers;
pub(crate) mod cpu_local;
pub(crate) mod crypto_api;
pub(crate) mod ffi;
pub(crate) mod irq_lock;
pub(crate) mod memory;
pub(crate) mod notifier;
#[cfg(CONFIG_LRNG)]
pub(crate) mod static_lock;
pub(crate) mod tracepoint;

// The tests on the host put loom's atomics in the place of these.
pub(crate) use core::sync::atomic;
use core::time::Duration;

use kernel::{bindings, error::to_result, prelude::*, types::NotThreadSafe};

/// The finest counter there is.
pub(crate) fn cycles() -> u64 {
    ffi::lrng_c_cycles()
}

/// The time since boot, with suspend counted. Any context.
pub(crate) fn now() -> Duration {
    // SAFETY: it has no preconditions.
    Duration::from_nanos(unsafe { bindings::ktime_get_boot_fast_ns() })
}

/// The CPU that ran the caller a moment ago.
pub(crate) fn cpu() -> usize {
    ffi::lrng_c_cpu() as usize
}

/// Shows that its holder runs in a hard interrupt, where no other interrupt but an NMI can come.
pub(crate) struct HardIrq(usize, NotThreadSafe);

impl HardIrq {
    /// `None` if `cpu` is negative.
    ///
    /// # Safety
    ///
    /// Otherwise the caller must run on `cpu`, in a hard interrupt that is not an NMI.
    #[inline(always)]
    pub(crate) unsafe fn on(cpu: i32) -> Option<Self> {
        Some(Self(cpu.try_into().ok()?, NotThreadSafe))
    }

    #[inline(always)]
    pub(crate) fn cpu(&self) -> usize {
        self.0
    }
}

/// The NUMA node that ran the caller a moment ago.
pub(crate) fn node() -> usize {
    ffi::lrng_c_node() as usize
}

/// Whether a message that outside events can repeat may be logged now.
pub(crate) fn may_log() -> bool {
    // SAFETY: the name is a static string.
    unsafe { bindings::__printk_ratelimit(c"lrng".as_char_ptr()) != 0 }
}

/// Between the parts of a long job: lets others run, and says whether a signal should end the job.
pub(crate) fn interrupted() -> bool {
    ffi::lrng_c_cond_resched();
    current!().signal_pending()
}

/// A C convention: the value, or a negative error number.
pub(crate) fn to_status(result: Result<usize>) -> isize {
    result.map_or_else(|error| error.to_errno() as isize, |value| value as isize)
}

/// Something that the C side has registered, until this is dropped.
pub(crate) struct Registration(unsafe extern "C" fn());

impl Registration {
    /// # Safety
    ///
    /// `unregister` must undo `register`, which is called once in the module's life. Whatever the
    /// registered callbacks use must outlive the result.
    pub(crate) unsafe fn new(
        register: unsafe extern "C" fn() -> c_int,
        unregister: unsafe extern "C" fn(),
    ) -> Result<Self> {
        // SAFETY: by this function's contract.
        to_result(unsafe { register() })?;
        Ok(Self(unregister))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: the registration that this undoes succeeded in `new`.
        unsafe { (self.0)() }
    }
}
