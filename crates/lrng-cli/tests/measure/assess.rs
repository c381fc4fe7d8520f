//! Assessing files, and this machine.

use serde_json::json;

use crate::{Desk, noise, number, stamps};

#[test]
fn the_table_marks_the_estimate_that_sets_the_result() {
    let desk = Desk::with("f", noise(20_000, 16));
    let json = desk.expect("assess f --json", 0).json();
    let assessed = number(&json["assessed"]);
    assert!(2.5 < assessed && assessed < 4.0, "{json}");
    let per_bit = number(&json["h_bitstring"]);
    assert_eq!(assessed, number(&json["h_original"]).min(4.0 * per_bit));
    assert_eq!(json["estimates"].as_array().unwrap().len(), 17);
    assert!(json["passed"].is_null());

    let run = desk.expect("assess f", 0);
    let marked: Vec<_> = run.out.lines().filter(|it| it.contains("lowest")).collect();
    assert_eq!(marked.len(), 1);
    assert!(marked[0].ends_with(&format!("{assessed:.6}  <- lowest")));
    assert!(run.err.contains("only 20000 samples"));
}

#[test]
fn a_mask_or_a_width_picks_the_bits() {
    let low = noise(5000, 4);
    let desk = Desk::with("low", &low);
    desk.put("high", Vec::from_iter(low.iter().map(|it| it << 5 | 0x85)));
    desk.put("stamps", stamps(1.0, &low));
    let expected = desk.expect("assess low --json", 0).json();
    for line in ["high --mask 0x60", "stamps --stamps --bits 2"] {
        let json = desk.expect(&format!("assess {line} --json"), 0).json();
        assert_eq!(json["estimates"], expected["estimates"], "{line}");
    }
    desk.refuses("assess high --mask 0x0f", "mask 0x0f: the data is constant");
    desk.refuses(
        "assess high --mask 0x180",
        "too wide for samples of one byte",
    );
}

#[test]
fn a_coarse_clocks_rounding_is_not_entropy() {
    let coin = noise(20_000, 2);
    let desk = Desk::with("coin", &coin);
    let expected = desk.expect("assess coin --json", 0).json();
    for step in [1.0, 2.0, 24.45, 41.6667, 256.0] {
        desk.put("f", stamps(step, &coin));
        let json = desk.expect("assess f --stamps --json", 0).json();
        assert!((number(&json["clock_step"]) - step).abs() < 0.05, "{json}");
        assert_eq!(json["assessed"], expected["assessed"], "{step}");
    }
}

#[test]
fn rounding_by_a_step_too_fine_to_find_covers_no_credit() {
    // Under an eighth of a bit a sample.
    let waits = Vec::from_iter(noise(50_000, 14).iter().map(|&it| u8::from(it == 0)));
    let desk = Desk::new();
    for step in [1.0, 1.618, 2.4391] {
        desk.put("f", stamps(step, &waits));
        desk.expect("assess f --stamps --rate 1/8", 1);
    }
}

#[test]
fn a_clock_without_noise_covers_no_credit() {
    let ticking = |i: u32| format!("{}\n", ((f64::from(i) * 122.37).floor() * 24.45) as u64);
    let desk = Desk::with("f", String::from_iter((0..20_000).map(ticking)));
    let json = desk
        .expect("assess f --stamps --rate 1/64 --json", 1)
        .json();
    assert!(number(&json["assessed"]) < 0.01, "{json}");
}

#[test]
fn a_rate_decides_the_exit_code() {
    Desk::with("f", noise(9999, 4)).refuses("assess f --rate 1/2", "takes 10000 samples");
    let desk = Desk::with("f", noise(10_000, 4));
    let covered = desk.expect("assess f --rate 1/2 --json", 0).json();
    let margin = number(&covered["credits"][0]["margin"]);
    assert_eq!(margin, 2.0 * number(&covered["assessed"]));
    assert_eq!(covered["passed"], true);
    let short = desk.expect("assess f --rate 2", 1);
    assert!(short.out.contains("A credit of 2 is NOT covered"));
}

#[test]
fn stamp_files_as_people_save_them_give_the_same_result() {
    let clean = stamps(1.0, &noise(5000, 50));
    let desk = Desk::with("f", &clean);
    let expected = desk.expect("assess f --stamps --json", 0).result();
    let messy = clean.replace('\n', " \r\n\r\n  ");
    desk.put("f", format!("\u{feff}Time stamp\r\n{messy}"));
    assert_eq!(
        desk.expect("assess f --stamps --json", 0).result(),
        expected
    );
}

#[test]
fn samples_that_are_not_iid_do_not_get_the_iid_estimate() {
    let independent = noise(4000, 4);
    let desk = Desk::with("f", &independent);
    let cautious = desk.expect("assess f --json", 0).json();
    assert!(cautious["iid"].is_null());
    let json = desk.expect("assess f --iid --json", 0).json();
    assert_eq!([&json["iid"], &json["passed"]], [true, true]);
    assert_eq!(json["assessed"], json["iid_estimate"]["assessed"]);
    assert!(number(&json["assessed"]) > number(&cautious["assessed"]));

    desk.put("f", independent[..150].repeat(2));
    let cautious = desk.expect("assess f --json", 0).result();
    let run = desk.expect("assess f --iid --json --html page", 1);
    assert_eq!(run.json()["iid"], false);
    assert_eq!(run.result(), cautious);
    assert!(desk.text("page").contains("NOT shown to be IID"));
}

