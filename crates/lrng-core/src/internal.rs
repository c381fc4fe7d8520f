//! **Internal to the LRNG's own hosts. Anything here may change in any release.**
//!
//! Every host seeds by one procedure, and adds only its locks and its waiting:
//!
//! 1. Under the host's lock, [`Seeding::request`] fixes the terms of the attempt.
//! 2. Outside the lock, [`gather`] asks the host's [`Sources`]. The seed records their failures.
//! 3. Under the lock again, [`finish`] acts on those failures, adds the pools, seeds the DRNG and
//!    returns a [`Report`].
//!
//! The public [`Seed::draw`] and [`Seeding::seed`] are thin layers over the same steps.

use core::fmt;
use core::time::Duration;

pub use crate::seeding::{Child, Part, Parts, Report, Source, Sources, gather};
pub use crate::source::{Escrow, Release, RequestWords, SourceSet};
use crate::{Collector, Collectors, Drng, Error, Seed, SeedState, Seeding, Shortfall, SourceId};

/// Ends an attempt, as [`Seeding::seed`] does, and returns all that is known of it.
///
/// # Errors
///
/// Fails only if the DRNG does, which is then unseeded.
pub fn finish<const N: usize>(
    seeding: &mut Seeding,
    seed: &mut Seed,
    collectors: &mut dyn Collectors<N>,
    state: &mut SeedState,
    drng: &mut dyn Drng,
    now: Duration,
) -> Result<Report, Error> {
    seeding.finish(seed, collectors, state, drng, now)
}

/// Answers a health failure of the collectors, or of a source that feeds the auxiliary pool, as
/// the policy says. The auxiliary pool loses its credit if that is the source. Returns whether
/// the level fell.
pub fn raw_noise_failed(seeding: &mut Seeding, state: &mut SeedState, source: SourceId) -> bool {
    seeding.raw_noise_failed(state, source)
}

/// Takes away a level that rests on `source`, and returns whether there was one. This is for the
/// DRNGs other than the one whose attempt [saw the failure](Report::failed).
pub fn withdraw(state: &mut SeedState, source: SourceId) -> bool {
    state.withdraw(source)
}

/// Whether the next event is worth testing: the start-up test is running, or the pool has room for
/// credit. Otherwise a host may pass the event to [`add_uncredited`], which costs far less.
pub fn needs_tests<const N: usize>(collector: &Collector<N>) -> bool {
    collector.needs_tests()
}

/// Mixes in a batch of stamps that are neither tested nor credited.
pub fn add_uncredited<const N: usize>(
    collector: &mut Collector<N>,
    stamps: impl Iterator<Item = u64>,
) {
    collector.add_all_uncredited(stamps);
}

/// Counts a child's operations against the limits of its `parent`.
pub fn count_operations(parent: &mut SeedState, operations: u32) {
    parent.count(operations);
}

/// The conditioned sources that were found to repeat themselves. A host that forks carries them
/// over to the child.
pub fn disabled_sources(seeding: &mut Seeding) -> &mut SourceSet {
    seeding.disabled_mut()
}

/// The position of `source` in a table of [`Parts::LEN`] entries.
pub const fn index_of(source: SourceId) -> usize {
    source.index()
}

/// Writes a shortfall from the word "needs" on, with `name` writing each source's name.
///
/// # Errors
///
/// Those of the formatter.
pub fn explain(
    shortfall: &Shortfall,
    f: &mut fmt::Formatter<'_>,
    name: &dyn Fn(SourceId, &mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    shortfall.explain(f, name)
}
