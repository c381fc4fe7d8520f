//! `lrng assess --bundle`: both assessments of this machine's jitter, and all that they rest on.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use lrng_assess::RestartOutcome;
use serde_json::Value;

use super::data::Data;
use super::report::{Outcome, Report};
use super::{Args, claims, cutoffs, estimate, html, json, print_warnings, text};
use crate::console;
use crate::output::{self, Distinct, Output, Request};
use crate::{evidence, stamps};

const FILES: [&str; 8] = [
    "samples.bin",
    "samples-stamps.txt",
    "samples.json",
    "restarts.bin",
    "restarts-stamps.txt",
    "restarts.json",
    "cutoffs.json",
    "report.html",
];

/// It has the verdict, and the SHA-256 of each of the other files.
const SUMMARY: &str = "bundle.json";

pub(super) fn run(directory: &Path, args: &Args) -> anyhow::Result<ExitCode> {
    let name = directory.display();
    let _unless_filled =
        output::create_directory(directory).with_context(|| format!("cannot create {name}"))?;
    let mut files = Distinct::default();
    files.writes(Path::new("-"))?;
    let mut open = |name| files.open(&directory.join(name), Request::text(args.force));
    let outputs: Vec<Output> = FILES
        .into_iter()
        .map(&mut open)
        .collect::<anyhow::Result<_>>()?;
    let summary_output = open(SUMMARY)?;

    // Both are recorded first, so that no estimator runs between or beside them.
    let (samples, sample_stamps) = Data::record(args)?;
    let (rows, row_stamps) = Data::record_restarts(args)?;
    let first = estimate(samples, None, args)?;
    let second = restart(rows, first.assessed(), args)?;

    let reports = [&first, &second];
    let lower = if second.assessed() <= first.assessed() {
        &second
    } else {
        &first
    };
    let passed = reports.iter().all(|it| it.passed() == Some(true));
    let verdict = format!(
        "The bundle {}. It rests on the lower of its two results, {:.6} bits a sample.",
        if passed { "passed" } else { "FAILED" },
        lower.assessed()
    );
    let cutoffs = cutoffs::of(&claims(args));
    let pretty = |value: &Value| format!("{value:#}\n").into_bytes();
    let contents: [Vec<u8>; FILES.len()] = [
        first.data.samples.clone(),
        stamps::to_text(&sample_stamps),
        pretty(&json::value(&first)),
        second.data.samples.clone(),
        stamps::to_text(&row_stamps),
        pretty(&json::value(&second)),
        pretty(&cutoffs),
        html::bundle(passed, &verdict, reports, &cutoffs)
            .0
            .into_bytes(),
    ];

    let mut summary = json::head(lower);
    summary["passed"] = passed.into();
    summary["warnings"] = serde_json::json!([&first.warnings[..], &second.warnings].concat());
    summary["results"] =
        serde_json::json!({"samples": first.assessed(), "restarts": second.assessed()});
    let mut staged = Vec::new();
    for ((name, output), content) in FILES.into_iter().zip(outputs).zip(contents) {
        summary["files"][name] = evidence::sha256(&content).into();
        staged.push(output.stage_bytes(&content)?);
    }
    staged.push(summary_output.stage_bytes(&pretty(&summary))?);
    output::commit(staged)?;

    reports.into_iter().for_each(print_warnings);
    let mut out = console::out();
    if args.json {
        out.write_all(&pretty(&summary))?;
    } else {
        for report in reports {
            text::write(&mut out, report)?;
            writeln!(out)?;
        }
        writeln!(out, "{verdict}")?;
    }
    Ok(ExitCode::from(u8::from(!passed)))
}

/// The restart test of the user's estimate, or else of the one that was `measured` in one process.
///
/// If the restarts refute that, the credit is tested in its place, as the submitter's estimate of
/// SP 800-90B 3.1.3. No figure in between is tried: one that is tuned until the test passes has not
/// been tested.
fn restart(rows: Data, measured: f64, args: &Args) -> anyhow::Result<Report> {
    let report = estimate(rows, Some(args.restart.unwrap_or(measured)), args)?;
    let is_refuted = matches!(&report.outcome, Outcome::Restart { test, .. }
        if !matches!(test.outcome, RestartOutcome::Passed { .. }));
    // The sum is rounded up, so that the whole credit is left when the margin takes the bit off.
    let credit = (report.highest_claim()).map(|it| (it.bits() + report.rounding_bits()).next_up());
    match credit {
        Some(credit) if is_refuted && args.restart.is_none() && credit < measured => {
            let mut report = estimate(report.data, Some(credit), args)?;
            report.warnings.push(format!(
                "the restart test FAILED at the first result, {measured:.6} bits, so H_I is only \
                 what the credit needs"
            ));
            Ok(report)
        }
        _ => Ok(report),
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches};

    use super::*;
    use crate::deltas::{Deltas, Mask};

    #[test]
    fn after_a_refuted_estimate_only_the_credit_is_tested() {
        let command = Args::augment_args(clap::Command::new("assess"));
        let args = Args::from_arg_matches(&command.get_matches_from(["assess"])).unwrap();
        // Both sources have a fine clock and 2 bits a sample, but one starts the same way each time.
        for starts_alike in [false, true] {
            let mut rng = fastrand::Rng::with_seed(1);
            let delta = |at| match starts_alike && at % 1000 == 0 {
                true => 8,
                false => rng.i64(8..12),
            };
            let deltas = Deltas::new((0..1_000_000).map(delta).collect(), 0);
            let rows = Data {
                samples: deltas.samples(Mask::low(8)),
                deltas: Some(deltas),
                ..Data::default()
            };
            let report = restart(rows, 3.5, &args).unwrap();
            let expected = if starts_alike { 0.0 } else { 4.0 / 3.0 };
            assert!((report.assessed() - expected).abs() < 1e-9);
            assert_eq!(report.passed(), Some(!starts_alike));
            assert!(report.warnings.concat().contains("FAILED at the first"));
        }
    }
}
