//! Recording. The kernel module's file is stood in for by one of the same format.

use crate::{Desk, noise, stamps};

fn numbers(text: &str) -> Vec<u64> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn jitter_is_recorded_for_assess_and_for_health() {
    let desk = Desk::new();
    desk.expect("record --samples 5000 -o bytes", 0);
    assert_eq!(desk.get("bytes").unwrap().len(), 5000);
    desk.expect("assess bytes --binary", 0);

    desk.expect("record --samples 5000 --stamps -o stamps", 0);
    assert!(numbers(&desk.text("stamps")).is_sorted());
    let health = desk.run("health stamps --rate 1/3 --json").json();
    assert_eq!(health["samples"], 5000);
}

#[test]
fn each_restart_begins_a_time_line_of_its_own() {
    let desk = Desk::new();
    let stamps = numbers(&desk.expect("record --restarts 10 --stamps -o -", 0).out);
    assert_eq!(stamps.len(), 10 * 1001);
    assert!(stamps.chunks(1001).all(<[u64]>::is_sorted));
    assert!(!stamps.is_sorted());

    desk.expect("record --restarts 3 -o rows", 0);
    assert_eq!(desk.get("rows").unwrap().len(), 3000);
}

#[test]
fn the_cpu_source_warns_that_it_is_conditioned() {
    let desk = Desk::new();
    let line = "record --source cpu --samples 21 --restarts 2 -o f";
    if lrng::raw::cpu_instruction().is_none() {
        return desk.refuses(line, "this CPU has no generator");
    }
    let run = desk.expect(line, 0);
    assert_eq!(run.err.matches("already conditioned").count(), 1);
    let bytes = desk.get("f").unwrap();
    assert_eq!(bytes.len(), 42);
    assert_ne!(bytes[..21], bytes[21..]);
}

#[test]
fn kernel_stamps_are_copied_or_become_deltas() {
    let extra = noise(3000, 100);
    let text = stamps(26.0, &extra);
    let desk = Desk::with("debug/lrng/raw_stamps", &text);
    let record = "record --source kernel --debugfs debug";
    let run = desk.expect(&format!("{record} --samples 3001 --stamps -o -"), 0);
    assert_eq!(run.out, text);

    desk.expect(&format!("{record} --samples 2000 -o f"), 0);
    let waits = extra[..2000].iter().map(|extra| 120 + extra).collect();
    assert_eq!(desk.get("f"), Some(waits));

    desk.refuses(&format!("{record} -o g"), "ended after 3001 of 1000001");
    assert_eq!(desk.get("g"), None);
}

#[test]
fn a_pause_is_recorded_as_it_was() {
    let mut extra = noise(3000, 2);
    extra[70] = 130;
    let desk = Desk::with("debug/lrng/raw_stamps", stamps(26.0, &extra));
    desk.expect(
        "record --source kernel --debugfs debug --samples 2000 -o f",
        0,
    );
    assert_eq!(desk.get("f").unwrap()[70], 250);
}

#[test]
fn a_recording_is_replaced_only_by_force_and_only_by_a_whole_one() {
    let desk = Desk::with("f", [9; 500]);
    desk.refuses("record -o f", "--force overwrites it");
    let failing = "record -o f --force --source kernel --debugfs none";
    desk.refuses(failing, "the module built with its debugfs files");
    assert_eq!(desk.get("f").unwrap(), [9; 500]);
    desk.expect("record -o f --force --samples 100", 0);
    assert_eq!(desk.get("f").unwrap().len(), 100);
}

#[test]
fn impossible_requests_are_refused() {
    let desk = Desk::new();
    for (options, cause) in [
        ("--samples 0", "--samples"),
        ("--samples 20000001", "the limit is 20000000"),
        ("--samples 4000000000 --restarts 10000", "the limit is"),
        ("--source cpu --stamps", "no time stamps"),
        (
            "--source kernel --debugfs none --restarts 2",
            "record_first=1",
        ),
    ] {
        desk.refuses(&format!("record -o f {options}"), cause);
        assert_eq!(desk.get("f"), None);
    }
    desk.refuses("record -o no/such/f", "cannot create no/such/f");
}
