// SPDX-License-Identifier: GPL-2.0

//! A lock that needs no code to have run before its first use.

use core::cell::UnsafeCell;

use kernel::bindings::raw_spinlock_t;

use super::ffi;

/// Data under a raw spinlock that C defines, since only C can initialize one statically.
///
/// # Invariants
///
/// `lock` is an initialized lock that lives for ever, and `data` is used only under it.
pub(crate) struct StaticLock<T> {
    lock: *mut raw_spinlock_t,
    data: UnsafeCell<T>,
}

// SAFETY: by the invariant, one context at a time has the data.
unsafe impl<T: Send> Sync for StaticLock<T> {}

impl<T> StaticLock<T> {
    /// # Safety
    ///
    /// `lock` must be a static that is initialized.
    pub(crate) const unsafe fn new(lock: *mut raw_spinlock_t, data: T) -> Self {
        // INVARIANT: by this function's contract.
        Self {
            lock,
            data: UnsafeCell::new(data),
        }
    }

    /// Runs `work` on the data, with interrupts masked.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: by the invariant, the lock is valid and grants the data until it is released.
        unsafe {
            let flags = ffi::lrng_c_lock(self.lock);
            let result = work(&mut *self.data.get());
            ffi::lrng_c_unlock(self.lock, flags);
            result
        }
    }
}
