// SPDX-License-Identifier: GPL-2.0

//! The shared DRNGs and each CPU's own, with their accounts, and the generation word and notices
//! that reach them all without a lock.
//!
//! `xtask/kmod/tests/model/` compiles this file on the host, so it must not use the `kernel` crate.

use core::time::Duration;

use lrng_core::drng::{DrngError, CHAIN_SEED_LEN};
use lrng_core::internal::{count_operations, withdraw, Child};
use lrng_core::{Drng, Error, ReseedLimits, SeedLevel, SeedState, SourceId, Trigger};
use zeroize::Zeroizing;

use crate::os;
use crate::os::atomic::{AtomicUsize, Ordering};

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

/// How often each of [`NOTICES`] has been posted, and the generation.
///
/// The generation advances with every notice, and after every change to a shared DRNG's key or
/// limits. A shared DRNG compares it with its own whenever it is locked, and the counts only if it
/// differs. A CPU's DRNG compares it before each operation, and takes a new seed if it differs. So
/// a notice stops the very next read, though its sender takes no DRNG's lock.
#[derive(Clone, Copy, Default)]
pub(super) struct Notices<Count = AtomicUsize> {
    generation: Count,
    counts: [Count; NOTICES.len()],
}

impl Notices {
    /// The generation starts at 1, because a CPU's DRNG with no seed has generation 0.
    pub(super) fn new() -> Self {
        let notices = Self::default();
        notices.advance();
        notices
    }

    #[inline(always)]
    pub(super) fn generation(&self) -> usize {
        self.generation.load(Ordering::Acquire)
    }

    /// Has each CPU's DRNG take a new seed before its next output. Any context.
    pub(super) fn advance(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// Any context.
    pub(super) fn post(&self, notice: Notice) {
        self.post_except(notice, &mut Notices::default());
    }

    /// Posts `notice` to every DRNG except the owner of `seen`, which has acted on it already.
    pub(super) fn post_except(&self, notice: Notice, seen: &mut Notices<usize>) {
        if let Some(index) = NOTICES.iter().position(|&known| known == notice) {
            seen.counts[index] = seen.counts[index].wrapping_add(1);
            self.counts[index].fetch_add(1, Ordering::Release);
            self.advance();
        }
    }
}

/// A shared DRNG, which is a node's or the atomic one, and all else that lives under its lock.
pub(super) struct Instance<D> {
    pub(super) drng: D,
    pub(super) state: SeedState,
    /// A copy of the policy's, which is under a lock that reads do not take.
    pub(super) limits: ReseedLimits,
    pub(super) seen: Notices<usize>,
    /// Seeds that counted.
    pub(super) seeds: u64,
    /// How often it has become fully seeded.
    pub(super) rises: u32,
    /// When its reseed interval began.
    pub(super) interval_began: Duration,
    /// Whether its last timed reseed fell short, and no seed has counted since.
    pub(super) overdue: bool,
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
            interval_began: Duration::ZERO,
            overdue: false,
        }
    }

    /// Tells the account of every notice since the last call.
    pub(super) fn catch_up(&mut self, notices: &Notices) {
        let generation = notices.generation();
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

    /// How long it is until its timed reseed.
    pub(super) fn time_left(&self) -> Duration {
        (self.interval_began.saturating_add(self.limits.interval)).saturating_sub(os::now())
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
        self.interval_began = parent.interval_began;
        Ok(())
    }
}

/// A CPU's own DRNG, which a shared one seeds.
pub(super) struct Local<D> {
    pub(super) child: Child<D>,
    /// Stands in for the time in every check, so that a read needs no clock. When the interval is
    /// over, the worker reseeds the parent and advances the generation.
    seeded_at: Duration,
}

impl<D: Drng> Local<D> {
    pub(super) const fn new(drng: D) -> Self {
        Self {
            child: Child::new(drng),
            seeded_at: Duration::ZERO,
        }
    }

    /// Whether it may serve another operation without a new seed.
    #[inline(always)]
    pub(super) fn is_current(&self, notices: &Notices) -> bool {
        !self.child.is_stale(notices.generation(), self.seeded_at)
    }

    /// Counts the operations that it has served against the limits of `parent`.
    pub(super) fn charge<P>(&mut self, parent: &mut Instance<P>) {
        count_operations(&mut parent.state, self.child.take_operations());
    }

    /// Takes a seed from `parent` if that is fully seeded, and returns whether it did. It joins the
    /// generation that `parent` last caught up with, so a later change leaves it out of date.
    pub(super) fn seed_from<P: Drng>(&mut self, parent: &mut Instance<P>) -> bool {
        let Instance {
            state,
            drng,
            limits,
            seen,
            ..
        } = parent;
        self.seeded_at = os::now();
        state.level() == SeedLevel::Full
            && (self.child.seed_from(state, drng, *limits, seen.generation)).is_ok()
            && !self.child.is_used_up()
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
