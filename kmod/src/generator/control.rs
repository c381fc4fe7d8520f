// SPDX-License-Identifier: GPL-2.0

//! What root can change while the generator runs, and what anyone can see of it.

use core::fmt;
use core::sync::atomic::Ordering;
use core::time::Duration;

use kernel::{bindings::notifier_block, prelude::*};
use lrng_core::drng::DrngKind;
use lrng_core::health::Health;
use lrng_core::{self_test, Collectors, Drng, EntropyBits, HashKind, Policy, SeedLevel, SourceId};
use zeroize::Zeroizing;

use super::collectors::{Collected, Counts};
use super::engine::{self, Engine};
use super::{aes, key_erasure, refuse, worker, DrngChoice, Generator, Node};
use crate::os;
use crate::os::memory::{scrubbed, DEEP};

/// Tests every hash, the collector, the health tests, ChaCha20 for the atomic DRNG and for the
/// CPUs' own, and the AES instructions.
pub(super) fn test_pipeline() -> Result {
    for &hash in HashKind::ALL {
        self_test::pipeline(hash).map_err(refuse)?;
    }
    key_erasure::self_test()?;
    aes::self_test()?;
    engine::tested(DrngKind::ChaCha20, os::node()).map(drop)
}

impl Generator {
    /// Gives every node a DRNG of another kind, seeded from its old one. If any cannot be made,
    /// nothing changes.
    pub(crate) fn switch_drng(&self, choice: DrngChoice<'_>) -> Result {
        let policy = self.policy();
        let mut engines = KVec::new();
        for index in 0..self.nodes.len() {
            engines.push(Engine::new(choice, &policy, index)?, GFP_KERNEL)?;
        }
        // If an old DRNG has failed, its replacement starts unseeded. This data goes into the
        // replacement's first seed.
        let mut data = Zeroizing::new([0; 32]);
        self.fill_atomic(&mut *data);
        self.add_device_data(&*data);

        let mut result = Ok(());
        for (index, engine) in engines.iter_mut().enumerate() {
            let Node { state, drng, .. } = &mut *self.node(index);
            let swap = |old: &mut Engine| {
                core::mem::swap(old, engine);
                Ok(())
            };
            result = result.and(scrubbed::<DEEP, _>(|| state.switch(drng, swap)));
        }
        self.notices.advance();
        // A DRNG that was broken had no seed to hand on.
        worker::kick();
        result.map_err(refuse)
    }

    /// Moves every pool to another hash.
    pub(crate) fn switch_hash(&self, hash: HashKind) -> Result {
        self.change_policy(|policy| policy.hash = hash)
    }

    /// Sets the longest time between two seeding attempts of a DRNG.
    pub(crate) fn set_reseed_interval(&self, interval: Duration) -> Result {
        self.change_policy(|policy| policy.limits.interval = interval)
    }

    fn change_policy(&self, change: impl FnOnce(&mut Policy)) -> Result {
        let _no_attempts = self.seeder.lock();
        let mut policy = self.policy();
        change(&mut policy);
        scrubbed::<DEEP, _>(|| self.pools.lock().set_policy(policy, &mut self.collectors()))
            .map_err(refuse)?;
        for index in 0..self.nodes.len() {
            self.node(index).limits = policy.limits;
        }
        self.atomic.lock().limits = policy.limits;
        self.notices.advance();
        if !policy.limits.interval.is_zero() {
            // The worker sets its timer by the interval.
            worker::kick();
        }
        Ok(())
    }

    /// Runs every self-test again. After a failure the nodes give no output until they pass.
    pub(crate) fn self_test(&self) -> Result {
        let test_drng = |&kind| engine::tested(kind, os::node()).map(drop);
        let result = test_pipeline().and_then(|()| DrngKind::ALL.iter().try_for_each(test_drng));
        if result != Err(ENOMEM) {
            self.self_test_failed
                .store(result.is_err(), Ordering::Relaxed);
        }
        result
    }

    pub(crate) fn self_test_passed(&self) -> bool {
        !self.self_test_failed.load(Ordering::Relaxed)
    }

    /// Begins new start-up tests for every source, after a permanent failure too.
    pub(crate) fn reset_health(&self) {
        let policy = self.policy();
        let mut seeder = self.seeder.lock();
        seeder.sources.reset(&policy);
        for source in [SourceId::Os, SourceId::Cpu] {
            self.pools.lock().reset_source(source);
        }
        drop(seeder);
        self.collectors()
            .for_each(&mut |collector| collector.reset(policy.event_rate));
        *self.schedule.lock() = Default::default();
        worker::kick();
    }

    /// Has `block` called whenever the generator becomes fully seeded.
    ///
    /// # Safety
    ///
    /// `block` must stay live until it is removed.
    pub(crate) unsafe fn add_ready_callback(&self, block: *mut notifier_block) -> Result {
        let mut chain = self.ready_chain.lock();
        // The worker may not have got round to it yet.
        let ready_count = self.node(0).ready_count();
        chain.announce(ready_count);
        // SAFETY: by this function's contract.
        unsafe { chain.add(block) }
    }

    pub(crate) fn remove_ready_callback(&self, block: *mut notifier_block) -> Result {
        self.ready_chain.lock().remove(block)
    }

    pub(crate) fn policy(&self) -> Policy {
        *self.pools.lock().policy()
    }

    /// The selected DRNG's name.
    pub(crate) fn drng_name(&self) -> impl fmt::Display + '_ {
        struct Name<'a>(&'a Generator);
        impl fmt::Display for Name<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.0.node(0).drng.name())
            }
        }
        Name(self)
    }

    /// The credit that could go into a full seed now.
    pub(crate) fn available(&self) -> EntropyBits {
        self.pools.lock().available(&mut self.collectors())
    }

    /// The most credit that the auxiliary pool and the collectors hold together.
    pub(crate) fn capacity(&self) -> EntropyBits {
        let pools = self.collectors.len() as u32 + 1;
        EntropyBits::new(self.pools.lock().pool_capacity().get() * pools)
    }

    pub(crate) fn aux_credit(&self) -> EntropyBits {
        self.pools.lock().aux_credit()
    }

    /// Each node's level, and how many of its seeds have counted.
    pub(crate) fn node_reports(&self) -> impl Iterator<Item = (SeedLevel, u64)> + '_ {
        let nodes = (0..self.nodes.len()).map(|index| self.node(index));
        nodes.map(|node| (node.state.level(), node.seeds))
    }

    pub(crate) fn cpu_reports(&self) -> impl Iterator<Item = (Health, EntropyBits, Counts)> + '_ {
        (0..self.collectors.len()).map(|cpu| {
            self.with_collector(
                cpu,
                |Collected {
                     collector, counts, ..
                 }| { (collector.health(), collector.credit(), *counts) },
            )
        })
    }
}
