//! The root generator: the core's parts, with locks, sources and the means to notice a copy.
//!
//! A [`Root`] is what survives a fork: the configuration, later switches and permanent failures.
//! Its [`Secrets`] are built on first use in each process. Sources run outside their lock.
//!
//! Whatever is produced outside the lock counts only if the root's [`Mark`] is the same afterwards
//! as before. Otherwise the state was copied meanwhile, and the work is done again.

mod attempt;
mod control;
mod depth;
mod draw;
mod drng;
mod events;
mod freshen;
mod report;
mod secrets;
mod sources;

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};

use lrng_core::drng::AesBackend;
use lrng_core::internal::{self, SourceSet};
use lrng_core::{Jitter, Trigger};
use lrng_simd::Aes256;

use self::depth::Depth;
pub(crate) use self::draw::STRETCH;
use self::drng::CustomDrng;
pub(crate) use self::freshen::Freshness;
pub(crate) use self::secrets::Secrets;
use self::sources::{Failed, Seeder};
use crate::source::JitterClock;
use crate::sys::counter::{Counter, Word};
use crate::sys::{self, Locked, Stack};
use crate::{AesKernel, Config, DrngKind, Error, HashKind, Policy, SnapshotCounter, process};

pub(crate) struct Root {
    config: Config,
    /// What was switched to while running: a position in `ALL` plus one, or 0.
    switched_drng: AtomicU8,
    switched_hash: AtomicU8,
    /// In the same form, the AES kernel that took the place of one that failed its self-test.
    fallback_kernel: AtomicU8,
    self_tested: AtomicBool,
    failed: Failed,
    /// Whether the user's callback has anything to be told.
    has_events: AtomicBool,
    /// Operations of threads that the root's limits have yet to be charged with.
    uncharged: AtomicU32,
    counter_sought: AtomicBool,
    counter: Counter,
    /// Whether requests do without a CPU word. It is decided once the counter has been sought.
    leaves_word_out: AtomicBool,
    /// Goes up whenever the state is built, or is known to have been copied.
    copies: AtomicUsize,
    fills_without_os: AtomicUsize,
    secrets: Locked<Secrets>,
    /// The turn to seed. It is taken before the other two locks.
    seeder: Locked<Seeder>,
    jitter_memory: Locked<[u8; Jitter::MEMORY_LEN], 0>,
}

/// Changes when the state is copied. After a fork it does so once the lock is next taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark {
    copies: usize,
    /// The snapshot counter's value.
    pub(crate) restores: usize,
}

impl Mark {
    /// Belongs to no state that has been built.
    pub(crate) const NONE: Self = Self {
        copies: 0,
        restores: 0,
    };
}

/// Two words and their values. A fork wipes the first, and the second has changed by the time that
/// a child has built the first again. The snapshot counter is not among them.
pub(crate) struct Witness<'a>([(Word<'a>, usize); 2]);

impl Witness<'_> {
    #[inline(always)]
    pub(crate) fn holds(&self) -> bool {
        let [(built, token), (copies, count)] = self.0;
        built.read() == token && copies.read() == count
    }
}

impl Root {
    /// A root that has mapped nothing and has no key.
    pub(crate) const fn new(config: Config) -> Self {
        Self {
            config,
            switched_drng: AtomicU8::new(0),
            switched_hash: AtomicU8::new(0),
            fallback_kernel: AtomicU8::new(0),
            self_tested: AtomicBool::new(false),
            failed: Failed::new(SourceSet::EMPTY),
            has_events: AtomicBool::new(false),
            uncharged: AtomicU32::new(0),
            counter_sought: AtomicBool::new(false),
            counter: Counter::none(),
            leaves_word_out: AtomicBool::new(false),
            copies: AtomicUsize::new(0),
            fills_without_os: AtomicUsize::new(0),
            secrets: Locked::new(),
            seeder: Locked::new(),
            jitter_memory: Locked::new(),
        }
    }

    #[inline]
    pub(crate) fn mark(&self) -> Mark {
        Mark {
            copies: self.copies.load(SeqCst),
            restores: self.counter.read(),
        }
    }

    /// The mark, which in a forked child differs from the parent's even before the lock is taken.
    #[inline]
    pub(crate) fn mark_in_this_process(&self) -> Mark {
        match self.secrets.is_built() {
            true => self.mark(),
            false => Mark::NONE,
        }
    }

