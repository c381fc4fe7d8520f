//! The per-CPU collector (paper 2.5): health tests, a small array and two pools.
//!
//! The pool of credited samples is read only for a seed that counts, or an attacker could guess
//! its content in small portions. Values that earn nothing must not wait for such a seed, so they
//! have a pool of their own, which every reseed reads.

use core::fmt;

use zeroize::Zeroize;

use super::{Digest, Pool, empty_digest};
use crate::health::{Failure, Health, HealthTests, Noise, Verdict};
use crate::{Cause, EntropyBits, HashKind, Rate};

/// Gathers one stream of raw noise into a pool. It never sleeps or allocates, so an interrupt
/// handler can feed it.
///
/// Values wait in an array of `N` bytes (at least 4), and are hashed when that is full or when the
/// pool is read.
///
/// ```
/// use lrng_core::health::{Health, Noise};
/// use lrng_core::{ClockSpec, Collector, EntropyBits, HashKind, Rate};
///
/// let stamps = Noise::Stamps(ClockSpec::UP_64);
/// let mut collector: Collector = Collector::new(stamps, Some(Rate::ONE_BIT), HashKind::Sha256);
///
/// // Events exactly 1,000 counts apart hold no noise.
/// for event in 0..100 {
///     collector.add(1000 * event);
/// }
/// assert_eq!(collector.health(), Health::Failed);
/// assert_eq!(collector.credit(), EntropyBits::ZERO);
/// ```
pub struct Collector<const N: usize = 64> {
    tests: HealthTests,
    credited: bool,
    /// Whether a stamp is folded into one byte.
    compact: bool,
    last_word: Option<u32>,
    len: usize,
    array: [u8; N],
    pool: Pool,
    uncredited: Pool,
    /// Whether `uncredited` has taken anything since it was last read.
    has_uncredited: bool,
    /// Whether any value has been tested without a rate.
    lacked_rate: bool,
    /// The failure that began the running start-up test, or that was permanent.
    last_failure: Option<Failure>,
}

impl<const N: usize> Collector<N> {
    /// An empty collector. With no `rate` its samples are tested as for one bit each, and mixed
    /// in, but earn nothing.
    pub const fn new(noise: Noise, rate: Option<Rate>, hash: HashKind) -> Self {
        const { assert!(N >= 4, "the array must hold a 32-bit word") };
        Self {
            tests: Self::tests_for(noise, rate),
            credited: rate.is_some(),
            compact: false,
            last_word: None,
            len: 0,
            array: [0; N],
            pool: Pool::new(hash),
            uncredited: Pool::new(hash),
            has_uncredited: false,
            lacked_rate: false,
            last_failure: None,
        }
    }

    const fn tests_for(noise: Noise, rate: Option<Rate>) -> HealthTests {
        match rate {
            Some(rate) => HealthTests::new(noise, rate),
            None => HealthTests::new(noise, Rate::ONE_BIT),
        }
    }

    /// Tests a stamp or sample, mixes it in whatever the verdict, and credits what it earned.
    ///
    /// A failure voids this collector's credit. A host whose DRNGs depend on it passes the
    /// failure on to [`SeedState::source_failed`](crate::SeedState::source_failed).
    #[inline]
    pub fn add(&mut self, value: u64) -> Verdict {
        if self.credited && self.health() != Health::Failed {
            self.store(value);
        } else {
            self.lacked_rate = !self.credited;
            self.add_uncredited(value);
        }
        let verdict = self.tests.test(value);
        match verdict {
            Verdict::Earned(_) if !self.credited => return Verdict::Pending,
            Verdict::Earned(bits) => self.pool.earn(bits),
            Verdict::Failed(failure) => self.fail(failure),
            Verdict::Pending => {}
        }
        verdict
    }

    /// Voids the credit. The samples so far can earn nothing now, so they go into the next reseed.
    #[cold]
    fn fail(&mut self, failure: Failure) {
        self.last_failure = Some(failure);
        self.pool.void();
        if self.credited {
            let mut digest = empty_digest();
            let voided = self.read(&mut digest);
            self.mix_uncredited(voided);
        }
    }

