//! What an assessment found, and the verdict on it, in the words that every format shares.

use lrng::{JitterCredit, Policy, Profile, Rate};
use lrng_assess::{Assessment, Estimate, Form, Iid, Restart, RestartOutcome};
use serde_json::Value;

use super::data::Data;
use super::iid;
use crate::evidence;

/// What the profiles' credit rests on beyond jitter.
pub(super) const UNMEASURED: &str =
    "Credit for the operating system, the CPU's generator and interrupts is not measured here.";

pub(super) struct Report {
    pub(super) data: Data,
    pub(super) outcome: Outcome,
    /// With `--iid` and no restart test. If it has not passed, `outcome` is the non-IID track's.
    pub(super) iid: Option<Iid>,
    pub(super) claims: Vec<Claim>,
    pub(super) options: Value,
    pub(super) warnings: Vec<String>,
}

pub(super) enum Outcome {
    Estimates(Assessment),
    Restart { h_initial: f64, test: Restart },
}

/// A credit that the measured entropy should cover.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// `None` for the user's own rate.
    pub(super) profile: Option<Profile>,
    pub(super) rate: Rate,
}

impl Claim {
    pub(super) fn name(self) -> &'static str {
        self.profile.map_or("--rate", Profile::name)
    }

    pub(super) fn bits(self) -> f64 {
        f64::from(self.rate.bits()) / f64::from(self.rate.samples())
    }

    /// How much of a seed may rest on the credit.
    pub(super) fn stake(self) -> String {
        match self.profile.map(|it| Policy::new(it).jitter_credit) {
            Some(JitterCredit::UpTo(bits)) => format!("{bits} of a reseed"),
            Some(JitterCredit::FullThenUpTo(bits)) => format!("the first seed, then {bits}"),
            Some(JitterCredit::Full) => "every seed".into(),
            _ => String::new(),
        }
    }
}

impl Report {
    pub(super) fn new(
        data: Data,
        outcome: Outcome,
        iid: Option<Iid>,
        claims: Vec<Claim>,
        options: Value,
    ) -> Self {
        let mut warnings = data.warnings.clone();
        match &outcome {
            Outcome::Estimates(found) => {
                warnings.extend(found.warnings.iter().map(ToString::to_string));
                warnings.extend(found.skipped.iter().map(|it| {
                    format!("{} ({}) did not run: {}", it.estimator, it.form, it.reason)
                }));
            }
            Outcome::Restart { test, .. } => {
                warnings.extend(test.warnings.iter().map(ToString::to_string));
            }
        }
        Self {
            data,
            outcome,
            iid,
            claims,
            options,
            warnings,
        }
    }

    /// Bits a sample that may be claimed: none after a failed restart test.
    pub(super) fn assessed(&self) -> f64 {
        match &self.outcome {
            Outcome::Estimates(found) => found.assessed,
            Outcome::Restart { test, .. } => match test.outcome {
                RestartOutcome::Passed { assessed, .. } => assessed,
                _ => 0.0,
            },
        }
    }

    pub(super) fn bits_per_sample(&self) -> u8 {
        match &self.outcome {
            Outcome::Estimates(found) => found.bits_per_sample,
            Outcome::Restart { test, .. } => test.bits_per_sample,
        }
    }

    /// Whether the samples are IID, if that was asked. After a failed sanity check no test has run.
    pub(super) fn is_iid(&self) -> Option<bool> {
        let tests = iid::tests(self);
        let passed = !tests.is_empty() && tests.iter().all(|(_, it)| it.passed == Some(true));
        (self.options["iid"] == true).then_some(passed)
    }

    pub(super) fn rounding_bits(&self) -> f64 {
        self.data.deltas.as_ref().map_or(0.0, |it| it.rounding_bits)
    }

    /// The measured entropy, less what may be rounding, as a multiple of the credit.
    pub(super) fn margin(&self, claim: Claim) -> f64 {
        (self.assessed() - self.rounding_bits()).max(0.0) / claim.bits()
    }

    pub(super) fn covers(&self, claim: Claim) -> bool {
        self.margin(claim) >= 1.0
    }

    /// The margin in words. It rounds down, so that a shortfall never reads as 1.00.
    pub(super) fn judge(&self, claim: Claim) -> String {
        let times = (self.margin(claim) * 100.0).floor() / 100.0;
        match self.covers(claim) {
            true => format!("covered {times:.2} times"),
            false => format!("NOT covered: {times:.2} times"),
        }
    }

    /// `None` if there was nothing to pass: no credit to check, and no restart or IID test.
    pub(super) fn passed(&self) -> Option<bool> {
        let covered = self.claims.iter().all(|&claim| self.covers(claim));
        let covered = covered && self.is_iid() != Some(false);
        match &self.outcome {
            Outcome::Estimates(_) if self.claims.is_empty() => self.is_iid(),
            Outcome::Estimates(_) => Some(covered),
            Outcome::Restart { test, .. } => {
                Some(covered && matches!(test.outcome, RestartOutcome::Passed { .. }))
            }
        }
    }

