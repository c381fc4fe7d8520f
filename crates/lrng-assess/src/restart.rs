//! The restart test of SP 800-90B 3.1.4: does a source start the same way each time?
//!
//! The samples form a matrix with one row for each restart. A sanity check looks for a value that
//! crowds any row or column, and then the estimators read the rows and the columns end to end.

use crate::input::{Samples, Sequence};
use crate::stats::top_count;
use crate::{Error, Form, IidTest, Progress, Warning, iid, schedule};

/// The rows of the restart matrix.
pub const RESTARTS: usize = 1000;

/// The columns of the restart matrix.
pub const SAMPLES_PER_RESTART: usize = 1000;

// One cutoff serves rows and columns.
const _: () = assert!(RESTARTS == SAMPLES_PER_RESTART);

/// The result of the restart test.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Restart {
    /// The verdict.
    pub outcome: RestartOutcome,
    /// The highest count of one value in any row or column: the standard's X_max.
    pub max_count: usize,
    /// The highest `max_count` that passes the sanity check.
    ///
    /// It is a bound on what the most concentrated source with the claimed entropy exceeds in one
    /// test of 100. NIST's tool simulates that source, so its cutoff varies by a few counts.
    pub cutoff: usize,
    /// The samples' width, as stated or else as found.
    pub bits_per_sample: u8,
    /// Doubts about the input.
    pub warnings: Vec<Warning>,
    /// With [`RestartOptions::iid`], the IID tests of the rows and then of the columns, unless the
    /// sanity check failed. If any did not pass, the estimates are those of the non-IID track.
    pub iid_tests: Option<[Vec<IidTest>; 2]>,
}

/// Departures from the plain restart test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RestartOptions {
    /// The samples in each row, up to [`SAMPLES_PER_RESTART`], which is the default. Shorter rows
    /// can refute an estimate, but the standard does not accept a pass on them.
    pub row_len: usize,
    /// Whether to test the rows and the columns for IID, and to use the IID estimate if both pass.
    pub iid: bool,
}

impl Default for RestartOptions {
    fn default() -> Self {
        Self {
            row_len: SAMPLES_PER_RESTART,
            iid: false,
        }
    }
}

/// The verdict of the restart test. Entropies are in bits per sample.
///
/// The standard has these three and no other, so a `match` needs no arm that could pass one by mistake.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RestartOutcome {
    /// One value is too common in some row or column. No estimator was run.
    SanityFailed,
    /// The rows or the columns hold less than half the initial estimate, or they repeat so
    /// unnaturally little that an estimator could not run.
    #[non_exhaustive]
    ValidationFailed {
        /// The least estimate for the rows: the standard's H_r.
        h_rows: f64,
        /// The least estimate for the columns: the standard's H_c.
        h_columns: f64,
    },
    /// The source passed.
    #[non_exhaustive]
    Passed {
        /// The least estimate for the rows: the standard's H_r.
        h_rows: f64,
        /// The least estimate for the columns: the standard's H_c.
        h_columns: f64,
        /// What may be claimed: the least of those two and the initial estimate.
        assessed: f64,
    },
}

/// Tests the initial estimate `h_initial`, in bits per sample, against restart data.
///
/// `samples` holds the first [`SAMPLES_PER_RESTART`] samples after each of [`RESTARTS`] restarts,
/// row after row. `bits` is as for [`assess`](crate::assess).
///
/// ```
/// use lrng_assess::{RESTARTS, RestartOutcome, SAMPLES_PER_RESTART, restart_test};
///
/// // A source that gives the same samples after every restart.
/// let row: Vec<u8> = (0..SAMPLES_PER_RESTART).map(|_| fastrand::u8(..)).collect();
/// let result = restart_test(&row.repeat(RESTARTS), Some(8), 4.0)?;
/// assert_eq!(result.outcome, RestartOutcome::SanityFailed);
/// # Ok::<(), lrng_assess::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`assess`](crate::assess), a wrong number of samples, or an `h_initial` outside 0 to
/// the samples' width. A source that fails the test is not an error: see [`Restart::outcome`].
pub fn restart_test(samples: &[u8], bits: Option<u8>, h_initial: f64) -> Result<Restart, Error> {
    restart_test_with_progress(samples, bits, h_initial, |_| {})
}

