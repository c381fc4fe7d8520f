//! Compares with the results of NIST's tool on its own sample files.

use std::collections::BTreeMap;
use std::path::Path;

use lrng_assess::{Conditioning, IidEvidence, RestartOutcome, assess, assess_iid, restart_test};

const TOLERANCE: f64 = 1e-9;

fn read(name: &str) -> Vec<u8> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let path = root.join("../shared/vectors/sp800-90b").join(name);
    std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn rows<const N: usize>(name: &str) -> Vec<[String; N]> {
    let text = String::from_utf8(read(name)).unwrap();
    let fields = |line: &str| line.split('\t').map(String::from).collect::<Vec<_>>();
    let lines = text.lines().skip(1);
    lines.map(|line| fields(line).try_into().unwrap()).collect()
}

/// Returns the difference.
#[track_caller]
fn assert_close(got: f64, expected: &str, what: &str) -> f64 {
    let difference = (got - expected.parse::<f64>().unwrap()).abs();
    assert!(difference <= TOLERANCE, "{what}: {got}, not {expected}");
    difference
}

#[test]
#[ignore = "needs ../shared"]
fn every_estimate_matches() {
    let mut files = BTreeMap::<_, BTreeMap<_, _>>::new();
    for [file, bits, estimator, form, value] in rows("expected.tsv") {
        let expected = files.entry((file, bits)).or_default();
        expected.insert(format!("{estimator} {form}"), value);
    }

    let (mut compared, mut worst) = (0, 0.0_f64);
    for ((file, bits), expected) in files {
        let result = assess(&read(&file), None).unwrap();
        assert_eq!(result.bits_per_sample.to_string(), bits, "{file}");
        assert_eq!(result.skipped, [], "{file}");

        let mut got = BTreeMap::new();
        for e in &result.estimates {
            got.insert(format!("{} {}", e.estimator, e.form), e.min_entropy);
        }
        got.insert("H_original literal".into(), result.h_original);
        got.extend(
            result
                .h_bitstring
                .map(|h| ("H_bitstring bitstring".into(), h)),
        );
        got.insert("assessed overall".into(), result.assessed);

        assert!(got.keys().eq(expected.keys()), "{file}: {got:?}");
        for (name, value) in expected {
            worst = worst.max(assert_close(got[&name], &value, &format!("{file} {name}")));
            compared += 1;
        }
    }
    assert_eq!(compared, 180);
    println!("{compared} values, differing by at most {worst:.1e}");
}

#[test]
#[ignore = "needs ../shared"]
fn every_restart_result_matches() {
    let rows = rows("restart.tsv");
    assert_eq!(rows.len(), 7);
    for [file, bits, h_initial, max_count, cutoff, outcome, h_r, h_c] in rows {
        let what = format!("{file} at {h_initial}");
        let h_initial: f64 = h_initial.parse().unwrap();
        let result = restart_test(&read(&file), Some(bits.parse().unwrap()), h_initial).unwrap();
        assert_eq!(result.max_count.to_string(), max_count, "{what}");
        // The tool's cutoff comes from a random simulation.
        assert!(
            result.cutoff.abs_diff(cutoff.parse().unwrap()) <= 2,
            "{what}"
        );

        let (name, estimates) = match result.outcome {
            RestartOutcome::SanityFailed => ("sanity_fail", None),
            RestartOutcome::ValidationFailed {
                h_rows, h_columns, ..
            } => ("validation_fail", Some((h_rows, h_columns))),
            RestartOutcome::Passed {
                h_rows,
                h_columns,
                assessed,
                ..
            } => {
                assert_eq!(assessed, h_rows.min(h_columns).min(h_initial), "{what}");
                ("pass", Some((h_rows, h_columns)))
            }
        };
        assert_eq!(name, outcome, "{what}");
        if let Some((h_rows, h_columns)) = estimates {
            assert_close(h_rows, &h_r, &what);
            assert_close(h_columns, &h_c, &what);
        }
    }
}

/// The tool's name for each permutation test, in order.
fn permutation_names() -> Vec<String> {
    let plain = "excursion numDirectionalRuns lenDirectionalRuns numIncreasesDecreases \
        numRunsMedian lenRunsMedian avgCollision maxCollision";
    let lagged = |name| [1, 2, 8, 16, 32].map(|lag| format!("{name}({lag})"));
    let mut names = Vec::from_iter(plain.split(' ').map(String::from));
    names.extend(["periodicity", "covariance"].into_iter().flat_map(lagged));
    names.push("compression".into());
    names
}

#[test]
#[ignore = "needs ../shared"]
fn every_iid_statistic_matches() {
    let mut files = BTreeMap::<_, BTreeMap<_, _>>::new();
    for [file, _, quantity, value] in rows("iid.tsv") {
        files.entry(file).or_default().insert(quantity, value);
    }
    assert_eq!(files.len(), 6);
    for (file, expected) in files {
        let found = assess_iid(&read(&file), None, |_| {}).unwrap();
        let check = |quantity: &str, got: f64| {
            let expected: f64 = expected[quantity].parse().unwrap();
            let is_close = (got - expected).abs() <= TOLERANCE * expected.abs();
            assert!(is_close, "{file} {quantity}: {got}, not {expected}");
        };
        check("H_original", found.estimate.h_original);
        check("Assessed min entropy", found.estimate.assessed);
        let mut permutations = permutation_names().into_iter();
        let mut chi_squares = ["independence", "goodness of fit"].into_iter();
        for test in &found.tests {
            match test.evidence {
                IidEvidence::ChiSquare { freedom, p_value } => {
                    let name = format!("Chi square {}", chi_squares.next().unwrap());
                    check(&format!("{name}: T"), test.statistic);
                    check(&format!("{name}: df"), freedom as f64);
                    check(&format!("{name}: P-value"), p_value);
                }
                IidEvidence::Repeat {
                    p_collision,
                    p_value,
                } => {
                    check("LRS: W", test.statistic);
                    check("LRS: P_col", p_collision);
                    check("LRS: Pr(X >= 1)", p_value);
                }
                IidEvidence::Shuffles { .. } => {
                    check(&permutations.next().unwrap(), test.statistic);
                }
            }
        }
        assert_eq!(permutations.next(), None);
        // This file's periodicity lies at the cutoff, where the verdict depends on the shuffles.
        if file != "rand4_short.bin" {
            let passed = !expected.values().any(|it| it == "Failed");
            assert_eq!(found.passed(), passed, "{file}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_conditioning_result_matches() {
    let rows = rows("conditioning.tsv");
    assert_eq!(rows.len(), 11);
    for [vetted, n_in, n_out, nw, h_in, h_prime, h_out] in rows {
        let function = Conditioning {
            n_in: n_in.parse().unwrap(),
            n_out: n_out.parse().unwrap(),
            nw: nw.parse().unwrap(),
            h_prime: (vetted == "no").then(|| h_prime.parse().unwrap()),
        };
        let got = function.output_entropy(h_in.parse().unwrap()).unwrap();
        assert_close(got, &h_out, &format!("{function:?}"));
    }
}
