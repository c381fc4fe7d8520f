// SPDX-License-Identifier: GPL-2.0

//! The work item: it seeds what lacks a full seed, makes the timed reseeds, and does what a caller
//! that cannot sleep could only ask for.
//!
//! New credit kicks it while a DRNG is hungry. Sources that give only when asked are tried on a
//! timer too, at growing intervals, so that a useless clock costs next to nothing.

use core::sync::atomic::Ordering;
use core::time::Duration;

use kernel::prelude::*;
use lrng_core::{next_to_seed, Collectors, SeedLevel, Trigger};

use super::{instance::Instance, Generator};
use crate::os::{self, ffi};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The work item runs at least this often. A longer timer of the kernel's can be many seconds late.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// When to try the sources next without a reason to expect more of them.
#[derive(Default)]
pub(super) struct Schedule {
    next_try: Duration,
    pause: Duration,
}

/// Has the work item run soon. Any context.
pub(super) fn kick() {
    ffi::lrng_c_worker_kick();
}

/// # Safety
///
/// Only the work item may call this.
#[no_mangle]
unsafe extern "C" fn lrng_rs_work() {
    // SAFETY: only a running generator kicks the work item, and `Running` stops it.
    unsafe { Generator::get() }.work();
}

impl Generator {
    fn work(&self) {
        #[cfg(CONFIG_LRNG)]
        super::staging::deliver(self);
        self.log_failures();
        self.reseed_expired_nodes();
        let next_try = self.seed_hungry_nodes();
        let all_seeded = next_try.is_none();
        self.collectors()
            .for_each(&mut |collector| collector.set_fully_seeded(all_seeded));
        if self.refresh_atomic().is_err() && os::may_log() {
            log!(pr_err, "the selected DRNG cannot seed the atomic one");
        }

        // Under the lock, so that it cannot fall between a reader's look and its sleep.
        let first = self.node(0);
        let ready_count = first.ready_count();
        self.changed.notify_all();
        drop(first);
        self.async_files.announce(ready_count);
        self.ready_chain.lock().announce(ready_count);

        let wait = self.next_deadline().min(next_try.unwrap_or(LONGEST_PAUSE));
        ffi::lrng_c_worker_kick_after(wait.as_secs() as u32 * 1000 + wait.subsec_millis() + 1);
    }

    fn reseed_expired_nodes(&self) {
        for index in 0..self.nodes.len() {
            if timer_of(&self.node(index)) == Some(Duration::ZERO) {
                // A DRNG that refuses its seed is unseeded, and is then tried as a hungry one.
                _ = self.reseed_if_due(&mut self.seeder.lock(), index);
            }
        }
    }

    /// How long it is until the next timed reseed, within the bounds of a pause.
    fn next_deadline(&self) -> Duration {
        let nodes = (0..self.nodes.len()).map(|index| timer_of(&self.node(index)));
        let atomic = timer_of(&self.atomic.lock());
        let soonest = Iterator::chain(nodes, [atomic]).flatten().min();
        soonest.map_or(LONGEST_PAUSE, |left| left.clamp(FIRST_PAUSE, LONGEST_PAUSE))
    }

    fn log_failures(&self) {
        for cpu in 0..self.collectors.len() {
            let failure = self.with_collector(cpu, |collected| collected.unlogged.take());
            if let Some(failure) = failure.filter(|failure| failure.permanent || os::may_log()) {
                log!(pr_warn, "interrupts on CPU {cpu}: {failure}");
            }
        }
    }

    /// Seeds one node after the other as far as the credit goes. Returns how long to wait for the
    /// next try, or `None` if all are fully seeded.
    fn seed_hungry_nodes(&self) -> Option<Duration> {
        let mut schedule = self.schedule.lock();
        loop {
            let levels = (0..self.nodes.len()).map(|index| self.node(index).state.level());
            let Some(index) = next_to_seed(levels) else {
                *schedule = Schedule::default();
                // A node that falls from here on sets it again when it is next locked.
                self.hungry.store(false, Ordering::Relaxed);
                return None;
            };
            let timer_is_up = os::now() >= schedule.next_try;
            if !timer_is_up && !self.can_raise(index) {
                break;
            }

            let attempt = self.attempt(&mut self.seeder.lock(), index, Trigger::Requested);
            match attempt.map(|attempt| (attempt.counted, attempt.unfinished)) {
                Ok((true, _)) => continue,
                // By way of the queue, which lets others run and the module unload.
                Ok((false, true)) => schedule.next_try = Duration::ZERO,
                _ if timer_is_up => {
                    schedule.pause = (schedule.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                    schedule.next_try = os::now() + schedule.pause;
                }
                _ => {}
            }
            break;
        }
        Some(schedule.next_try.saturating_sub(os::now()))
    }

    pub(super) fn can_raise(&self, index: usize) -> bool {
        let node = self.node(index);
        let pools = self.pools.lock();
        pools.can_raise(&node.state, &mut self.collectors())
    }

    fn refresh_atomic(&self) -> Result {
        if !self.atomic_is_due(&mut self.node(0)) {
            return Ok(());
        }
        let mut seeder = self.seeder.lock();
        let mut first = self.reseed_if_due(&mut seeder, 0)?;
        self.seed_atomic(&mut first)
    }
}

/// The time until a DRNG's timed reseed, if that is the worker's to make. Below a full seed it is
/// tried anyway, and with an interval of 0 each read makes the attempt.
fn timer_of<D>(drng: &Instance<D>) -> Option<Duration> {
    let timed = drng.state.level() == SeedLevel::Full && !drng.limits.interval.is_zero();
    timed.then(|| drng.time_left())
}
