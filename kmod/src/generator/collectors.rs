// SPDX-License-Identifier: GPL-2.0

//! A collector for each possible CPU.
//!
//! A CPU that goes offline keeps its collector, and seeds go on reading it. So hotplug needs no
//! callback, and no credit is lost or counted twice.

use kernel::prelude::*;
use lrng_core::health::{Failure, Noise, Verdict};
use lrng_core::{ClockSpec, Collector, Collectors, Policy};

use crate::noise::Event;
use crate::os::irq_lock::{new_irq_lock, IrqLock};
use crate::os::memory::{on_node, WipedBox};
use crate::os::{self, ffi};

/// Bytes that wait in a collector before they are hashed (paper 2.2).
pub(super) const ARRAY_LEN: usize = 64;

/// How many events of each kind a CPU has had.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) tested: u64,
    pub(crate) untested: u64,
    pub(crate) input: u64,
    pub(crate) failures: u64,
}

/// Aligned so that no two CPUs share a cache line.
#[repr(align(64))]
pub(super) struct PerCpu {
    pub(super) collector: Collector<ARRAY_LEN>,
    pub(super) counts: Counts,
    /// The latest failure, until the worker logs it.
    pub(super) unlogged: Option<Failure>,
}

pub(super) struct CpuCollectors(KVec<Pin<WipedBox<IrqLock<PerCpu>>>>);

impl CpuCollectors {
    #[inline(never)]
    pub(super) fn new(policy: &Policy) -> Result<Self> {
        let mut cpus = KVec::new();
        for cpu in 0..kernel::cpu::nr_cpu_ids() {
            let noise = Noise::Stamps(ClockSpec::UP_64);
            let per_cpu = PerCpu {
                collector: Collector::new(noise, policy.event_rate, policy.hash),
                counts: Counts::default(),
                unlogged: None,
            };
            let room = on_node(ffi::lrng_c_node_of_cpu(cpu) as usize)?;
            let locked = room.write_pin_init(new_irq_lock!(per_cpu, c"lrng_collector"))?;
            cpus.push(locked, GFP_KERNEL)?;
        }
        Ok(Self(cpus))
    }

    /// Adds `event` to this CPU's collector. It never waits: while a seed is reading that
    /// collector from another CPU, the event is dropped.
    #[inline]
    pub(super) fn add(&self, event: Event) -> Verdict {
        let Some(mut guard) = self.0.get(os::cpu()).and_then(|cpu| cpu.try_lock()) else {
            return Verdict::Pending;
        };
        let cpu = &mut *guard;
        match event {
            Event::Tested(stamp) => {
                cpu.counts.tested += 1;
                let verdict = cpu.collector.add(stamp);
                if let Verdict::Failed(failure) = verdict {
                    cpu.counts.failures += 1;
                    cpu.unlogged = Some(failure);
                }
                return verdict;
            }
            Event::Untested(stamp) => {
                cpu.counts.untested += 1;
                cpu.collector.add_uncredited(stamp);
            }
            Event::Input(value) => {
                cpu.counts.input += 1;
                cpu.collector.add_word(value);
            }
        }
        Verdict::Pending
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// What `look` finds in each CPU's collector. It runs with interrupts masked.
    pub(super) fn map<'a, R>(
        &'a self,
        mut look: impl FnMut(&mut PerCpu) -> R + 'a,
    ) -> impl Iterator<Item = R> + 'a {
        self.0.iter().map(move |cpu| look(&mut cpu.lock()))
    }
}

impl Collectors<ARRAY_LEN> for &CpuCollectors {
    fn for_each(&mut self, visit: &mut dyn FnMut(&mut Collector<ARRAY_LEN>)) {
        for cpu in &self.0 {
            visit(&mut cpu.lock().collector);
        }
    }
}
