//! The initial entropy estimate of SP 800-90B 3.1.3: the least of all the estimators' results.

use crate::input::{Samples, Sequence};
use crate::schedule::Findings;
use crate::{Error, Estimate, Form, Progress, Skipped, Warning, schedule};

/// What the estimators found in a sequence of samples.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    /// The result, in bits per sample: the lesser of `h_original` and
    /// `bits_per_sample * h_bitstring`.
    pub assessed: f64,
    /// The least literal estimate, in bits per sample.
    pub h_original: f64,
    /// The least bitstring estimate, in bits per bit. `None` when the samples take only two
    /// values: then all ten estimators read them literally.
    pub h_bitstring: Option<f64>,
    /// The number of samples.
    pub samples: usize,
    /// Their width, as stated or else as found.
    pub bits_per_sample: u8,
    /// How many different values they take.
    pub distinct_values: usize,
    /// Every estimate: the literal ones and then the bitstring's, each in the standard's order.
    pub estimates: Vec<Estimate>,
    /// The estimators that apply but could not run, in the same order.
    pub skipped: Vec<Skipped>,
    /// Doubts about the input.
    pub warnings: Vec<Warning>,
}

impl Assessment {
    /// The estimate that sets `assessed`; of several, the first.
    ///
    /// # Panics
    ///
    /// If you have emptied `estimates`.
    pub fn lowest(&self) -> &Estimate {
        let per_sample = |estimate: &Estimate| match estimate.form {
            Form::Literal => estimate.min_entropy,
            Form::Bitstring => estimate.min_entropy * f64::from(self.bits_per_sample),
        };
        self.estimates
            .iter()
            .min_by(|a, b| per_sample(a).total_cmp(&per_sample(b)))
            .expect("the most common value estimate always runs")
    }
}

/// Estimates the min-entropy of consecutive samples from a noise source.
///
/// `bits` is the width of a sample, 1 to 8. Without it, the width is that of the largest sample.
/// The [crate's page](crate) has an example.
///
/// # Errors
///
/// The samples are empty, constant, too few, too many or wider than `bits`, or `bits` is out of
/// range. All of that is checked before any estimator runs.
pub fn assess(samples: &[u8], bits: Option<u8>) -> Result<Assessment, Error> {
    assess_with_progress(samples, bits, |_| {})
}

/// [`assess`], calling `progress` on this thread at the start and as estimators finish.
///
/// ```
/// # let samples: Vec<u8> = (0..1000).map(|_| fastrand::u8(0..4)).collect();
/// lrng_assess::assess_with_progress(&samples, Some(2), |progress| {
///     eprintln!("{} of {}", progress.done, progress.total);
/// })?;
/// # Ok::<(), lrng_assess::Error>(())
/// ```
///
/// # Errors
///
/// As for [`assess`].
pub fn assess_with_progress(
    samples: &[u8],
    bits: Option<u8>,
    mut progress: impl FnMut(Progress),
) -> Result<Assessment, Error> {
    let samples = Samples::check(samples, bits)?;
    Ok(least_of(samples, |passes| {
        schedule::run(passes, &mut progress)
    }))
}

/// Gives the samples and their bitstring to `estimate`, and takes the least of its results.
pub(crate) fn least_of(
    samples: Samples<'_>,
    estimate: impl FnOnce(&[(Form, &Sequence)]) -> Vec<Findings>,
) -> Assessment {
    let literal = samples.literal();
    let bitstring = (!literal.is_binary()).then(|| samples.bitstring());

    let mut passes = vec![(Form::Literal, &literal)];
    passes.extend(bitstring.iter().map(|bits| (Form::Bitstring, bits)));
    let findings = estimate(&passes);

    let width = f64::from(samples.bits);
    let h_original = findings[0].least(width);
    let h_bitstring = findings.get(1).map(|found| found.least(1.0));
    Assessment {
        assessed: h_bitstring.map_or(h_original, |h| h_original.min(width * h)),
        h_original,
        h_bitstring,
        samples: literal.len(),
        bits_per_sample: samples.bits,
        distinct_values: literal.alphabet,
        estimates: findings.iter().flat_map(|f| f.estimates.clone()).collect(),
        skipped: findings.iter().flat_map(|f| f.skipped.clone()).collect(),
        warnings: samples.warnings,
    }
}