#[test]
fn conditioning_is_vetted_unless_its_output_was_estimated() {
    let h_out = |options: &str| {
        let run = Desk::new().expect(&format!("conditioning --json {options}"), 0);
        number(&run.json()["h_out"])
    };
    assert_eq!(h_out("--n-in 768 --n-out 256 --h-in 256"), 255.0);
    assert_eq!(h_out("--n-in 2048 --n-out 512 --nw 256 --h-in 400"), 256.0);
    assert_eq!(
        h_out("--n-in 1024 --n-out 64 --h-in 512 --h-prime 0.5"),
        32.0
    );
    Desk::new().refuses(
        "conditioning --n-in 8 --n-out 8 --h-in 9",
        "h_in from 0 to n_in",
    );
}

#[test]
fn unusable_input_is_refused_by_its_cause() {
    let text = stamps(1.0, &noise(100, 9));
    let steady = stamps(7.0, &[0; 100]);
    for (content, options, cause) in [
        (&b""[..], "", "f: the data is empty"),
        (&[7; 5000], "", "constant: every sample is 7"),
        (&[1, 2, 3], "", "too short"),
        (&noise(100, 17), " --bits 4", "too wide for 4-bit samples"),
        (&noise(100, 4), " --bits 9", "9 is not in 1..=8"),
        (text.as_bytes(), "", "f is text"),
        (text.as_bytes(), " --bits 8", "f is text"),
        (b"", " --stamps", "holds no time stamps"),
        (b"5\n", " --stamps", "too short"),
        (b"5\n6\nx7\n", " --stamps", "line 3"),
        (&noise(100, 255), " --stamps", "--format"),
        (steady.as_bytes(), " --stamps", "the data is constant"),
        (&noise(100, 4), " --restart 1", "needs 1000 rows"),
        (text.as_bytes(), " --stamps --restart 1", "needs 1000 rows"),
        (&noise(100, 4), " --restart 1/0", "from 0 to 8"),
        (&noise(100, 4), " --restart nan", "from 0 to 8"),
    ] {
        Desk::with("f", content).refuses(&format!("assess f{options}"), cause);
    }
    let desk = Desk::with("f", text);
    desk.expect("assess f --binary", 0);
    desk.refuses("assess missing", "cannot open missing");
    desk.refuses("assess .", "cannot read .");
    desk.refuses("assess /dev/zero", "the limit is 20000000 samples");
}

#[test]
fn the_restart_test_reads_rows_of_samples_or_of_stamps() {
    let coin = noise(1_000_000, 2);
    let desk = Desk::with("bytes", &coin);
    let expected = desk.expect("assess bytes --restart 0.7 --json", 0).json();
    assert_eq!(expected["outcome"], "pass");
    assert_eq!(expected["assessed"], 0.7);

    // Rows of 1,024 stamps, as the kernel module keeps them.
    let row = |row: &[u8]| stamps(24.45, &[row, &[1; 23]].concat());
    desk.put("stamps", String::from_iter(coin.chunks(1000).map(row)));
    let json = (desk.expect("assess stamps --stamps --restart 0.7 --json", 0)).json();
    for field in ["h_r", "h_c", "x_max"] {
        assert_eq!(number(&json[field]), number(&expected[field]));
    }

    desk.put("same", coin[..1000].repeat(1000));
    let run = desk.expect("assess same --restart 2/3", 1);
    assert!(run.out.contains("FAILED its sanity check"), "{}", run.out);
}

#[test]
fn restart_rows_of_another_length_are_not_cut_anew() {
    let mut waits = noise(1001 * 999, 200);
    waits.iter_mut().step_by(999).for_each(|first| *first = 7);
    let rows = waits.chunks(999).map(|row| stamps(1.0, row));
    let desk = Desk::with("short", String::from_iter(rows));
    let json = desk
        .expect("assess short --stamps --restart 3 --json", 1)
        .json();
    assert_eq!(
        [&json["outcome"], &json["x_max"]],
        [&json!("sanity_fail"), &json!(1000)]
    );

    let mut long = noise(1000 * 1024, 200);
    long.iter_mut().step_by(1024).for_each(|first| *first = 7);
    desk.put("long", long);
    desk.refuses("assess long --restart 3", "--row-length");
    desk.expect("assess long --restart 3 --row-length 1024", 1);

    desk.put("sound", noise(1000 * 20, 4));
    desk.refuses(
        "assess sound --restart 1 --row-length 20",
        "a pass takes at least 1000",
    );
}

/// How much entropy there is depends on the machine, so this checks that the verdict follows it.
#[test]
fn with_no_file_each_profile_is_judged_by_this_machines_jitter() {
    let desk = Desk::new();
    let run = desk.run("assess --samples 20000 --json");
    let json = run.json();
    let covered = number(&json["credits"][0]["margin"]) >= 1.0;
    assert_eq!(run.code, i32::from(!covered));
    assert_eq!(json["samples"], 20_000);
    let credits = json["credits"].as_array().unwrap();
    let profiles: Vec<_> = credits.iter().map(|it| &it["profile"]).collect();
    assert_eq!(profiles, ["standard", "independent", "sp800-90c", "kernel"]);
    assert!(credits.iter().all(|it| it["covered"] == covered));

    // No estimate of 8-bit samples reaches 8.
    let run = desk.expect("assess --samples 10000 --rate 8", 1);
    assert!(run.out.contains("A credit of 8 is NOT covered"), "{run:?}");
}
