// SPDX-License-Identifier: GPL-2.0

//! The ring that takes one CPU's events out of interrupt context.
//!
//! It has one producer and one consumer at a time. The producer is the ring's own CPU, with
//! interrupts masked, and never waits: an event that finds the ring full is counted and lost. The
//! consumer gets every other event exactly once and in order, so no event can earn credit twice.
//!
//! `xtask/kmod/tests/model/` compiles this file on the host, so it must not use the `kernel` crate.

use crate::os::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::os::atomic::{AtomicU64, AtomicUsize};

/// Something that happened on a CPU. A ring keeps the low 62 bits of a stamp.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// A time stamp that may earn credit, if it is tested and passes.
    Candidate(u64),
    /// A time stamp that is only mixed in.
    Untested(u64),
    /// An input event's value, which is only mixed in.
    Input(u32),
    /// A stamp that root has forged to try the health tests. It is always tested, and without delay.
    Forged(u64),
}

impl Event {
    #[inline(always)]
    fn pack(self) -> u64 {
        match self {
            Self::Candidate(stamp) => stamp << 2,
            Self::Untested(stamp) => (stamp << 2) | 1,
            Self::Input(value) => (u64::from(value) << 2) | 2,
            Self::Forged(stamp) => (stamp << 2) | 3,
        }
    }

    #[inline(always)]
    fn unpack(word: u64) -> Self {
        match word & 3 {
            0 => Self::Candidate(word >> 2),
            1 => Self::Untested(word >> 2),
            2 => Self::Input((word >> 2) as u32),
            _ => Self::Forged(word >> 2),
        }
    }
}

/// A ring of `LEN` events, a power of two. All-zero bytes are an empty ring.
pub(crate) struct Ring<const LEN: usize> {
    /// How many events have been pushed. Only the producer writes this.
    head: AtomicUsize,
    /// How many have been drained. Only the consumer writes this.
    tail: AtomicUsize,
    /// At how many waiting events a candidate asks for a drain.
    batch: AtomicUsize,
    lost: AtomicU64,
    slots: [AtomicU64; LEN],
}

#[cfg(test)]
impl<const LEN: usize> Default for Ring<LEN> {
    fn default() -> Self {
        Self {
            head: AtomicUsize::new(0),
            tail: AtomicUsize::new(0),
            batch: AtomicUsize::new(0),
            lost: AtomicU64::new(0),
            slots: core::array::from_fn(|_| AtomicU64::new(0)),
        }
    }
}

impl<const LEN: usize> Ring<LEN> {
    /// The longest batch. The other half of the ring takes what arrives until the consumer runs.
    pub(crate) const LONGEST_BATCH: usize = LEN / 2;

    /// Adds `event`, and returns whether the consumer should be woken. For the producer only.
    #[inline(always)]
    pub(crate) fn push(&self, event: Event) -> bool {
        let head = self.head.load(Relaxed);
        // Acquire, so that the consumer has finished with a slot before it is written again.
        let waiting = head.wrapping_sub(self.tail.load(Acquire));
        if waiting >= LEN {
            self.lost.fetch_add(1, Relaxed);
            return true;
        }
        self.slots[head % LEN].store(event.pack(), Relaxed);
        self.head.store(head.wrapping_add(1), Release);
        match event {
            Event::Candidate(_) => waiting + 1 >= self.batch.load(Relaxed),
            Event::Untested(_) | Event::Input(_) => waiting + 1 >= Self::LONGEST_BATCH,
            Event::Forged(_) => true,
        }
    }

    /// The events that wait now. Each is erased as it is taken. For the consumer only.
    pub(crate) fn drain(&self) -> Drain<'_, LEN> {
        Drain {
            ring: self,
            next: self.tail.load(Relaxed),
            end: self.head.load(Acquire),
        }
    }

    /// Has candidates ask for a drain once `len` events wait.
    pub(crate) fn set_batch(&self, len: usize) {
        self.batch.store(len, Relaxed);
    }

    /// How many events have found the ring full.
    pub(crate) fn lost(&self) -> u64 {
        self.lost.load(Relaxed)
    }
}

/// Takes events from a ring. Their slots are free once this is dropped.
pub(crate) struct Drain<'a, const LEN: usize> {
    ring: &'a Ring<LEN>,
    next: usize,
    end: usize,
}

impl<const LEN: usize> Drain<'_, LEN> {
    pub(crate) fn is_empty(&self) -> bool {
        self.next == self.end
    }
}

impl<const LEN: usize> Iterator for Drain<'_, LEN> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        if self.is_empty() {
            return None;
        }
        let slot = &self.ring.slots[self.next % LEN];
        let word = slot.load(Relaxed);
        slot.store(0, Relaxed);
        self.next = self.next.wrapping_add(1);
        Some(Event::unpack(word))
    }
}

impl<const LEN: usize> Drop for Drain<'_, LEN> {
    fn drop(&mut self) {
        self.ring.tail.store(self.next, Release);
    }
}
