// SPDX-License-Identifier: GPL-2.0

//! Data for each CPU, which that CPU uses with its interrupts masked and so with no lock.

use core::cell::RefCell;
use core::sync::atomic::{compiler_fence, Ordering};

use kernel::prelude::*;

use super::ffi;
use super::memory::{for_each_cpu, WipedBox};

/// Runs `work` with interrupts masked, and passes it the number of this CPU.
#[inline(always)]
pub(crate) fn masked<R>(work: impl FnOnce(usize) -> R) -> R {
    // SAFETY: the mask is restored below.
    let flags = unsafe { ffi::lrng_c_mask_interrupts() };
    let result = work(super::cpu());
    // SAFETY: `flags` came from the call above, on this CPU.
    unsafe { ffi::lrng_c_restore_interrupts(flags) };
    result
}

/// Aligned so that no two CPUs share a cache line.
#[repr(align(64))]
struct Slot<T>(RefCell<T>);

/// A `T` for each possible CPU.
pub(crate) struct CpuLocal<T>(KVec<WipedBox<Slot<T>>>);

// SAFETY: a slot is used only by its own CPU, with interrupts masked. Only an NMI can come between,
// and that ends before the interrupted code goes on, so to the `RefCell` it is a nested call.
unsafe impl<T: Send> Sync for CpuLocal<T> {}

impl<T> CpuLocal<T> {
    #[inline(never)]
    pub(crate) fn new(make: impl Fn() -> T) -> Result<Self> {
        for_each_cpu(|room| Ok(room.write(Slot(RefCell::new(make()))))).map(Self)
    }

    /// Runs `work` on this CPU's value. Returns `None` in an NMI that has interrupted such a call.
    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        masked(
            #[inline(always)]
            |cpu| {
                let mut value = self.0.get(cpu)?.0.try_borrow_mut().ok()?;
                // The fences keep the mark of the borrow in memory, where an NMI sees it.
                compiler_fence(Ordering::SeqCst);
                let result = work(&mut value);
                compiler_fence(Ordering::SeqCst);
                Some(result)
            },
        )
    }
}
