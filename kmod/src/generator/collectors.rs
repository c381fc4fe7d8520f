// SPDX-License-Identifier: GPL-2.0

//! The way of an event: into its CPU's ring, and from there in batches to that CPU's collector.
//!
//! The health tests and the hashing run when a ring is drained, in a task. That happens when a
//! batch is full, and before every look at a collector. So a seed, a count of the credit and a
//! voiding of the pools each cover all events so far.
//!
//! A CPU that goes offline keeps its ring and its collector, and seeds go on reading them. So
//! hotplug needs no callback, and no credit is lost or counted twice.

use kernel::{new_mutex, prelude::*, sync::Mutex};
use lrng_core::health::{Failure, Noise, Verdict};
use lrng_core::internal::{add_uncredited, needs_tests};
use lrng_core::{ClockSpec, Collector, Collectors, Policy, SourceId};

use super::instance::Notice;
use super::{worker, Generator};
use crate::noise::ring::{Drain, Event, Ring};
use crate::os::cpu_local::masked;
use crate::os::memory::{for_each_cpu, scrubbed, WipedBox, SHALLOW};
use crate::os::{ffi, HardIrq};

/// Bytes that wait in a collector before they are hashed (paper 2.2).
const ARRAY_LEN: usize = 64;

/// A drain costs some thousand instructions besides its events, which half of this spreads thinly.
const RING_LEN: usize = 1024;

/// The batch while events can earn credit, which a reader may be waiting for.
const TESTED_BATCH: usize = 32;

/// How many events of each kind a CPU has had.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) tested: u64,
    pub(crate) untested: u64,
    pub(crate) input: u64,
    pub(crate) failures: u64,
    pub(crate) lost: u64,
}

/// What a CPU's events have come to. Whoever holds its lock is the consumer of that CPU's ring.
pub(super) struct Collected {
    pub(super) collector: Collector<ARRAY_LEN>,
    pub(super) counts: Counts,
    /// The latest failure, until the worker logs it.
    pub(super) unlogged: Option<Failure>,
}

impl Collected {
    /// Adds `events`, and returns whether they earned credit and whether a health test failed.
    fn add_all(&mut self, events: &mut Drain<'_, RING_LEN>) -> (bool, bool) {
        let (mut earned, mut failed) = (false, false);
        while let Some(event) = self.next_to_add(events) {
            match self.add(event) {
                Verdict::Pending => {}
                Verdict::Earned(_) => earned = true,
                Verdict::Failed(failure) => {
                    self.counts.failures += 1;
                    (self.unlogged, failed) = (Some(failure), true);
                }
            }
        }
        (earned, failed)
    }

    /// The next event that must be added by itself. While no test could earn anything, as when the
    /// pool is full, the stamps before that event are mixed in together, with no credit.
    fn next_to_add(&mut self, events: &mut Drain<'_, RING_LEN>) -> Option<Event> {
        if needs_tests(&self.collector) {
            return events.next();
        }
        let (mut next, mut count) = (None, 0);
        // `map_while` would make a symbol whose name is too long for the kernel's table.
        let stamps = core::iter::from_fn(|| match events.next()? {
            Event::Candidate(stamp) | Event::Untested(stamp) => {
                count += 1;
                Some(stamp)
            }
            event @ (Event::Input(_) | Event::Forged(_)) => {
                next = Some(event);
                None
            }
        });
        add_uncredited(&mut self.collector, stamps);
        self.counts.untested += count;
        next
    }

    fn add(&mut self, event: Event) -> Verdict {
        match event {
            Event::Candidate(stamp) | Event::Forged(stamp) => {
                self.counts.tested += 1;
                return self.collector.add(stamp);
            }
            Event::Untested(stamp) => {
                self.counts.untested += 1;
                self.collector.add_uncredited(stamp);
            }
            Event::Input(value) => {
                self.counts.input += 1;
                self.collector.add_word(value);
            }
        }
        Verdict::Pending
    }
}

