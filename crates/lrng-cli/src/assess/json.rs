//! The report for a program. A field that does not apply is null.

use lrng::Profile;
use lrng_assess::RestartOutcome;
use serde_json::{Value, json};

use super::iid;
use super::report::{Outcome, Report, restart_estimates};
use crate::evidence;

/// The result and its evidence, without the estimators' figures.
pub(super) fn head(report: &Report) -> Value {
    let data = &report.data;
    let credits = report.claims.iter().map(|&claim| {
        json!({
            "profile": claim.profile.map(Profile::name),
            "rate": claim.bits(),
            "margin": report.margin(claim),
            "covered": report.covers(claim),
        })
    });
    json!({
        "assessed": report.assessed(),
        "passed": report.passed(),
        "credits": credits.collect::<Value>(),
        "samples": data.samples.len(),
        "bits_per_sample": report.bits_per_sample(),
        "clock_step": data.deltas.as_ref().map(|deltas| deltas.step),
        "workload": data.workload,
        "warnings": report.warnings,
        "iid": report.is_iid(),
        "input": {"name": data.name, "sha256": data.sha256},
        "samples_sha256": evidence::sha256(&data.samples),
        "counter_bits": data.counter.map(|it| it.bits),
        "counts_down": data.counter.map(|it| it.counts_down),
        "recording": data.recording,
        "options": report.options,
        "version": evidence::VERSION,
        "build": evidence::build(),
    })
}

pub(super) fn value(report: &Report) -> Value {
    let mut value = head(report);
    if report.is_iid().is_some() {
        value["iid_tests"] = iid::tests_json(report);
    }
    if let Some(found) = &report.iid {
        value["iid_estimate"] = iid::estimate_json(found, &report.data.samples);
    }
    match &report.outcome {
        Outcome::Estimates(found) => {
            value["h_original"] = json!(found.h_original);
            value["h_bitstring"] = json!(found.h_bitstring);
            let estimates = found.estimates.iter().map(|it| {
                json!({
                    "estimator": it.estimator.name(),
                    "form": it.form.name(),
                    "min_entropy": it.min_entropy,
                })
            });
            value["estimates"] = estimates.collect();
        }
        Outcome::Restart { h_initial, test } => {
            let (rows, columns) = restart_estimates(test).unzip();
            value["outcome"] = json!(match test.outcome {
                RestartOutcome::SanityFailed => "sanity_fail",
                RestartOutcome::ValidationFailed { .. } => "validation_fail",
                RestartOutcome::Passed { .. } => "pass",
            });
            value["h_i"] = json!(h_initial);
            value["h_r"] = json!(rows);
            value["h_c"] = json!(columns);
            value["x_max"] = json!(test.max_count);
            value["x_cutoff"] = json!(test.cutoff);
        }
    }
    value
}
