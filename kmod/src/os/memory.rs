// SPDX-License-Identifier: GPL-2.0

//! Where secrets live: memory near its user, wiped when freed, and a stack wiped after use.

use core::alloc::Layout;
use core::arch::asm;
use core::hint::black_box;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use kernel::alloc::flags::__GFP_ZERO;
use kernel::alloc::{allocator::Kmalloc, AllocError, Allocator, Flags, NumaNode};
use kernel::{bindings, prelude::*};

use super::ffi;

/// A box that is zeroed when it is freed. The core's types erase their keys themselves; this also
/// takes the rest, such as the latest time stamps in the health tests.
pub(crate) type WipedBox<T> = Box<T, Wiping>;

/// `kmalloc` with `kfree_sensitive`. It never resizes.
pub(crate) struct Wiping;

// SAFETY: `Kmalloc` makes every allocation, and `kfree_sensitive` frees such memory.
unsafe impl Allocator for Wiping {
    const MIN_ALIGN: usize = Kmalloc::MIN_ALIGN;

    unsafe fn realloc(
        old: Option<NonNull<u8>>,
        layout: Layout,
        old_layout: Layout,
        flags: Flags,
        node: NumaNode,
    ) -> Result<NonNull<[u8]>, AllocError> {
        match old.filter(|_| old_layout.size() > 0) {
            None => Kmalloc::alloc(layout, flags, node),
            Some(old) if layout.size() == 0 => {
                // SAFETY: the caller gives up an allocation of this allocator.
                unsafe { bindings::kfree_sensitive(old.as_ptr().cast()) };
                Kmalloc::alloc(layout, flags, node)
            }
            Some(_) => Err(AllocError),
        }
    }
}

/// Room for a `T` in the memory of `node`, if that is online.
pub(crate) fn on_node<T>(node: usize) -> Result<WipedBox<MaybeUninit<T>>> {
    let node = match ffi::lrng_c_node_online(node as c_uint) {
        true => NumaNode::new(node as c_int)?,
        false => NumaNode::NO_NODE,
    };
    let room = Wiping::alloc(Layout::new::<T>(), GFP_KERNEL, node)?;
    // SAFETY: this allocator has just made it, with the layout of `T`.
    Ok(unsafe { Box::from_raw(room.as_ptr().cast()) })
}

/// What `make` builds for each possible CPU, from room in the memory of that CPU's node.
pub(crate) fn for_each_cpu<T, R>(
    mut make: impl FnMut(WipedBox<MaybeUninit<T>>) -> Result<R>,
) -> Result<KVec<R>> {
    let mut all = KVec::new();
    for cpu in 0..kernel::cpu::nr_cpu_ids() {
        let room = on_node(ffi::lrng_c_node_of_cpu(cpu) as usize)?;
        all.push(make(room)?, GFP_KERNEL)?;
    }
    Ok(all)
}

/// How deep ChaCha20 or one hash reaches below its caller.
pub(crate) const SHALLOW: usize = 1536;

/// How deep any DRNG reaches.
pub(crate) const DEEP: usize = 5120;

/// How deep a seeding attempt reaches. The deepest, with CTR_DRBG, wrote 4,832 bytes of a painted
/// stack, and 5,120 with an interrupt. A kernel that is optimised for size inlines less, and with
/// software AES reached 6,200. The `residue` scenario fails if this is too little.
pub(crate) const ATTEMPT: usize = match cfg!(CONFIG_CC_OPTIMIZE_FOR_SIZE) {
    true => 6656,
    false => 5632,
};

/// Runs `work`, and then overwrites `DEPTH` bytes of the stack that it used: the ciphers and hashes
/// leave keys and input there.
#[inline(always)]
pub(crate) fn scrubbed<const DEPTH: usize, R>(work: impl FnOnce() -> R) -> R {
    let result = below(work);
    overwrite::<DEPTH>();
    result
}

#[inline(never)]
fn below<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Zeroes the `DEPTH` bytes of stack next below the caller.
#[inline(never)]
fn overwrite<const DEPTH: usize>() {
    black_box(&mut [0u8; DEPTH]);
}

/// `len` zero bytes, if there is memory for them at once. Linux 7.2 has no `KVec::zeroed`.
pub(crate) fn zeroed_without_waiting(len: usize) -> Result<KVec<u8>> {
    let mut bytes = KVec::with_capacity(len, GFP_NOWAIT | __GFP_ZERO)?;
    // SAFETY: there is room for `len` bytes, and the allocator has zeroed them.
    unsafe { bytes.inc_len(len) };
    Ok(bytes)
}

/// Zeroes `bytes`, even if nothing reads them again. This is many times faster than `Zeroize`,
/// which writes one byte at a time.
#[inline(always)]
pub(crate) fn erase(bytes: &mut [u8]) {
    bytes.fill(0);
    // SAFETY: the block is empty. The compiler must assume that it reads `bytes`.
    unsafe {
        asm!("/* {} */", in(reg) bytes.as_ptr(), options(readonly, nostack, preserves_flags))
    };
}
