//! Generation counters: one mapped word that changes when a virtual machine is restored.

use core::ffi::CStr;
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

use super::os;
use crate::SnapshotCounter;

/// The smallest page size, within which every layout lies.
const PAGE: usize = 4096;

/// A generator's counter, if it has one. It stays mapped until this is dropped.
pub(crate) struct Counter {
    /// Null, or an aligned word in a page from `map_counter`.
    word: AtomicPtr<AtomicUsize>,
    layout: AtomicU8,
}

impl Counter {
    pub(crate) const fn none() -> Self {
        Self {
            word: AtomicPtr::new(null_mut()),
            layout: AtomicU8::new(0),
        }
    }

    /// Starts to watch `path`, if that holds a valid counter and none is watched yet.
    pub(crate) fn open(&self, layout: SnapshotCounter, path: &CStr) {
        let len = match layout {
            SnapshotCounter::VmClock => vmclock::LEN,
            SnapshotCounter::SysGenId => 4,
            SnapshotCounter::KernelModule => 8,
        };
        if self.layout().is_some() {
            return;
        }
        let Some(page) = os::map_counter(path, len) else {
            return;
        };
        let offset = match layout {
            // SAFETY: the page was mapped just above.
            SnapshotCounter::VmClock => unsafe { vmclock::counter_offset(page) },
            // The half that changes, where a word cannot hold both.
            SnapshotCounter::KernelModule if cfg!(target_endian = "big") => {
                Some(8 - size_of::<usize>())
            }
            SnapshotCounter::SysGenId | SnapshotCounter::KernelModule => Some(0),
        };
        if let Some(offset) = offset {
            let word = page.as_ptr().wrapping_add(offset).cast();
            self.layout.store(layout as u8, Relaxed);
            if (self
                .word
                .compare_exchange(null_mut(), word, AcqRel, Acquire))
            .is_ok()
            {
                return;
            }
        }
        // SAFETY: the page was never shared.
        unsafe { os::unmap_counter(page.as_ptr()) };
    }

    pub(crate) fn layout(&self) -> Option<SnapshotCounter> {
        NonNull::new(self.word.load(Acquire))?;
        let mut all = SnapshotCounter::DEVICES.iter().map(|&(layout, _)| layout);
        all.find(|&layout| layout as u8 == self.layout.load(Relaxed))
    }

    /// Whether this is the one counter that a hypervisor promises to change before the guest runs.
    pub(crate) fn is_vmclock_generation(&self) -> bool {
        self.layout() == Some(SnapshotCounter::VmClock)
            && self.word.load(Acquire).addr() % PAGE == vmclock::VM_GENERATION_COUNTER
    }

    #[inline]
    pub(crate) fn word(&self) -> Option<Word<'_>> {
        // SAFETY: the word is null, or aligned and mapped for as long as `self` lives.
        unsafe { self.word.load(Acquire).as_ref() }.map(Word)
    }

    /// The generation, which is always 0 where there is no counter.
    #[inline]
    pub(crate) fn read(&self) -> usize {
        self.word().map_or(0, Word::read)
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        let word = *self.word.get_mut();
        if !word.is_null() {
            // SAFETY: that is the start of the word's page, and no `Word` outlives `self`.
            unsafe { os::unmap_counter(word.map_addr(|at| at & !(PAGE - 1)).cast()) };
        }
    }
}

/// The word to compare. Any value is legal, 0 too.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Word<'a>(&'a AtomicUsize);

impl<'a> Word<'a> {
    pub(crate) const fn new(word: &'a AtomicUsize) -> Self {
        Self(word)
    }

    /// A relaxed load of one word is the only atomic access that read-only memory allows.
    #[inline]
    pub(crate) fn read(self) -> usize {
        self.0.load(Relaxed)
    }
}

/// `struct vmclock_abi` of Linux's `include/uapi/linux/vmclock-abi.h`. It is little-endian, so the
/// low half of each 64-bit field comes first.
mod vmclock {
    use core::hint::spin_loop;
    use core::ptr::NonNull;
    use core::sync::atomic::{Ordering::Acquire, fence};

    // The offsets of the fields.
    const MAGIC: usize = 0;
    const SIZE: usize = 4;
    const SEQ_COUNT: usize = 12;
    const DISRUPTION_MARKER: usize = 16;
    const FLAGS: usize = 24;
    pub(super) const VM_GENERATION_COUNTER: usize = 104;
    pub(super) const LEN: usize = VM_GENERATION_COUNTER + 8;

    const VCLK: u32 = u32::from_le_bytes(*b"VCLK");
    const VM_GEN_COUNTER_PRESENT: u32 = 1 << 8;

    /// The sequence count is odd while the hypervisor writes, which takes it microseconds. This
    /// many tries take milliseconds. The wait spins, since a sandbox may deny any call that sleeps.
    const TRIES: u32 = 1 << 19;

    /// The offset of the field to watch, or `None` if the page is not a valid structure or the
    /// hypervisor never finishes writing it.
    ///
    /// The generation counter is promised to change at every restore, so it is preferred. The
    /// disruption marker changes when the clock is disrupted, which under QEMU is at every restore
    /// and every migration.
    ///
    /// # Safety
    ///
    /// `page` is a readable page.
    pub(super) unsafe fn counter_offset(page: NonNull<u8>) -> Option<usize> {
        // SAFETY: every offset above is aligned, and within the page.
        let field = |offset| u32::from_le(unsafe { page.add(offset).cast().read_volatile() });

        // The magic and the size never change, so the sequence count does not cover them.
        let size = field(SIZE) as usize;
        if field(MAGIC) != VCLK || size < FLAGS + 8 {
            return None;
        }
        for _ in 0..TRIES {
            let sequence = field(SEQ_COUNT);
            fence(Acquire);
            let has_generation = size >= LEN && field(FLAGS) & VM_GEN_COUNTER_PRESENT != 0;
            fence(Acquire);
            if sequence % 2 == 0 && sequence == field(SEQ_COUNT) {
                return Some(match has_generation {
                    true => VM_GENERATION_COUNTER,
                    false => DISRUPTION_MARKER,
                });
            }
            spin_loop();
        }
        None
    }
}
