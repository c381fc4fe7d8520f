//! Measures the min-entropy of raw noise as NIST SP 800-90B does: the ten estimators of
//! section 6.3, the IID tests of section 5, the restart test of section 3.1.4 and the output entropy
//! of a conditioning function of section 3.1.5
//! (Turan, Barker, Kelsey, McKay, Baish and Boyle, *Recommendation for the Entropy Sources Used
//! for Random Bit Generation*, 2018).
//!
//! Samples come one to a byte, in the low bits.
//!
//! ```
//! // Rolls of a four-sided die, which hold two bits each.
//! let mut die = fastrand::Rng::with_seed(1);
//! let samples: Vec<u8> = (0..50_000).map(|_| die.u8(0..4)).collect();
//!
//! let assessment = lrng_assess::assess(&samples, None)?;
//! for estimate in &assessment.estimates {
//!     println!("{} ({}): {:.4}", estimate.estimator, estimate.form, estimate.min_entropy);
//! }
//! for warning in &assessment.warnings {
//!     println!("warning: {warning}");
//! }
//! assert_eq!(assessment.bits_per_sample, 2);
//! assert!(1.4 < assessment.assessed && assessment.assessed < 2.0);
//! # Ok::<(), lrng_assess::Error>(())
//! ```
//!
//! An estimate can only refute a claim of entropy. As the example shows, a seeded generator, which
//! has none, scores as well as true noise. Assess samples before any conditioning.
//!
//! # Cost
//!
//! The estimators run in parallel on the available cores. Memory grows with the number of bits in
//! the input: about 6 bytes for each. Long repeats, as from a stuck source, add less than one.
//! No input takes more than O(n log n) time. `cargo bench -p lrng-assess` measures both.
//!
//! # Agreement with NIST's tool
//!
//! Where the standard and NIST's `SP800-90B_EntropyAssessment` 1.1.7 differ, this crate follows
//! the tool, and its estimates on the tool's sample files agree within 10⁻⁹. The exceptions:
//!
//! - Zero entropy is `0.0`, never `-0.0`.
//! - Input on which the tool aborts or divides by zero gives an [`Error`], or a [`Skipped`]
//!   estimator.
//! - The restart test computes its cutoff, which the tool simulates: see [`Restart::cutoff`]. It
//!   also judges a claim above log₂ of the number of distinct values, which the tool refuses.
//! - The IID tests use the same shuffles in every run, and stop early once one test has failed. A
//!   chi-square test without a degree of freedom, which the tool passes, does not pass: see [`Iid`].

#![forbid(unsafe_code)]

mod assessment;
mod conditioning;
mod error;
mod estimate;
mod estimators;
mod iid;
mod input;
mod predictors;
mod restart;
mod schedule;
mod stats;
#[cfg(test)]
mod testing;

pub use assessment::{Assessment, assess, assess_with_progress};
pub use conditioning::Conditioning;
pub use error::{Error, Warning};
pub use estimate::{Estimate, Estimator, Form, SkipReason, Skipped};
pub use iid::{Iid, IidEvidence, IidTest, assess_iid};
pub use input::{MAX_SAMPLES, MIN_SAMPLES, RECOMMENDED_SAMPLES};
pub use restart::{
    RESTARTS, Restart, RestartOptions, RestartOutcome, SAMPLES_PER_RESTART, restart_test,
    restart_test_with_options, restart_test_with_progress,
};
pub use schedule::Progress;
