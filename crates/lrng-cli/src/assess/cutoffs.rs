//! The cutoffs of the two health tests of SP 800-90B 4.4.
//!
//! They are observed, by giving the core's own tests a source that fails each. So the evidence is
//! of the code that runs, and not of a second calculation.

use lrng::Rate;
use lrng_core::health::{Noise, Replay, STARTUP_SAMPLES, Test};
use serde_json::{Value, json};

use super::report::Claim;

/// The samples in a window of the adaptive proportion test.
const WINDOW: u64 = 512;

/// More than the repetition count's cutoff at the lowest rate.
const LONGEST_RUN: u64 = 100_000;

pub(super) fn of(claims: &[Claim]) -> Value {
    let describe = |claim: &Claim| {
        let repetition = observe(
            claim.rate,
            Test::RepetitionCount,
            (0..LONGEST_RUN).map(|_| 0),
        );
        // Runs of zeros are broken just before the repetition count would fail them.
        let run = repetition[0].unwrap_or(WINDOW);
        let crowded = (1..=WINDOW).map(|at| if at % run == 0 { at } else { 0 });
        let proportion = observe(claim.rate, Test::AdaptiveProportion, crowded);
        json!({
            "profile": claim.profile.map(lrng::Profile::name),
            "rate": claim.rate.to_string(),
            "repetition_count": {"intermittent": repetition[0], "permanent": repetition[1]},
            "adaptive_proportion": {
                "intermittent": proportion[0],
                "permanent": proportion[1],
                "window": WINDOW,
            },
            "startup_samples": STARTUP_SAMPLES,
        })
    };
    claims.iter().map(describe).collect()
}

/// How many zeros there had been when `test` first failed intermittently, and when for good.
/// `None` is a cutoff that was not reached before a permanent failure, or at all.
fn observe(rate: Rate, test: Test, samples: impl Iterator<Item = u64>) -> [Option<u64>; 2] {
    let mut replay = Replay::new(Noise::Samples, rate);
    let (mut zeros, mut cutoffs) = (0, [None; 2]);
    for sample in samples {
        zeros += u64::from(sample == 0);
        if let Some(failure) = replay.add(sample).filter(|it| it.test == test) {
            cutoffs[usize::from(failure.permanent)].get_or_insert(zeros);
        }
    }
    cutoffs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_observed_cutoffs_are_those_of_the_standards_formulas() {
        for (rate, expected) in [
            (Rate::ONE_BIT, [31, 81, 325, 371]),
            (Rate::THIRD_OF_A_BIT, [91, 241, 458, 488]),
        ] {
            let found = &of(&[Claim {
                profile: None,
                rate,
            }])[0];
            let of_test =
                |test: &str| ["intermittent", "permanent"].map(|level| found[test][level].clone());
            assert_eq!(
                ["repetition_count", "adaptive_proportion"]
                    .map(of_test)
                    .concat(),
                expected
            );
        }
    }
}
