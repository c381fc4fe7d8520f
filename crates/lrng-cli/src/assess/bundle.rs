//! `lrng assess --bundle`: both assessments of this machine's jitter, and all that they rest on.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use lrng_assess::RestartOutcome;
use serde_json::Value;

use super::data::Data;
use super::report::{Outcome, Report};
use super::{Args, claims, cutoffs, estimate, html, json, print_warnings, text};
use crate::output::{Output, Request};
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

/// What an estimate is multiplied by each time that the restart test refutes it.
const LOWERING: f64 = 0.95;

pub(super) fn run(directory: &Path, args: &Args) -> anyhow::Result<ExitCode> {
    let name = directory.display();
    fs::create_dir_all(directory).with_context(|| format!("cannot create {name}"))?;
    let open = |name| Output::open(&directory.join(name), Request::text(args.force));
    let outputs: Vec<Output> = FILES.into_iter().map(open).collect::<anyhow::Result<_>>()?;
    let summary_output = open(SUMMARY)?;

    // Both are recorded first, so that no estimator runs between or beside them.
    let (samples, sample_stamps) = Data::record(args)?;
    let (rows, row_stamps) = Data::record_restarts(args)?;
    let first = estimate(samples, None, args)?;
    let second = restart(rows, &first, args)?;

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
    for ((name, output), content) in FILES.into_iter().zip(outputs).zip(contents) {
        summary["files"][name] = evidence::sha256(&content).into();
        output.write(|out| Ok(out.write_all(&content)?))?;
    }
    summary_output.write(|out| Ok(out.write_all(&pretty(&summary))?))?;

    reports.into_iter().for_each(print_warnings);
    let mut out = io::stdout().lock();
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

/// The restart test of the user's estimate, or else of the first result. That is lowered until the
/// test passes, for as long as it would cover the credit: an estimate from one process need not
/// hold in all.
fn restart(rows: Data, first: &Report, args: &Args) -> anyhow::Result<Report> {
    let highest = first.assessed();
    let mut report = estimate(rows, Some(args.restart.unwrap_or(highest)), args)?;
    let floor = report
        .highest_claim()
        .map_or(highest, |it| it.bits() + report.rounding_bits());
    let mut is_lowered = false;
    while let Outcome::Restart { h_initial, test } = &report.outcome
        && args.restart.is_none()
        && !matches!(test.outcome, RestartOutcome::Passed { .. })
        && h_initial * LOWERING > floor
    {
        let lower = h_initial * LOWERING;
        report = estimate(report.data, Some(lower), args)?;
        is_lowered = true;
    }
    report.warnings.extend(is_lowered.then(|| {
        format!(
            "the restart test failed at the first result, {highest:.6} bits, so H_I was lowered"
        )
    }));
    Ok(report)
}
