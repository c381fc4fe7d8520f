//! The IID track: the tests of SP 800-90B section 5, and the estimate of 6.1.
//!
//! The quick tests run first. Once one has failed the verdict is settled, and the permutation
//! tests get only a small share of their 10,000 shuffles.

mod bzip2;
mod chi_square;
mod permutation;
mod statistics;

use crate::estimators::suffixes::shared_prefixes;
use crate::input::{Samples, Sequence};
use crate::stats::histogram;
use crate::{Assessment, Error, Progress, assessment, schedule};

/// The p-value below which a test of 5.2 fails.
const SIGNIFICANCE: f64 = 0.001;

/// Whether samples behave as independent and identically distributed, and their entropy if so.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Iid {
    /// The most common value estimates. They hold only if the tests [`passed`](Self::passed), and
    /// can otherwise be far too high: use [`assess`](crate::assess) then.
    pub estimate: Assessment,
    /// The two chi-square tests, the LRS test and the 19 permutation tests, in that order.
    pub tests: Vec<IidTest>,
}

impl Iid {
    /// Whether every test passed. Truly IID samples fail about one time in 50.
    pub fn passed(&self) -> bool {
        all_passed(&self.tests)
    }
}

/// One test of SP 800-90B section 5.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct IidTest {
    /// A stable name for files and scripts, such as `chi_square_independence` or `covariance_8`.
    pub name: &'static str,
    /// The test's statistic on the samples as they were given.
    pub statistic: f64,
    /// What the statistic was judged by.
    pub evidence: IidEvidence,
    /// `None` for a chi-square test that the data leaves no degree of freedom, and for a
    /// permutation test that was cut short because another test had not passed.
    pub passed: Option<bool>,
}

/// How likely IID samples are to give a test's statistic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IidEvidence {
    /// Of a chi-square test.
    ChiSquare {
        /// The degrees of freedom.
        freedom: usize,
        /// The chance of so high a statistic.
        p_value: f64,
    },
    /// Of the test of the longest repeated substring, whose length is the statistic.
    Repeat {
        /// The chance that two samples are equal.
        p_collision: f64,
        /// The chance of so long a repeat.
        p_value: f64,
    },
    /// Of a permutation test, which ends as soon as it has passed.
    Shuffles {
        /// How many shuffles gave a greater statistic.
        greater: usize,
        /// How many gave the same.
        equal: usize,
        /// How many gave a smaller one.
        less: usize,
    },
}

/// Tests whether consecutive samples are IID, and estimates their min-entropy as if they were.
///
/// `bits` is as for [`assess`](crate::assess). `progress` is called on this thread. Its steps are
/// shuffles, of which most are skipped when the tests pass early.
///
/// ```
/// // Each sample repeats the one before half of the time.
/// let mut die = fastrand::Rng::with_seed(1);
/// let samples: Vec<u8> = (0..250).flat_map(|_| [die.u8(0..4); 2]).collect();
/// assert!(!lrng_assess::assess_iid(&samples, None, |_| {})?.passed());
/// # Ok::<(), lrng_assess::Error>(())
/// ```
///
/// # Errors
///
/// As for [`assess`](crate::assess).
pub fn assess_iid(
    samples: &[u8],
    bits: Option<u8>,
    mut progress: impl FnMut(Progress),
) -> Result<Iid, Error> {
    let checked = Samples::check(samples, bits)?;
    Ok(Iid {
        estimate: assessment::least_of(checked, schedule::run_iid),
        tests: run_tests(samples, &mut progress),
    })
}

/// Runs section 5 on samples that [`Samples::check`] has accepted.
pub(crate) fn run_tests(samples: &[u8], progress: &mut dyn FnMut(Progress)) -> Vec<IidTest> {
    let sequence = Sequence::renumbered(samples);
    let mut tests = vec![
        chi_square::independence(&sequence),
        chi_square::goodness_of_fit(&sequence),
        longest_repeat(&sequence),
    ];
    tests.extend(permutation::run(samples, !all_passed(&tests), progress));
    tests
}

pub(crate) fn all_passed(tests: &[IidTest]) -> bool {
    tests.iter().all(|test| test.passed == Some(true))
}

/// 5.2.5: is the longest repeat one that IID samples would have?
fn longest_repeat(sequence: &Sequence) -> IidTest {
    let len = sequence.len() as f64;
    let shares = histogram(&sequence.symbols).map(|count| count as f64 / len);
    let p_collision: f64 = shares.iter().map(|p| p * p).sum();
    let longest = f64::from(shared_prefixes(sequence).into_iter().fold(0, u32::max));
    let pairs = (len - longest + 1.0) * (len - longest) / 2.0;
    let p_value = 0.0 - (pairs * (-p_collision.powf(longest)).ln_1p()).exp_m1();
    IidTest {
        name: "longest_repeated_substring",
        statistic: longest,
        evidence: IidEvidence::Repeat {
            p_collision,
            p_value,
        },
        passed: Some(p_value >= SIGNIFICANCE),
    }
}
