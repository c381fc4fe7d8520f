//! What can be wrong with the input: errors stop an assessment, warnings qualify its result.

use std::fmt;

use crate::{MAX_SAMPLES, MIN_SAMPLES, RECOMMENDED_SAMPLES, RESTARTS, SAMPLES_PER_RESTART};

/// Why samples could not be assessed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// There are no samples.
    Empty,
    /// There are fewer than [`MIN_SAMPLES`].
    TooShort {
        /// How many there are.
        samples: usize,
    },
    /// There are more than [`MAX_SAMPLES`].
    TooLong {
        /// How many there are.
        samples: usize,
    },
    /// All samples are equal.
    Constant {
        /// Their value.
        value: u8,
    },
    /// The stated width is not 1 to 8 bits.
    InvalidWidth {
        /// The stated width.
        bits: u8,
    },
    /// A sample does not fit the stated width.
    TooWide {
        /// The offset of the first such sample, from 0.
        offset: usize,
        /// Its value.
        value: u8,
        /// The stated width.
        bits: u8,
    },
    /// The restart test did not get exactly [`RESTARTS`] rows of [`SAMPLES_PER_RESTART`].
    RestartSize {
        /// How many samples it got.
        samples: usize,
    },
    /// The restart test's initial estimate is not a number from 0 to the samples' width.
    InvalidInitialEstimate {
        /// The initial estimate, in bits per sample.
        h_initial: f64,
        /// The samples' width.
        bits: u8,
    },
    /// A parameter of a [`Conditioning`](crate::Conditioning) function is out of its range.
    InvalidConditioning,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Empty => f.write_str("the data is empty"),
            Self::TooShort { samples } => write!(
                f,
                "the data is too short: the estimators need {MIN_SAMPLES} samples and got \
                 {samples} (SP 800-90B asks for {RECOMMENDED_SAMPLES})"
            ),
            Self::TooLong { samples } => write!(
                f,
                "the data is too long: {samples} samples, and the limit is {MAX_SAMPLES}"
            ),
            Self::Constant { value } => write!(
                f,
                "the data is constant: every sample is {value}, so it holds no entropy"
            ),
            Self::InvalidWidth { bits } => {
                write!(f, "a sample has 1 to 8 bits, not {bits}")
            }
            Self::TooWide {
                offset,
                value,
                bits,
            } => write!(
                f,
                "the data is too wide for {bits}-bit samples: the value at offset {offset} is {value}"
            ),
            Self::RestartSize { samples } => write!(
                f,
                "the restart test needs {RESTARTS} restarts of {SAMPLES_PER_RESTART} samples, \
                 {} in all, and got {samples}",
                RESTARTS * SAMPLES_PER_RESTART
            ),
            Self::InvalidInitialEstimate { h_initial, bits } => write!(
                f,
                "the initial entropy estimate of {bits}-bit samples must be from 0 to {bits}, \
                 not {h_initial}"
            ),
            Self::InvalidConditioning => f.write_str(
                "n_in, n_out and nw must be at least 1, h_in from 0 to n_in, and h' from 0 to 1",
            ),
        }
    }
}

impl std::error::Error for Error {}

/// A doubt about input that could still be assessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// There are fewer than [`RECOMMENDED_SAMPLES`].
    FewSamples {
        /// How many there are.
        samples: usize,
    },
    /// No sample uses the top bit of the stated width. The stated width stands.
    NarrowerThanStated {
        /// The stated width.
        stated: u8,
        /// The width of the largest sample.
        used: u8,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::FewSamples { samples } => write!(
                f,
                "only {samples} samples: SP 800-90B asks for at least {RECOMMENDED_SAMPLES}"
            ),
            Self::NarrowerThanStated { stated, used } => {
                write!(f, "the samples use only {used} of the stated {stated} bits")
            }
        }
    }
}
