//! What the IID tests found, in the words that every format shares.

use lrng_assess::{Iid, IidEvidence, IidTest};
use serde_json::{Value, json};

use super::report::{Outcome, Report};

/// Each test that ran, with the order in which it read the samples.
pub(super) fn tests(report: &Report) -> Vec<(&'static str, &IidTest)> {
    let sets = match (&report.iid, &report.outcome) {
        (Some(found), _) => vec![("samples", &found.tests)],
        (_, Outcome::Restart { test, .. }) => Vec::from_iter(
            ["rows", "columns"]
                .into_iter()
                .zip(test.iid_tests.iter().flatten()),
        ),
        _ => Vec::new(),
    };
    let each = sets
        .into_iter()
        .map(|(order, tests)| tests.iter().map(move |it| (order, it)));
    each.flatten().collect()
}

pub(super) const HEADINGS: [&str; 4] = ["IID test", "statistic", "judged by", "result"];

pub(super) fn table(report: &Report) -> Vec<[String; 4]> {
    let row = |(order, test): (&str, &IidTest)| {
        let evidence = match test.evidence {
            IidEvidence::ChiSquare { freedom, p_value } => format!("p {p_value:.6}, df {freedom}"),
            IidEvidence::Repeat { p_value, .. } => format!("p {p_value:.6}"),
            IidEvidence::Shuffles {
                greater,
                equal,
                less,
            } => {
                format!("{greater} above, {equal} equal, {less} below")
            }
        };
        let result = match test.passed {
            Some(true) => "passed",
            Some(false) => "FAILED",
            None => "undecided",
        };
        let name = match order {
            "samples" => test.name.into(),
            _ => format!("{order}: {}", test.name),
        };
        let places = if test.statistic.fract() == 0.0 { 0 } else { 4 };
        [
            name,
            format!("{:.places$}", test.statistic),
            evidence,
            result.into(),
        ]
    };
    tests(report).into_iter().map(row).collect()
}

pub(super) fn tests_json(report: &Report) -> Value {
    let describe = |(order, test): (&str, &IidTest)| {
        let mut value = match test.evidence {
            IidEvidence::ChiSquare { freedom, p_value } => {
                json!({"df": freedom, "p_value": p_value})
            }
            IidEvidence::Repeat {
                p_collision,
                p_value,
            } => {
                json!({"p_collision": p_collision, "p_value": p_value})
            }
            IidEvidence::Shuffles {
                greater,
                equal,
                less,
            } => {
                json!({"greater": greater, "equal": equal, "less": less})
            }
        };
        value["test"] = test.name.into();
        value["of"] = order.into();
        value["statistic"] = test.statistic.into();
        value["passed"] = json!(test.passed);
        value
    };
    tests(report).into_iter().map(describe).collect()
}

/// The IID track's estimate, whether or not it holds, and the samples' centre as the tests take it.
pub(super) fn estimate_json(found: &Iid, samples: &[u8]) -> Value {
    let (mut sorted, len) = (samples.to_vec(), samples.len());
    let middles = match found.estimate.distinct_values {
        2 => [0, len - 1],
        _ => [(len - 1) / 2, len / 2],
    };
    let [low, high] = middles.map(|at| f64::from(*sorted.select_nth_unstable(at).1));
    json!({
        "assessed": found.estimate.assessed,
        "h_original": found.estimate.h_original,
        "h_bitstring": found.estimate.h_bitstring,
        "mean": samples.iter().map(|&it| f64::from(it)).sum::<f64>() / len as f64,
        "median": low.midpoint(high),
    })
}
