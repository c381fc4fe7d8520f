// SPDX-License-Identifier: GPL-2.0

//! Taps on the interrupt path, for measuring and testing it (paper 2.15).
//!
//! A time stamp that is recorded is no secret, so it is mixed in but neither tested nor credited.

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use kernel::prelude::*;
use lrng_core::health::STARTUP_SAMPLES;

use super::ring::Event;
use crate::os;
use crate::os::irq_lock::{new_irq_lock, IrqLock};

/// Values that a recorder holds for its reader.
const CAPACITY: usize = 1 << 16;

#[pin_data]
pub(crate) struct Taps {
    /// The first stamps after loading, as the restart test of SP 800-90B 3.1.4 needs them.
    #[pin]
    pub(crate) first_stamps: Recorder,
    #[pin]
    pub(crate) stamps: Recorder,
    /// What each interrupt cost in its handler.
    #[pin]
    pub(crate) cycles: Recorder,
    /// For how many more interrupts the clock stands still.
    pub(crate) frozen_for: AtomicU32,
}

impl Taps {
    pub(crate) fn new(record_first: bool) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            first_stamps <- Recorder::new(if record_first { STARTUP_SAMPLES.into() } else { 0 }),
            stamps <- Recorder::new(0),
            cycles <- Recorder::new(0),
            frozen_for: AtomicU32::new(0),
        })
    }

    /// Passes a stamp that is up for credit on to `collect`.
    pub(crate) fn pass(&self, stamp: u64, collect: impl FnOnce(Event)) {
        let frozen = self
            .frozen_for
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        let seen = if frozen.is_ok() { 0 } else { stamp };
        if self.first_stamps.record(seen) | self.stamps.record(seen) {
            return collect(Event::Untested(seen));
        }
        collect(match frozen {
            Ok(_) => Event::Forged(seen),
            Err(_) => Event::Candidate(seen),
        });
        self.cycles.record(os::cycles().wrapping_sub(stamp));
    }
}

/// A queue from interrupts on all CPUs to one reader. It never has a gap: once full, it stops.
#[pin_data]
pub(crate) struct Recorder {
    /// Whether `queue` wants more, so that an idle recorder costs no lock.
    active: AtomicBool,
    #[pin]
    queue: IrqLock<Queue>,
}

struct Queue {
    ring: VVec<u64>,
    read: usize,
    written: usize,
    wanted: u64,
    overflowed: bool,
}

/// What a reader finds.
pub(crate) enum Next {
    Value(u64),
    NotYet,
    End,
    Overflowed,
}

impl Recorder {
    fn new(wanted: u64) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            active: AtomicBool::new(wanted > 0),
            queue <- new_irq_lock!(
                Queue {
                    ring: VVec::from_elem(0, CAPACITY, GFP_KERNEL)?,
                    read: 0,
                    written: 0,
                    wanted,
                    overflowed: false,
                },
                c"lrng_recorder"
            ),
        })
    }

    /// Forgets what is queued, and records the next `wanted` values.
    pub(crate) fn restart(&self, wanted: u64) {
        let mut queue = self.queue.lock();
        (queue.read, queue.wanted, queue.overflowed) = (queue.written, wanted, false);
        self.active.store(wanted > 0, Relaxed);
    }

    /// Returns whether `value` was recorded.
    fn record(&self, value: u64) -> bool {
        if !self.active.load(Relaxed) {
            return false;
        }
        let mut guard = self.queue.lock();
        let queue = &mut *guard;
        queue.overflowed |= queue.written - queue.read == CAPACITY;
        let recorded = queue.wanted > 0 && !queue.overflowed;
        if recorded {
            queue.ring[queue.written % CAPACITY] = value;
            queue.written += 1;
            queue.wanted -= 1;
        }
        self.active.store(recorded && queue.wanted > 0, Relaxed);
        recorded
    }

    pub(crate) fn next(&self) -> Next {
        let mut guard = self.queue.lock();
        let queue = &mut *guard;
        if queue.read < queue.written {
            let value = queue.ring[queue.read % CAPACITY];
            queue.read += 1;
            Next::Value(value)
        } else if queue.overflowed {
            Next::Overflowed
        } else if queue.wanted == 0 {
            Next::End
        } else {
            Next::NotYet
        }
    }
}
