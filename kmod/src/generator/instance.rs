// SPDX-License-Identifier: GPL-2.0

//! A DRNG with its account, and the notices that reach all DRNGs without a lock.
//!
//! `xtask/kmod/tests/model/` compiles this file on the host, so it must not use the `kernel` crate.

use lrng_core::drng::{DrngError, CHAIN_SEED_LEN};
use lrng_core::internal::withdraw;
use lrng_core::{Drng, Error, ReseedLimits, SeedLevel, SeedState, SourceId, Trigger};
use zeroize::Zeroizing;

use crate::os;
use crate::os::atomic::{AtomicU32, Ordering};

/// News for every DRNG.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notice {
    Reseed(Trigger),
    Failed(SourceId),
}

const NOTICES: [Notice; 7] = [
    Notice::Reseed(Trigger::Written),
    Notice::Reseed(Trigger::Requested),
    Notice::Reseed(Trigger::Copied),
    Notice::Failed(SourceId::Events),
    Notice::Failed(SourceId::Jitter),
    Notice::Failed(SourceId::Cpu),
    Notice::Failed(SourceId::Os),
];

/// How often each of [`NOTICES`] has been posted, and a generation that advances with any of them.
///
/// A DRNG compares the generation with its own whenever it is locked, and the counts only if that
/// differs. So a health failure in an interrupt stops the very next read, though the interrupt can
/// take no DRNG's lock.
#[derive(Clone, Copy, Default)]
pub(super) struct Notices<Count = AtomicU32> {
    generation: Count,
    counts: [Count; NOTICES.len()],
}

impl Notices {
    /// Any context.
    pub(super) fn post(&self, notice: Notice) {
        self.post_except(notice, &mut Notices::default());
    }

    /// Posts `notice` to every DRNG except the owner of `seen`, which has acted on it already.
    pub(super) fn post_except(&self, notice: Notice, seen: &mut Notices<u32>) {
        if let Some(index) = NOTICES.iter().position(|&known| known == notice) {
            seen.counts[index] = seen.counts[index].wrapping_add(1);
            self.counts[index].fetch_add(1, Ordering::Release);
            self.generation.fetch_add(1, Ordering::Release);
        }
    }
}

/// What lives under one DRNG's lock.
pub(super) struct Instance<D> {
    pub(super) drng: D,
    pub(super) state: SeedState,
    /// A copy of the policy's, which is under a lock that reads do not take.
    pub(super) limits: ReseedLimits,
    pub(super) seen: Notices<u32>,
    /// Seeds that counted.
    pub(super) seeds: u64,
    /// How often it has become fully seeded.
    pub(super) rises: u32,
}

impl<D> Instance<D> {
    pub(super) fn new(drng: D, state: SeedState, limits: ReseedLimits) -> Self {
        Self {
            drng,
            state,
            limits,
            seen: Notices::default(),
            seeds: 0,
            rises: 0,
        }
    }

    /// Tells the account of every notice since the last call.
    pub(super) fn catch_up(&mut self, notices: &Notices) {
        let generation = notices.generation.load(Ordering::Acquire);
        if generation != self.seen.generation {
            self.seen.generation = generation;
            self.apply(notices);
        }
    }

    #[cold]
    fn apply(&mut self, notices: &Notices) {
        for (index, seen) in self.seen.counts.iter_mut().enumerate() {
            let posted = notices.counts[index].load(Ordering::Acquire);
            if core::mem::replace(seen, posted) != posted {
                match NOTICES[index] {
                    Notice::Reseed(trigger) => self.state.demand(trigger),
                    Notice::Failed(source) => _ = withdraw(&mut self.state, source),
                }
            }
        }
    }

    /// Counts the times that this DRNG has become fully seeded. 0 while it is not. A listener can
    /// thus tell that the level fell and recovered between two of its looks.
    pub(super) fn ready_count(&self) -> u32 {
        match self.state.level() {
            SeedLevel::Full => self.rises,
            _ => 0,
        }
    }

    /// Why it should be reseeded before its next output, if it should.
    pub(super) fn due(&self) -> Option<Trigger> {
        self.state.due(&self.limits, os::now())
    }
}

impl<D: Drng> Instance<D> {
    /// Mixes `seed` into the key, and takes over its account. The key is not replaced, so it keeps
    /// whatever was stirred in since the seed was drawn, such as the ID of a forked VM.
    pub(super) fn take_seed<P>(
        &mut self,
        seed: &mut DrawnSeed,
        parent: &mut Instance<P>,
    ) -> Result<(), Error> {
        self.drng.seed(&*seed.bytes.0)?;
        core::mem::swap(&mut self.state, &mut seed.state);
        parent.state.charge(&mut seed.state);
        // The new account reflects the notices that the parent has seen. The next `catch_up`
        // applies any later ones.
        (self.seen, self.limits) = (parent.seen, parent.limits);
        Ok(())
    }
}

/// A seed on its way from a DRNG that may sleep to one under a spinlock, with its level.
pub(super) struct DrawnSeed {
    bytes: SeedBytes,
    state: SeedState,
}

impl DrawnSeed {
    pub(super) fn new() -> Self {
        Self {
            bytes: SeedBytes(Zeroizing::new([0; CHAIN_SEED_LEN])),
            state: SeedState::new(),
        }
    }

    pub(super) fn draw<P: Drng>(&mut self, parent: &mut Instance<P>) -> Result<(), Error> {
        (self.state).seed_from(&mut self.bytes, &mut parent.state, &mut parent.drng)
    }
}

/// Keeps the seed that the core hands to a DRNG.
struct SeedBytes(Zeroizing<[u8; CHAIN_SEED_LEN]>);

impl Drng for SeedBytes {
    fn name(&self) -> &str {
        "seed"
    }

    fn seed(&mut self, seed: &[u8]) -> Result<(), DrngError> {
        *self.0 = seed.try_into().map_err(|_| DrngError::Length)?;
        Ok(())
    }

    fn generate(&mut self, _: &mut [u8], _: &[u8]) -> Result<(), DrngError> {
        Err(DrngError::Failed)
    }
}