    /// Mixes in a stamp that is neither tested nor credited, such as a timer interrupt's.
    #[inline]
    pub fn add_uncredited(&mut self, value: u64) {
        if self.compact {
            self.mix_uncredited(&[fold(value)]);
        } else {
            self.mix_uncredited(&(value as u32).to_le_bytes());
        }
    }

    /// As [`add_uncredited`](Self::add_uncredited) for each of `stamps`, with fewer calls of the hash.
    pub(crate) fn add_all_uncredited(&mut self, stamps: impl Iterator<Item = u64>) {
        if !self.compact {
            return stamps.for_each(|stamp| self.add_uncredited(stamp));
        }
        let (mut folded, mut len) = (empty_digest(), 0);
        for stamp in stamps {
            folded[len] = fold(stamp);
            len += 1;
            if len == folded.len() {
                self.mix_uncredited(&*folded);
                len = 0;
            }
        }
        if len > 0 {
            self.mix_uncredited(&folded[..len]);
        }
    }

    /// Whether testing another sample can change what this collector gives to a seed.
    pub(crate) fn needs_tests(&self) -> bool {
        match self.health() {
            Health::Starting => true,
            Health::Healthy => self.credited && !self.pool.is_full(),
            Health::Failed => false,
        }
    }

    /// Mixes in an event's value, such as a key code, uncredited. A repeat of the last one is
    /// dropped (paper 2.6).
    pub fn add_word(&mut self, word: u32) {
        if self.last_word.replace(word) != Some(word) {
            self.mix_uncredited(&word.to_le_bytes());
        }
    }

    fn mix_uncredited(&mut self, data: &[u8]) {
        self.uncredited.mix(data);
        self.has_uncredited = true;
    }

    /// Puts a value with the credited samples, untested.
    #[inline]
    pub(crate) fn store(&mut self, value: u64) {
        if self.compact {
            self.push([fold(value)]);
        } else {
            self.push((value as u32).to_le_bytes());
        }
    }

    /// Keeps 8 bits of each stamp once the generator is fully seeded, and 32 while it is not.
    /// Raw samples, and stamps credited with more than a bit, always keep 32.
    pub fn set_fully_seeded(&mut self, seeded: bool) {
        let rate = self.tests.rate();
        let stamps = matches!(self.tests.noise(), Noise::Stamps(_));
        self.compact = seeded && stamps && rate.bits() <= rate.samples();
    }

    /// Where the source stands with its health tests.
    pub const fn health(&self) -> Health {
        self.tests.health()
    }

    /// The credit held. While [`Health::Starting`] it counts only below a full seed.
    pub const fn credit(&self) -> EntropyBits {
        self.pool.credit()
    }

    /// Drops all credit, and what the samples so far could still earn. The data stays.
    pub fn void(&mut self) {
        self.pool.void();
        self.tests.forfeit();
    }

    /// Drops all credit and begins a new start-up test at `rate`, after a permanent failure too.
    pub fn reset(&mut self, rate: Option<Rate>) {
        self.tests = Self::tests_for(self.tests.noise(), rate);
        (self.credited, self.lacked_rate, self.last_failure) = (rate.is_some(), false, None);
        self.set_fully_seeded(self.compact);
        self.pool.void();
    }

    /// Marks the source as failed permanently, for a host that remembers this across a fork.
    pub fn disable(&mut self) {
        self.tests.disable();
        self.pool.void();
    }

    /// Why a seed might get too little from this collector, or `None` if it has no rate and has
    /// had no event.
    pub(crate) fn cause(&self) -> Option<Cause> {
        match (self.health(), self.last_failure) {
            _ if !self.credited => self.lacked_rate.then_some(Cause::NoRate),
            (Health::Healthy, _) => Some(Cause::LowCredit),
            (_, Some(failure)) => Some(Cause::Failed(failure)),
            (Health::Starting, None) => Some(Cause::Starting),
            (Health::Failed, None) => Some(Cause::Unhealthy),
        }
    }

