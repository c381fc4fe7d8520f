//! The permutation tests of SP 800-90B 5.1: does the samples' own order stand out among 10,000
//! shuffles of them?
//!
//! A test has passed for good once enough shuffles lie on each side of its statistic, and is then
//! computed no more. Shuffle number `n` is always the same one, and the results are counted in
//! that order, so the outcome depends neither on the run nor on the number of threads.

use std::cmp::Ordering;
use std::ops::Range;
use std::thread;

use super::statistics::{ALL, Arrangement, Population, Statistic};
use super::{IidEvidence, IidTest, all_passed};
use crate::Progress;

const SHUFFLES: usize = 10_000;

/// A test fails if no more shuffles than this reach its statistic, from above or from below.
const TOO_FEW: usize = 5;

/// Once the verdict is settled, the quick tests and then compression may shuffle this many samples
/// in all. That is under a second each, and takes the quick tests of a short input to their end.
const SETTLED_BUDGETS: [usize; 2] = [100_000_000, 5_000_000];

/// The samples that a thread shuffles at least, to be worth its start.
const BATCH: usize = 100_000;

/// Most tests pass within a few dozen shuffles, so more threads would do work that is not needed.
const MAX_THREADS: usize = 8;

struct Tally {
    name: &'static str,
    statistic: Statistic,
    original: f64,
    greater: usize,
    equal: usize,
    less: usize,
}

impl Tally {
    fn has_passed(&self) -> bool {
        self.greater.min(self.less) + self.equal > TOO_FEW
    }

    fn count(&mut self, shuffled: f64) {
        match shuffled.total_cmp(&self.original) {
            Ordering::Greater => self.greater += 1,
            Ordering::Equal => self.equal += 1,
            Ordering::Less => self.less += 1,
        }
    }

    fn result(&self) -> IidTest {
        let (greater, equal, less) = (self.greater, self.equal, self.less);
        let is_decided = self.has_passed() || greater + equal + less == SHUFFLES;
        IidTest {
            name: self.name,
            statistic: self.original,
            evidence: IidEvidence::Shuffles {
                greater,
                equal,
                less,
            },
            passed: is_decided.then_some(self.has_passed()),
        }
    }
}

/// Runs the 19 tests. `is_settled` says that an earlier test has not passed.
pub(super) fn run(
    samples: &[u8],
    is_settled: bool,
    progress: &mut dyn FnMut(Progress),
) -> Vec<IidTest> {
    let total = 2 * SHUFFLES;
    progress(Progress { done: 0, total });
    let population = Population::of(samples);
    let original = Arrangement::new(samples, population);
    let mut tallies = ALL.map(|(name, statistic)| Tally {
        name,
        statistic,
        original: statistic(&original),
        greater: 0,
        equal: 0,
        less: 0,
    });

    let (quick, compression) = tallies.split_at_mut(ALL.len() - 1);
    let mut tests = Vec::new();
    for (stage, tallies) in [quick, compression].into_iter().enumerate() {
        let limit = match is_settled || !all_passed(&tests) {
            true => SETTLED_BUDGETS[stage] / samples.len().max(SHUFFLES),
            false => SHUFFLES,
        };
        let mut report = |shuffles| {
            let done = stage * SHUFFLES + shuffles;
            progress(Progress { done, total });
        };
        compare(samples, population, tallies, limit, &mut report);
        report(SHUFFLES);
        tests.extend(tallies.iter().map(Tally::result));
    }
    tests
}

/// Counts up to `limit` shuffles into each tally that has not passed.
fn compare(
    samples: &[u8],
    population: Population,
    tallies: &mut [Tally],
    limit: usize,
    report: &mut dyn FnMut(usize),
) {
    let threads = thread::available_parallelism().map_or(1, |it| it.get().min(MAX_THREADS));
    let each = BATCH.div_ceil(samples.len());
    for first in (0..limit).step_by(threads * each) {
        let mut open = Vec::from_iter(tallies.iter_mut().filter(|it| !it.has_passed()));
        if open.is_empty() {
            return;
        }
        let statistics = Vec::from_iter(open.iter().map(|it| it.statistic));
        let measure = |number: usize| {
            let mut shuffled = samples.to_vec();
            fastrand::Rng::with_seed(number as u64).shuffle(&mut shuffled);
            let arrangement = Arrangement::new(&shuffled, population);
            Vec::from_iter(statistics.iter().map(|statistic| statistic(&arrangement)))
        };
        let end = limit.min(first + threads * each);
        for values in map_in_parallel(first..end, each, measure) {
            for (tally, value) in open.iter_mut().zip(values) {
                if !tally.has_passed() {
                    tally.count(value);
                }
            }
        }
        report(end);
    }
}

/// Gives `each` numbers to a thread. This thread takes the first share, and any whose thread
/// cannot be started.
fn map_in_parallel<T: Send>(
    numbers: Range<usize>,
    each: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let share = |first: usize| Vec::from_iter((first..numbers.end.min(first + each)).map(&work));
    thread::scope(|scope| {
        let start = |first| {
            let spawn = || thread::Builder::new().spawn_scoped(scope, move || share(first));
            (first, (first > numbers.start).then(spawn))
        };
        let started = Vec::from_iter(numbers.clone().step_by(each).map(start));
        let results = started
            .into_iter()
            .flat_map(|(first, thread)| match thread {
                Some(Ok(thread)) => {
                    (thread.join()).unwrap_or_else(|it| std::panic::resume_unwind(it))
                }
                _ => share(first),
            });
        results.collect()
    })
}