/// [`restart_test`], calling `progress` on this thread as estimators finish, if any are run.
///
/// # Errors
///
/// As for [`restart_test`].
pub fn restart_test_with_progress(
    samples: &[u8],
    bits: Option<u8>,
    h_initial: f64,
    progress: impl FnMut(Progress),
) -> Result<Restart, Error> {
    restart_test_with_options(
        samples,
        bits,
        h_initial,
        RestartOptions::default(),
        progress,
    )
}

/// [`restart_test_with_progress`] on shorter rows, or on the IID track. There, `progress` starts
/// over for each stage of the work.
///
/// # Errors
///
/// As for [`restart_test`].
pub fn restart_test_with_options(
    samples: &[u8],
    bits: Option<u8>,
    h_initial: f64,
    options: RestartOptions,
    mut progress: impl FnMut(Progress),
) -> Result<Restart, Error> {
    let row_len = options.row_len.min(SAMPLES_PER_RESTART);
    let values = samples;
    if !samples.is_empty() && samples.len() != RESTARTS * row_len {
        return Err(Error::RestartSize {
            samples: samples.len(),
        });
    }
    let samples = Samples::check(samples, bits)?;
    let bits = samples.bits;
    if !(0.0..=f64::from(bits)).contains(&h_initial) {
        return Err(Error::InvalidInitialEstimate { h_initial, bits });
    }
    // The range admits -0.0.
    let h_initial = h_initial.abs();

    let rows = samples.literal();
    let by_column = transposed(values, row_len);
    let columns = Sequence::renumbered(&by_column);
    let row_lines = rows.symbols.chunks(row_len);
    let lines = row_lines.chain(columns.symbols.chunks(RESTARTS));
    let max_count = lines.map(top_count).fold(0, usize::max);
    let cutoff = sanity_cutoff(h_initial);

    let mut iid_tests = None;
    let outcome = if max_count > cutoff {
        RestartOutcome::SanityFailed
    } else {
        let passes = [(Form::Literal, &rows), (Form::Literal, &columns)];
        if options.iid {
            iid_tests = Some([values, &by_column].map(|it| iid::run_tests(it, &mut progress)));
        }
        let findings = match &iid_tests {
            Some(both) if both.iter().all(|it| iid::all_passed(it)) => schedule::run_iid(&passes),
            _ => schedule::run(&passes, &mut progress),
        };
        let [h_rows, h_columns] = [0, 1].map(|pass| findings[pass].least(f64::from(bits)));
        let least = h_rows.min(h_columns);
        if least < h_initial / 2.0 || findings.iter().any(|found| !found.skipped.is_empty()) {
            RestartOutcome::ValidationFailed { h_rows, h_columns }
        } else {
            RestartOutcome::Passed {
                h_rows,
                h_columns,
                assessed: least.min(h_initial),
            }
        }
    };
    Ok(Restart {
        outcome,
        max_count,
        cutoff,
        bits_per_sample: bits,
        warnings: samples.warnings,
        iid_tests,
    })
}

fn transposed(rows: &[u8], row_len: usize) -> Vec<u8> {
    let column = |first: usize| rows[first..].iter().step_by(row_len);
    (0..row_len).flat_map(column).copied().collect()
}

/// The least count that an honest source exceeds somewhere in the matrix at most 1% of the time.
///
/// The worst such source has as many values of probability 2^-`h_initial` as fit, and one for the
/// rest. The sum of their binomial tails bounds the chance that any is too common in one line.
fn sanity_cutoff(h_initial: f64) -> usize {
    let alpha = 1.0 - 0.99_f64.powf(1.0 / (RESTARTS + SAMPLES_PER_RESTART) as f64);
    let p = (-h_initial).exp2();
    let values = p.recip().floor();
    let rest = (1.0 - values * p).max(0.0);

    let n = SAMPLES_PER_RESTART;
    let mut tail = 0.0;
    let mut choices = 1.0; // n over count, which peaks below 10^300
    for count in (1..=n).rev() {
        let mass = |p: f64| choices * p.powi(count as i32) * (1.0 - p).powi((n - count) as i32);
        tail += values * mass(p) + mass(rest);
        if tail > alpha {
            return count;
        }
        choices *= count as f64 / (n - count + 1) as f64;
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutoffs_match_exact_rational_arithmetic() {
        assert_eq!(
            [0.0, 1.0, 2.0, 4.0, 8.0].map(sanity_cutoff),
            [1000, 572, 316, 104, 19]
        );
    }
}
