//! What ties a result to its input, and the bundle.

use lrng_core::{HashKind, Hasher};
use serde_json::Value;

use crate::{Desk, noise, number};

fn sha256(desk: &Desk, name: &str) -> String {
    let mut hasher = Hasher::new(HashKind::Sha256);
    hasher.update(&desk.get(name).unwrap());
    base16ct::lower::encode_string(hasher.finish(&mut [0; 64]))
}

#[test]
fn each_form_of_a_report_names_the_input_the_options_and_the_build() {
    let rows = noise(3000, 4).into_iter().map(|it| format!("{it:40}\r\n"));
    let desk = Desk::with("f", format!("\u{feff}{}", String::from_iter(rows)));
    let line = "assess f --format decimal --mask 0x3";
    let json = desk
        .expect(&format!("{line} --json --html page --export out"), 0)
        .json();
    assert_eq!(json["input"]["sha256"], sha256(&desk, "f"));
    assert_eq!(json["samples_sha256"], sha256(&desk, "out"));
    assert_eq!(json["options"]["mask"], "0x03");
    assert_eq!(json["version"], env!("CARGO_PKG_VERSION"));
    let executable = sha256(&desk, env!("CARGO_BIN_EXE_lrng"));
    assert_eq!(json["build"]["sha256"], executable);
    for report in [desk.text("page"), desk.expect(line, 0).out] {
        for part in [&sha256(&desk, "f"), &executable, "format decimal", "rustc "] {
            assert!(report.contains(part), "{part}");
        }
    }
}

#[test]
fn no_output_replaces_the_input_or_another_output() {
    let samples = noise(5000, 4);
    let desk = Desk::with("f", &samples);
    for options in ["--html ./f", "--export f", "--html new --export new"] {
        desk.refuses(&format!("assess f --force {options}"), "would overwrite");
        assert_eq!(
            [desk.get("f"), desk.get("new")],
            [Some(samples.clone()), None]
        );
    }
}

#[test]
fn a_recordings_description_follows_it_only_while_it_is_unchanged() {
    let desk = Desk::new();
    desk.expect("record --samples 5000 --stamps -o f --metadata", 0);
    let about: Value = serde_json::from_str(&desk.text("f.json")).unwrap();
    for field in ["kernel", "clock", "clock_step", "workload", "architecture"] {
        assert!(!about[field].is_null(), "{about}");
    }
    let json = desk.expect("assess f --stamps --json", 0).json();
    assert_eq!(json["recording"], about);
    assert_eq!(json["workload"], about["workload"]);

    desk.put("f", noise(5000, 4));
    let run = desk.expect("assess f --json", 0);
    assert!(run.json()["recording"].is_null() && run.err.contains("another recording"));
    desk.refuses("record -o - --metadata", "must name one");
}

/// How much entropy there is depends on the machine, so this checks that the verdict follows it.
#[test]
fn a_bundle_has_all_that_its_verdict_rests_on() {
    let desk = Desk::new();
    let run = desk.run("assess --bundle d --samples 10000 --json");
    let read =
        |name: &str| serde_json::from_str::<Value>(&desk.text(&format!("d/{name}"))).unwrap();
    let (summary, first, second) = (run.json(), read("samples.json"), read("restarts.json"));
    assert_eq!(summary, read("bundle.json"));
    let lower = number(&first["assessed"]).min(number(&second["assessed"]));
    assert_eq!(number(&summary["assessed"]), lower);
    let passed = first["passed"] == true && second["passed"] == true;
    assert_eq!(
        (&summary["passed"], run.code),
        (&passed.into(), i32::from(!passed))
    );

    let files = summary["files"].as_object().unwrap();
    assert_eq!(files.len(), 8);
    for (name, digest) in files {
        assert_eq!(*digest, sha256(&desk, &format!("d/{name}")));
    }
    assert_eq!(desk.get("d/restarts.bin").unwrap().len(), 1_000_000);
    assert_eq!(
        read("cutoffs.json")[0]["repetition_count"]["intermittent"],
        91
    );
    let again = desk
        .expect("assess d/samples-stamps.txt --stamps --json", 0)
        .json();
    assert_eq!(again["estimates"], first["estimates"]);
    desk.refuses("assess --bundle d", "--force overwrites it");
}
