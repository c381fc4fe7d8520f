// SPDX-License-Identifier: GPL-2.0

//! Notifications: listening on the kernel's chains, keeping one for other modules, and `SIGIO`.

use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use kernel::bindings::{self, notifier_block};
use kernel::{error::to_result, prelude::*, types::Opaque};

/// The function that joins or leaves one chain.
type ChainFn = unsafe extern "C" fn(*mut notifier_block) -> c_int;

/// What a chain calls.
type Callback = unsafe extern "C" fn(*mut notifier_block, c_ulong, *mut c_void) -> c_int;

/// A callback on one of the kernel's blocking chains.
///
/// # Invariants
///
/// `block` is on the chain that `leave` takes it off.
pub(crate) struct Listener {
    block: Pin<KBox<Opaque<notifier_block>>>,
    leave: ChainFn,
}

// SAFETY: any task may leave a chain.
unsafe impl Send for Listener {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Listener {}

impl Listener {
    /// # Safety
    ///
    /// `join` and `leave` must be those of one blocking chain, and `callback` must be sound to
    /// call from it until the result is dropped.
    pub(crate) unsafe fn new(join: ChainFn, leave: ChainFn, callback: Callback) -> Result<Self> {
        let block = notifier_block {
            notifier_call: Some(callback),
            // Ahead of listeners that answer the same news by drawing new keys.
            priority: c_int::MAX,
            ..Default::default()
        };
        let block = KBox::pin(Opaque::new(block), GFP_KERNEL)?;
        // SAFETY: the block is pinned until it has left the chain.
        to_result(unsafe { join(block.get()) })?;
        // INVARIANT: just joined.
        Ok(Self { block, leave })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // SAFETY: it is on that chain, by the invariant. Leaving waits for running callbacks.
        unsafe { (self.leave)(self.block.get()) };
    }
}

/// Other modules' callbacks for a state that comes and goes. The owner provides the lock.
///
/// # Invariants
///
/// Every block on `head` is live.
#[derive(Default)]
pub(crate) struct ReadyChain {
    head: bindings::raw_notifier_head,
    /// Counts the times that the state has begun. 0 while it does not hold.
    ready_count: u32,
}

// SAFETY: the blocks may be called from any task.
unsafe impl Send for ReadyChain {}

impl ReadyChain {
    /// Calls everyone if the state has begun anew since the last call.
    pub(crate) fn announce(&mut self, ready_count: u32) {
        if ready_count != 0 && ready_count != self.ready_count {
            // SAFETY: the blocks are live, by the invariant.
            unsafe { bindings::raw_notifier_call_chain(&mut self.head, 0, ptr::null_mut()) };
        }
        self.ready_count = ready_count;
    }

    /// Adds `block`, and calls it if the state holds now.
    ///
    /// # Safety
    ///
    /// `block` must stay live until it is removed.
    pub(crate) unsafe fn add(&mut self, block: *mut notifier_block) -> Result {
        // SAFETY: `block` is live, and this is how a chain would call it.
        unsafe {
            // INVARIANT: by this function's contract.
            to_result(bindings::raw_notifier_chain_register(&mut self.head, block))?;
            if let Some(call) = (*block).notifier_call.filter(|_| self.ready_count != 0) {
                call(block, 0, ptr::null_mut());
            }
        }
        Ok(())
    }

    /// Removes `block`, or fails with `ENOENT`.
    pub(crate) fn remove(&mut self, block: *mut notifier_block) -> Result {
        // SAFETY: it follows `block` only after finding it among the live ones.
        to_result(unsafe { bindings::raw_notifier_chain_unregister(&mut self.head, block) })
    }
}

/// The open files that have asked for `SIGIO` when a state begins.
#[derive(Default)]
pub(crate) struct AsyncFiles {
    /// Only the kernel's helpers use this list, and they lock it.
    list: AtomicPtr<bindings::fasync_struct>,
    /// As in [`ReadyChain`].
    ready_count: AtomicU32,
}

impl AsyncFiles {
    /// Adds `file` to the list, or removes it.
    ///
    /// # Safety
    ///
    /// Only from the `fasync` operation of `file`, which the VFS calls again before it frees the file.
    pub(crate) unsafe fn update(&self, fd: c_int, file: *mut bindings::file, on: c_int) -> c_int {
        // SAFETY: by this function's contract.
        unsafe { bindings::fasync_helper(fd, file, on, self.list.as_ptr()) }
    }

    /// Sends the signal if the state has begun anew since the last call.
    pub(crate) fn announce(&self, ready_count: u32) {
        if self.ready_count.swap(ready_count, Ordering::Relaxed) != ready_count && ready_count != 0
        {
            let (signal, band) = (bindings::SIGIO as c_int, bindings::POLL_IN as c_int);
            // SAFETY: only `fasync_helper` has changed the list.
            unsafe { bindings::kill_fasync(self.list.as_ptr(), signal, band) };
        }
    }
}