    /// A quick test of whether the process is still the one that had `mark`.
    #[inline]
    pub(crate) fn witness(&self, mark: Mark) -> Option<Witness<'_>> {
        let (built, token) = self.secrets.fork_witness()?;
        Some(Witness([
            (built, token),
            (Word::new(&self.copies), mark.copies),
        ]))
    }

    pub(crate) fn counter_word(&self) -> Option<Word<'_>> {
        self.counter.word()
    }

    /// Takes no lock, so it is safe anywhere.
    pub(crate) fn notify_copied(&self) {
        self.count_copy();
        sys::advice_may_be_lost();
        self.secrets.renew_advice();
        self.seeder.renew_advice();
        self.jitter_memory.renew_advice();
    }

    pub(crate) fn count_copy(&self) {
        self.copies.fetch_add(1, SeqCst);
    }

    /// Counts a thread's operations against the limits. Takes no lock, so it is safe anywhere.
    pub(crate) fn charge(&self, operations: u32) {
        let add = |before: u32| Some(before.saturating_add(operations));
        _ = self.uncharged.fetch_update(Relaxed, Relaxed, add);
    }

    /// Runs `work` on this process's secrets and on their stack, once they have been told what
    /// happened without them. If the user's code forks in it, the child runs it again.
    fn lock<R>(&self, mut work: impl FnMut(&mut Secrets) -> Result<R, Error>) -> Result<R, Error> {
        loop {
            if let Some(result) = self.try_lock(&mut work).transpose() {
                self.announce();
                return result;
            }
        }
    }

    #[inline(never)]
    fn try_lock<R>(
        &self,
        work: &mut impl FnMut(&mut Secrets) -> Result<R, Error>,
    ) -> Result<Option<R>, Error> {
        // Declared first, so that one which is not needed is freed after the lock is released.
        let mut custom = self.new_custom_drng()?;
        let Some(mut inside) = Depth::Lock.lock_or_wait(&self.secrets)? else {
            return Ok(None);
        };
        if !inside.held.is_built() {
            if custom.is_none() && self.builtin_drng().is_none() {
                return Ok(None);
            }
            self.prepare_process()?;
        }
        let build = || Secrets::new(self, &mut custom);
        let result = inside.held.run(Stack::Root, build, |secrets| {
            let was_full = secrets.is_full();
            self.catch_up(secrets);
            let result = work(secrets);
            // The threads' DRNGs have the level that the root has just lost.
            if was_full && !secrets.is_full() {
                process::advance_generation();
            }
            if self.config.on_event.is_some() {
                let waiting = secrets.ledger.news.has_any(secrets.state.level());
                self.has_events.store(waiting, Relaxed);
            }
            result
        });
        result.transpose()
    }

    /// The user's DRNG, if this process has yet to build its secrets. It is made with no lock held,
    /// since that allocates, and an allocator may itself be waiting to draw.
    fn new_custom_drng(&self) -> Result<Option<CustomDrng>, Error> {
        match &self.config.custom_drng {
            Some(build) if self.builtin_drng().is_none() && !self.secrets.is_built() => {
                let _depth = Depth::Lock.enter()?;
                Ok(Some(build()))
            }
            _ => Ok(None),
        }
    }

    fn catch_up(&self, secrets: &mut Secrets) {
        if self.counter.read() != secrets.mark.restores {
            self.count_copy();
        }
        let mark = self.mark();
        if mark != secrets.mark {
            secrets.mark = mark;
            secrets.state.demand(Trigger::Copied);
        }
        internal::count_operations(&mut secrets.state, self.uncharged.swap(0, Relaxed));
    }

    /// What a new process does before it builds its secrets.
    #[inline(never)]
    fn prepare_process(&self) -> Result<(), Error> {
        let config = &self.config;
        if config.sources.len() > Config::MAX_SOURCES {
            return Err(Error::TooManySources);
        }
        if !self.counter_sought.load(Relaxed) {
            self.seek_counter();
        }
        if config.requires_counter && self.counter.layout().is_none() {
            return Err(Error::NoSnapshotCounter);
        }
        let added = config.sources.iter().map(|(source, _)| source);
        added
            .chain(&config.os)
            .for_each(|source| source.check_inherited());
        config.cpu.iter().for_each(|cpu| cpu.check_inherited());
        self.count_copy();
        Ok(())
    }

    fn seek_counter(&self) {
        match &self.config.counter {
            _ if !self.config.seeks_counter => {}
            Some((layout, path)) => self.counter.open(*layout, path),
            None => (SnapshotCounter::DEVICES.iter())
                .for_each(|&(layout, path)| self.counter.open(layout, path)),
        }
        (self.leaves_word_out).store(self.word_left_out().is_some(), Relaxed);
        self.counter_sought.store(true, Relaxed);
    }

    fn policy(&self) -> Policy {
        let mut policy = self.config.policy;
        policy.hash = switched(&self.switched_hash, HashKind::ALL).unwrap_or(policy.hash);
        policy
    }

    fn clock(&self) -> JitterClock<'_> {
        JitterClock(self.config.clock.as_deref())
    }

    /// The built-in DRNG that is in force, or `None` for the user's own.
    pub(crate) fn builtin_drng(&self) -> Option<DrngKind> {
        let configured = || {
            self.config
                .custom_drng
                .is_none()
                .then(|| self.configured_drng())
        };
        switched(&self.switched_drng, DrngKind::ALL).or_else(configured)
    }

    fn configured_drng(&self) -> DrngKind {
        let auto = || (self.config.policy).auto_drng(lrng_simd::has_aes_instructions());
        self.config.drng.unwrap_or_else(auto)
    }

    fn fallback_kernel(&self) -> Option<AesKernel> {
        switched(&self.fallback_kernel, AesKernel::ALL)
    }

    /// A keyless AES backend.
    pub(crate) fn aes(&self) -> Result<Aes256, Error> {
        match self.config.aes_kernel.or(self.fallback_kernel()) {
            Some(kernel) => Aes256::new(kernel).ok_or(Error::AesKernel(kernel)),
            None => Ok(Aes256::UNKEYED),
        }
    }
}

fn switched<T: Copy>(choice: &AtomicU8, all: &[T]) -> Option<T> {
    let position = usize::from(choice.load(Relaxed)).checked_sub(1)?;
    all.get(position).copied()
}

fn record_switch<T: PartialEq>(choice: &AtomicU8, all: &[T], value: &T) {
    let position = all.iter().position(|known| known == value);
    choice.store(position.map_or(0, |position| position as u8 + 1), Relaxed);
}