    /// The answer, as a sentence or two.
    pub(super) fn verdict(&self) -> String {
        let assessed = format!("{:.6} bits a sample", self.assessed());
        let mut verdict = match &self.outcome {
            Outcome::Estimates(_) => format!("The assessed min-entropy is {assessed}."),
            Outcome::Restart { test, .. } => match test.outcome {
                RestartOutcome::Passed { .. } => {
                    format!("The restart test passed, and validates {assessed}.")
                }
                RestartOutcome::SanityFailed => "The restart test FAILED its sanity check: one \
                    value is too common in a row or column."
                    .into(),
                RestartOutcome::ValidationFailed { .. } => "The restart test FAILED validation: \
                    the rows or the columns do not bear out half of H_I."
                    .into(),
            },
        };
        match self.is_iid() {
            Some(true) => verdict.insert_str(0, "The samples passed the IID tests. "),
            Some(false) => verdict.insert_str(
                0,
                "The samples are NOT shown to be IID, so the IID estimate does not count. ",
            ),
            None => {}
        }
        if let Some(claim) = self.highest_claim() {
            let (rate, judged) = (claim.rate, self.judge(claim));
            verdict += &format!(" A credit of {rate} is {judged}.");
            if self.rounding_bits() > 0.0 {
                verdict += " That leaves out one bit, which a fine clock's rounding can add.";
            }
        }
        verdict
    }

    pub(super) fn highest_claim(&self) -> Option<Claim> {
        let claims = self.claims.iter().copied();
        claims.max_by(|a, b| a.bits().total_cmp(&b.bits()))
    }

    /// What was assessed, and the intermediate results.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let Data { name, samples, .. } = &self.data;
        let (count, bits) = (samples.len(), self.bits_per_sample());
        let mut facts = vec![
            ("source", name.clone()),
            ("samples", count.to_string()),
            ("bits each", bits.to_string()),
        ];
        facts.extend((self.data.workload).map(|it| ("workload", format!("{it} memory writes"))));
        facts.extend(self.data.counter.map(|it| ("counter", it.to_string())));
        if let Some(deltas) = &self.data.deltas {
            let step = (deltas.step * 100.0).round() / 100.0;
            facts.push(("clock step", step.to_string()));
        }
        facts.extend(self.data.mask.map(|mask| ("mask", mask.to_string())));
        match &self.outcome {
            Outcome::Estimates(found) => {
                facts.push(("H_original", format!("{:.6}", found.h_original)));
                facts.extend(
                    found
                        .h_bitstring
                        .map(|h| ("H_bitstring", format!("{h:.6}"))),
                );
            }
            Outcome::Restart { test, .. } => {
                let (count, cutoff) = (test.max_count, test.cutoff);
                facts.push(("X_max", format!("{count}, with a cutoff of {cutoff}")));
            }
        }
        facts
    }

    /// What it takes to get the same result again.
    pub(super) fn evidence(&self) -> Vec<(&'static str, String)> {
        let data = &self.data;
        let mut facts = Vec::from_iter(data.sha256.clone().map(|it| ("SHA-256", it)));
        facts.extend(
            data.recording
                .as_ref()
                .map(|it| ("recorded", evidence::in_a_line(it))),
        );
        facts.extend([
            ("options", evidence::in_a_line(&self.options)),
            ("version", evidence::VERSION.into()),
            ("build", evidence::in_a_line(&evidence::build())),
        ]);
        facts.retain(|(_, text)| !text.is_empty());
        facts
    }

    /// The figures of which the result is the least, in bits a sample.
    pub(super) fn figures(&self) -> Vec<Figure> {
        match &self.outcome {
            Outcome::Estimates(found) => {
                let figure = |it: &Estimate| Figure {
                    name: it.estimator.name(),
                    form: it.form.name(),
                    per_bit: (it.form == Form::Bitstring).then_some(it.min_entropy),
                    per_sample: match it.form {
                        Form::Literal => it.min_entropy,
                        Form::Bitstring => it.min_entropy * f64::from(found.bits_per_sample),
                    },
                    lowest: it == found.lowest(),
                };
                found.estimates.iter().map(figure).collect()
            }
            Outcome::Restart { h_initial, test } => {
                let mut all = vec![("H_I", "initial", *h_initial)];
                if let Some((rows, columns)) = restart_estimates(test) {
                    all.extend([("H_r", "rows", rows), ("H_c", "columns", columns)]);
                }
                let least = (all.iter()).min_by(|a, b| a.2.total_cmp(&b.2));
                let figure = |&(name, form, per_sample): &(&'static str, _, _)| Figure {
                    name,
                    form,
                    per_bit: None,
                    per_sample,
                    lowest: all.len() > 1 && least.is_some_and(|it| it.0 == name),
                };
                all.iter().map(figure).collect()
            }
        }
    }
}

/// A row of the table, and a bar of the chart.
pub(super) struct Figure {
    pub(super) name: &'static str,
    pub(super) form: &'static str,
    pub(super) per_bit: Option<f64>,
    pub(super) per_sample: f64,
    pub(super) lowest: bool,
}

/// H_r and H_c, if the test came that far.
pub(super) fn restart_estimates(test: &Restart) -> Option<(f64, f64)> {
    match test.outcome {
        RestartOutcome::SanityFailed => None,
        RestartOutcome::ValidationFailed {
            h_rows, h_columns, ..
        }
        | RestartOutcome::Passed {
            h_rows, h_columns, ..
        } => Some((h_rows, h_columns)),
    }
}