/// The ring and the collector of each possible CPU.
pub(super) struct CpuCollectors {
    rings: KVec<WipedBox<Ring<RING_LEN>>>,
    collected: KVec<Pin<WipedBox<Mutex<Collected>>>>,
}

impl CpuCollectors {
    #[inline(never)]
    pub(super) fn new(policy: &Policy) -> Result<Self> {
        let rings = for_each_cpu::<Ring<RING_LEN>, _>(|mut room| {
            // SAFETY: `room` holds one ring, of which all-zero bytes are a valid value. A ring is
            // too large to be built on the stack.
            Ok(unsafe {
                room.as_mut_ptr().write_bytes(0, 1);
                room.assume_init()
            })
        })?;
        let collected = for_each_cpu(|room| {
            let noise = Noise::Stamps(ClockSpec::UP_64);
            let collected = Collected {
                collector: Collector::new(noise, policy.event_rate, policy.hash),
                counts: Counts::default(),
                unlogged: None,
            };
            Ok(room.write_pin_init(new_mutex!(collected, "lrng_collector"))?)
        })?;
        Ok(Self { rings, collected })
    }

    pub(super) fn len(&self) -> usize {
        self.rings.len()
    }

    /// The caller must be running on `cpu`, with interrupts masked and outside an NMI.
    #[inline(always)]
    fn push(&self, cpu: usize, event: Event) {
        if self.rings.get(cpu).is_some_and(|ring| ring.push(event)) {
            // SAFETY: `cpu` is a possible one. Events come only while the generator runs, and
            // `Running` has then set up the work items.
            unsafe { ffi::lrng_c_worker_drain(cpu as c_uint) };
        }
    }
}

impl Generator {
    /// Adds an event of this interrupt. It does not sleep, allocate or wait for a lock of ours.
    #[inline(always)]
    pub(crate) fn add_event_in(&self, interrupt: &HardIrq, event: Event) {
        self.collectors.push(interrupt.cpu(), event);
    }

    /// The same from any context. An NMI may have interrupted a push, so its event is dropped.
    #[inline(never)]
    pub(crate) fn add_event(&self, event: Event) {
        if !ffi::lrng_c_in_nmi() {
            masked(|cpu| self.collectors.push(cpu, event));
        }
    }

    /// Drains the ring of `cpu` into its collector, and then runs `look` on that.
    pub(super) fn with_collector<R>(
        &self,
        cpu: usize,
        look: impl FnOnce(&mut Collected) -> R,
    ) -> R {
        let ring = &self.collectors.rings[cpu];
        let mut collected = self.collectors.collected[cpu].lock();
        let mut events = ring.drain();
        if !events.is_empty() {
            let (earned, failed) = scrubbed::<SHALLOW, _>(|| collected.add_all(&mut events));
            if failed {
                self.notices.post(Notice::Failed(SourceId::Events));
                worker::kick();
            } else if earned {
                self.credit_came();
            }
        }
        drop(events);
        collected.counts.lost = ring.lost();

        let result = look(&mut collected);
        ring.set_batch(match needs_tests(&collected.collector) {
            true => TESTED_BATCH,
            false => Ring::<RING_LEN>::LONGEST_BATCH,
        });
        result
    }

    /// All collectors, for the core to visit.
    pub(super) fn collectors(&self) -> impl Collectors<ARRAY_LEN> + '_ {
        AllCollectors(self)
    }
}

struct AllCollectors<'a>(&'a Generator);

impl Collectors<ARRAY_LEN> for AllCollectors<'_> {
    fn for_each(&mut self, visit: &mut dyn FnMut(&mut Collector<ARRAY_LEN>)) {
        for cpu in 0..self.0.collectors.len() {
            (self.0).with_collector(cpu, |collected| visit(&mut collected.collector));
        }
    }
}

/// # Safety
///
/// Only the work item of `cpu` may call this.
#[no_mangle]
unsafe extern "C" fn lrng_rs_drain(cpu: c_uint) {
    // SAFETY: only a running generator queues the work item, and `Running` stops it.
    unsafe { Generator::get() }.with_collector(cpu as usize, |_| {});
}
