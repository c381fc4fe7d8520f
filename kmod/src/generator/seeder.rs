// SPDX-License-Identifier: GPL-2.0

//! One seeding attempt: the core's three steps, each under the locks that it needs.

use core::time::Duration;

use kernel::{prelude::*, sync::MutexGuard};
use lrng_core::health::Health;
use lrng_core::internal::{finish, gather, Report};
use lrng_core::{next_to_seed, Collectors, Policy, Seed, SeedLevel, SeedOutcome, Trigger};
use zeroize::Zeroizing;

use super::instance::Notice;
use super::{worker, Generator, Node};
use crate::noise::sources::OnDemand;
use crate::os;
use crate::os::memory::{on_node, scrubbed, WipedBox, ATTEMPT};

/// What only one attempt at a time may use.
pub(super) struct Seeder {
    pub(super) sources: OnDemand,
    /// How long after loading the first full seed came.
    pub(super) first_full_seed: Option<Duration>,
}

impl Seeder {
    #[inline(never)]
    pub(super) fn boxed(policy: &Policy) -> Result<WipedBox<Self>> {
        Ok(on_node(os::node())?.write(Self {
            sources: OnDemand::new(policy)?,
            first_full_seed: None,
        }))
    }
}

/// What an attempt came to.
pub(super) struct Attempt<'a> {
    /// Still locked, so that nothing comes between the seed and the caller's read.
    pub(super) node: MutexGuard<'a, Node>,
    pub(super) counted: bool,
    /// Whether the jitter source was doing well when its time ran out.
    pub(super) unfinished: bool,
}

impl Generator {
    /// Makes one attempt to seed node `index`. The sources are asked with no node locked.
    pub(super) fn attempt(
        &self,
        seeder: &mut Seeder,
        index: usize,
        trigger: Trigger,
    ) -> Result<Attempt<'_>> {
        let (mut node, before, report) =
            scrubbed::<ATTEMPT, _>(|| self.gather_and_finish(seeder, index, trigger))?;

        // The core applied these to this node before the seed, whose level must outlast them.
        for notice in report.failed.iter().map(Notice::Failed) {
            self.notices.post_except(notice, &mut node.seen);
        }
        let outcome = &report.outcome;
        if seeder.sources.log_new_failures(&report) || outcome.level != before {
            worker::kick();
        }
        self.notices.advance();
        node.seeds += u64::from(outcome.counted);
        if outcome.trigger != Trigger::Written {
            node.overdue |= node.time_left().is_zero();
            node.interval_began = os::now();
        }
        node.overdue &= !outcome.counted && outcome.level == SeedLevel::Full;
        if outcome.level > before {
            let full = outcome.level == SeedLevel::Full;
            node.rises = node.rises.wrapping_add(full.into());
            self.log_level(seeder, index, outcome);
            if index == 0 {
                // Before the lock is released, so that whoever waits finds both seeded.
                self.seed_atomic(&mut node)?;
                self.changed.notify_all();
            }
        } else if outcome.counted {
            // The pools have room again, which a writer may be polling for.
            self.changed.notify_all();
        } else if index == 0 && seeder.first_full_seed.is_none() {
            // The atomic DRNG's callers do not wait, so they get even a seed that earned nothing.
            // If this fails, that DRNG keeps the key that it has.
            _ = self.seed_atomic(&mut node);
        }
        Ok(Attempt {
            node,
            counted: outcome.counted,
            unfinished: report.jitter.timed_out && report.jitter.failures == 0,
        })
    }

    /// Returns the locked node, the level that it had before the seed, and the core's report.
    fn gather_and_finish(
        &self,
        seeder: &mut Seeder,
        index: usize,
        trigger: Trigger,
    ) -> Result<(MutexGuard<'_, Node>, SeedLevel, Report)> {
        let node = self.node(index);
        let mut seed = Seed::new(self.pools.lock().request(&node.state, trigger));
        drop(node);
        gather(&mut seed, &mut seeder.sources);
        // A health failure among the events that wait must reach the node before this seed does.
        self.collectors().for_each(&mut |_| {});

        let mut node = self.node(index);
        let Node { state, drng, .. } = &mut *node;
        let (before, mut pools) = (state.level(), self.pools.lock());
        let mut digest = Zeroizing::new([0; 64]);
        pools.add_data(self.device_data.lock().finish(&mut digest));
        let collectors = &mut self.collectors();
        let report = finish(&mut pools, &mut seed, collectors, state, drng, os::now());
        Ok((node, before, report.map_err(|_| EIO)?))
    }

    fn log_level(&self, seeder: &mut Seeder, index: usize, outcome: &SeedOutcome) {
        let age = os::now().saturating_sub(self.loaded_at);
        // A level can be lost and regained without end, as by a device with a steady beat.
        if seeder.first_full_seed.is_none() || os::may_log() {
            log!(
                pr_info,
                "node {index}: seed level {} with {} ({} from interrupts), {} ms after loading",
                outcome.level,
                outcome.credit,
                outcome.event_credit.get(),
                age.as_secs() * 1000 + u64::from(age.subsec_millis()),
            );
        }
        if outcome.level == SeedLevel::Full {
            seeder.first_full_seed.get_or_insert(age);
        }
    }

    /// Locks node `index`, after an attempt to reseed it if one is due.
    pub(super) fn node_after_due_reseed(&self, index: usize) -> Result<MutexGuard<'_, Node>> {
        let node = self.node(index);
        if node.due().is_none() {
            return Ok(node);
        }
        drop(node);
        self.reseed_if_due(&mut self.seeder.lock(), index)
    }

    #[cold]
    pub(super) fn reseed_if_due(
        &self,
        seeder: &mut Seeder,
        index: usize,
    ) -> Result<MutexGuard<'_, Node>> {
        // Whoever had the turn before may have done it.
        let node = self.node(index);
        let Some(trigger) = node.due() else {
            return Ok(node);
        };
        let full = node.state.level() == SeedLevel::Full;
        drop(node);
        // New credit makes every node due. A node that lacks a full seed has the first claim to it,
        // even if a reader of another node gets here before the worker does.
        if full && trigger == Trigger::Requested {
            let levels = (0..self.nodes.len()).map(|index| self.node(index).state.level());
            if let Some(hungry) = next_to_seed(levels).filter(|&hungry| self.can_raise(hungry)) {
                _ = self.attempt(seeder, hungry, Trigger::Requested);
            }
        }
        Ok(self.attempt(seeder, index, trigger)?.node)
    }

    /// Makes an attempt for the first node, and seeds the atomic DRNG from it.
    pub(super) fn reseed_with_atomic(&self, trigger: Trigger) -> Result {
        let mut seeder = self.seeder.lock();
        let mut first = self.attempt(&mut seeder, 0, trigger)?.node;
        self.seed_atomic(&mut first)
    }

    /// The health of the jitter source and of the CPU's generator.
    pub(crate) fn source_health(&self) -> (Health, Option<Health>) {
        self.seeder.lock().sources.health()
    }

    /// How long after loading the first full seed came.
    pub(crate) fn first_full_seed(&self) -> Option<Duration> {
        self.seeder.lock().first_full_seed
    }
}