    pub(crate) const fn rate(&self) -> Rate {
        self.tests.rate()
    }

    pub(crate) fn resume(&mut self) {
        self.tests.resume();
    }

    pub(crate) fn retest(&mut self) {
        self.tests.retest();
    }

    pub(crate) fn debit(&mut self, wanted: EntropyBits, margin: EntropyBits) -> EntropyBits {
        self.pool.debit(wanted, margin)
    }

    /// Reads the pool of credited samples, with every one so far in it.
    pub(crate) fn read<'a>(&mut self, out: &'a mut Digest) -> &'a [u8] {
        self.flush();
        self.array.zeroize();
        self.tests.forfeit();
        self.pool.read(out)
    }

    /// Reads the pool of values that earn nothing, if any have come since it was last read.
    pub(crate) fn read_uncredited<'a>(&mut self, out: &'a mut Digest) -> Option<&'a [u8]> {
        core::mem::take(&mut self.has_uncredited).then(|| self.uncredited.read(out))
    }

    pub(crate) fn set_hash(&mut self, hash: HashKind) {
        self.pool.set_hash(hash);
        self.uncredited.set_hash(hash);
    }

    #[inline]
    fn push<const LEN: usize>(&mut self, bytes: [u8; LEN]) {
        if self.len > N - LEN {
            self.flush();
        }
        self.array[self.len..][..LEN].copy_from_slice(&bytes);
        self.len += LEN;
    }

    #[inline(never)]
    fn flush(&mut self) {
        self.pool.mix(&self.array[..self.len]);
        self.len = 0;
    }
}

/// The XOR of all four low bytes, since on a clock with a step of 256 the lowest is constant.
#[inline]
fn fold(stamp: u64) -> u8 {
    let bytes = (stamp as u32).to_le_bytes();
    bytes[0] ^ bytes[1] ^ bytes[2] ^ bytes[3]
}

impl<const N: usize> Drop for Collector<N> {
    fn drop(&mut self) {
        self.array.zeroize();
        self.last_word.zeroize();
    }
}

impl<const N: usize> fmt::Debug for Collector<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collector")
            .field("health", &self.health())
            .field("credit", &self.credit())
            .finish_non_exhaustive()
    }
}

/// All the collectors of a generator. A host implements this to take each one's lock in turn.
pub trait Collectors<const N: usize> {
    /// Calls `visit` once on each collector, always in the same order. They may go on collecting
    /// between visits.
    fn for_each(&mut self, visit: &mut dyn FnMut(&mut Collector<N>));
}

impl<const N: usize> Collectors<N> for Collector<N> {
    fn for_each(&mut self, visit: &mut dyn FnMut(&mut Collector<N>)) {
        visit(self);
    }
}

impl<const N: usize, const COUNT: usize> Collectors<N> for [Collector<N>; COUNT] {
    fn for_each(&mut self, visit: &mut dyn FnMut(&mut Collector<N>)) {
        self.iter_mut().for_each(visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ClockSpec;

    fn collector() -> Collector {
        let noise = Noise::Stamps(ClockSpec::UP_64);
        Collector::new(noise, Some(Rate::ONE_BIT), HashKind::Sha256)
    }

    #[test]
    fn a_batch_gives_the_same_pool_as_its_stamps_one_by_one() {
        for compact in [false, true] {
            for count in [0, 1, 63, 64, 65, 200] {
                let stamps = (0..count).map(|index| index * 0x0001_0203);
                let (mut batched, mut single) = (collector(), collector());
                batched.set_fully_seeded(compact);
                single.set_fully_seeded(compact);
                batched.add_all_uncredited(stamps.clone());
                stamps.for_each(|stamp| single.add_uncredited(stamp));
                assert_eq!(
                    batched.read_uncredited(&mut empty_digest()),
                    single.read_uncredited(&mut empty_digest())
                );
            }
        }
    }
}
