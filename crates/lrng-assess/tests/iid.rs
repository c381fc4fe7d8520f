//! The IID track, on sources whose nature is known.

use lrng_assess::{
    Iid, IidEvidence, RestartOptions, RestartOutcome, assess_iid, restart_test_with_options,
};

fn noise(len: usize, end: u8) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(|_| rng.u8(..end)).collect()
}

fn test(samples: &[u8]) -> Iid {
    assess_iid(samples, None, |_| {}).unwrap()
}

fn verdict(found: &Iid, name: &str) -> Option<bool> {
    found
        .tests
        .iter()
        .find(|it| it.name == name)
        .unwrap()
        .passed
}

#[test]
fn independent_samples_pass_and_get_the_same_result_each_time() {
    for end in [2, 3, 16] {
        let samples = noise(5000, end);
        let found = test(&samples);
        assert!(found.passed(), "{found:#?}");
        assert_eq!(found.tests.len(), 22);
        let shortfall = f64::from(end).log2() - found.estimate.h_original;
        assert!(0.0 < shortfall && shortfall < 0.5, "{shortfall}");
        assert_eq!(found, test(&samples));
    }
}

#[test]
fn each_kind_of_dependence_fails_the_test_that_looks_for_it() {
    type Fault = fn(&mut [u8]);
    let faults: [(&str, Fault); 4] = [
        ("chi_square_independence", |s| {
            (1..s.len()).step_by(4).for_each(|at| s[at] = s[at - 1]);
        }),
        ("chi_square_goodness_of_fit", |s| {
            s[..150].iter_mut().for_each(|it| *it /= 2);
        }),
        ("longest_repeated_substring", |s| s.copy_within(..30, 300)),
        ("periodicity_16", |s| {
            (16..s.len()).step_by(3).for_each(|at| s[at] = s[at - 16]);
        }),
    ];
    for (name, fault) in faults {
        let mut samples = noise(600, 4);
        fault(&mut samples);
        let found = test(&samples);
        assert_eq!(verdict(&found, name), Some(false), "{name}");
        assert!(!found.passed());
    }
}

#[test]
fn a_test_without_a_degree_of_freedom_does_not_pass() {
    let mut samples = vec![0; 500];
    samples[250] = 1;
    let found = test(&samples);
    assert_eq!(verdict(&found, "chi_square_independence"), None);
    assert!(!found.passed());
    let freedom = |it| matches!(it, IidEvidence::ChiSquare { freedom: 0, .. });
    assert!(freedom(found.tests[0].evidence));
    assert!(!test(&noise(19, 255)).passed());
}

#[test]
fn the_restart_test_uses_the_iid_estimate_only_on_iid_rows() {
    let samples = noise(10_000, 4);
    let mut options = RestartOptions::default();
    options.row_len = 10;
    let rows_estimate = |samples: &[u8], options| {
        let found = restart_test_with_options(samples, None, 1.0, options, |_| {}).unwrap();
        match found.outcome {
            RestartOutcome::Passed { h_rows, .. }
            | RestartOutcome::ValidationFailed { h_rows, .. } => h_rows,
            RestartOutcome::SanityFailed => panic!("{found:?}"),
        }
    };
    let mut on_iid_track = options;
    on_iid_track.iid = true;
    let expected = test(&samples).estimate.h_original;
    assert_eq!(rows_estimate(&samples, on_iid_track), expected);

    let mut doubled = samples;
    doubled.copy_within(..50, 5000);
    let cautious = rows_estimate(&doubled, options);
    assert_eq!(rows_estimate(&doubled, on_iid_track), cautious);
}
