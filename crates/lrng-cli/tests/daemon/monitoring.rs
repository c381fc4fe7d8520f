//! `lrng pool check`, the metrics of the daemon's health, and the alert rules of `dist/`.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::process::{Daemon, LRNG, draw};
use crate::serve::EXAMPLE;

const ALERTS: &str = include_str!("dist/lrng-alerts.yml");

/// Starts with an attached guest `vm`, whose class `gone` is not in `config`.
pub fn with_unserved_guest(config: &str) -> Daemon {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("egd.toml"), config).unwrap();
    let attached = r#"{"guests": [{"name": "vm", "class": "gone"}]}"#;
    fs::write(dir.path().join("control.attached.json"), attached).unwrap();
    Daemon::spawn(Command::new(LRNG), dir, "--config egd.toml", None)
}

fn check(daemon: &Daemon) -> (i32, String) {
    let output = daemon
        .manager(LRNG)
        .args(["pool", "check"])
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

fn metric(daemon: &Daemon, series: &str) -> f64 {
    let page = daemon.pool(&["metrics"]).unwrap();
    let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
    page.lines().find_map(value).expect(&page)
}

#[track_caller]
fn assert_problem(daemon: &Daemon, problem: &str, series: &str, value: f64) {
    let (code, text) = check(daemon);
    assert!(code == 1 && text.contains(problem), "{code}: {text}");
    assert_eq!(metric(daemon, series), value);
}

#[test]
fn each_fault_shows_in_the_check_and_the_metrics_until_it_is_mended() {
    let mut daemon = Daemon::with_config(EXAMPLE);
    let healthy = (0, "healthy\n".to_owned());
    assert_eq!(check(&daemon), healthy);
    assert!(metric(&daemon, r#"lrng_pool_seed_age_seconds{pool="default"}"#) < 1800.0);
    assert_eq!(
        metric(&daemon, r#"lrng_source_up{pool="default",source="os"}"#),
        1.0
    );
    assert!(metric(&daemon, "lrng_last_reload_success_timestamp_seconds") > 1e9);

    daemon.pool(&["stop", "default"]).unwrap();
    assert_problem(
        &daemon,
        "is stopped",
        r#"lrng_pool_running{pool="default"}"#,
        0.0,
    );
    daemon.pool(&["start", "default"]).unwrap();

    fs::remove_file(daemon.path("web1.sock")).unwrap();
    let up = r#"lrng_guest_up{class="gold",guest="web1",pool="default"}"#;
    assert_problem(&daemon, "its socket is missing", up, 0.0);

    let reload = |config: &str| {
        fs::write(daemon.path("egd.toml"), config).unwrap();
        daemon.pool(&["reload"])
    };
    reload("[[pool").unwrap_err();
    assert_problem(
        &daemon,
        "reload was refused",
        "lrng_last_reload_successful",
        0.0,
    );

    reload(&EXAMPLE.replace("\"lrng\"", "'./absent'")).unwrap();
    daemon.await_log("No such file");
    let outside = r#"lrng_source_up{pool="default",source="outside"}"#;
    assert_problem(&daemon, "No such file", outside, 0.0);

    reload(EXAMPLE).unwrap();
    assert_eq!(check(&daemon), healthy);
    assert_eq!(metric(&daemon, up), 1.0);
    daemon.terminate();
    assert_eq!(check(&daemon), (2, String::new()));
}

#[test]
fn an_attached_guest_whose_class_is_gone_is_shown_until_the_class_is_back() {
    let daemon = with_unserved_guest(EXAMPLE);
    let problem = "guest \"vm\" is not served: pool \"default\" has no class \"gone\"";
    for words in [&["list"][..], &["show"], &["show", "default"], &["reload"]] {
        assert!(daemon.pool(words).unwrap().contains(problem));
        let json = daemon.pool(&[words, &["--json"]].concat()).unwrap();
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["unserved_guests"][0]["class"], "gone");
    }
    assert!(daemon.pool(&["xml", "vm"]).unwrap_err().contains(problem));
    let series = r#"lrng_guest_unserved{class="gone",guest="vm",pool=""}"#;
    assert_problem(&daemon, problem, series, 1.0);
    assert_eq!(metric(&daemon, "lrng_unserved_guests"), 1.0);

    fs::write(daemon.path("egd.toml"), EXAMPLE.replace("bronze", "gone")).unwrap();
    daemon.pool(&["reload"]).unwrap();
    draw(&daemon.connect("vm.sock"));
    assert_eq!(
        (check(&daemon).0, metric(&daemon, "lrng_unserved_guests")),
        (0, 0.0)
    );
}

#[test]
fn an_attach_that_timed_out_never_takes_effect() {
    let daemon = Daemon::with_config(EXAMPLE);
    let threads = daemon.status("Threads");
    daemon.signal(Signal::STOP);
    let error = daemon.pool(&["attach", "late"]).unwrap_err();
    assert!(error.contains("did not answer within 10 s"), "{error}");
    daemon.signal(Signal::CONT);
    // Clients are accepted in order, so the late one has a thread by now, or has been dealt with.
    daemon.guests();
    let started = Instant::now();
    while daemon.status("Threads") > threads && started.elapsed().as_secs() < 60 {
        thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(daemon.guests().len(), 1);
    assert!(!daemon.path("control.attached.json").exists());
}

#[test]
fn sighup_brings_back_the_control_socket_even_if_the_file_is_bad() {
    let daemon = Daemon::with_config(EXAMPLE);
    fs::remove_file(daemon.path("control.sock")).unwrap();
    fs::write(daemon.path("egd.toml"), "[[pool").unwrap();
    daemon.signal(Signal::HUP);
    daemon.await_log("stays as it was");
    assert_eq!(check(&daemon).0, 1);
}

#[test]
fn sighup_brings_back_the_socket_of_a_daemon_without_a_file() {
    let daemon = Daemon::start("", "--socket s --control control.sock");
    fs::remove_file(daemon.path("s")).unwrap();
    assert_eq!(check(&daemon).0, 1);
    daemon.signal(Signal::HUP);
    daemon.await_log("reloaded");
    draw(&daemon.connect("s"));
    assert_eq!(check(&daemon), (0, "healthy\n".into()));
}

#[test]
fn the_alert_rules_use_real_metrics_and_their_labels() {
    let daemon = with_unserved_guest(EXAMPLE);
    let page = daemon.pool(&["metrics"]).unwrap();
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let rules = Vec::from_iter(ALERTS.split("- alert: ").skip(1));
    assert!(rules.len() > 5);
    for rule in rules {
        let words = rule.split(|c| !is_name(c));
        for name in words.filter(|word| word.starts_with("lrng_")) {
            let is_sample = |line: &&str| line.split(['{', ' ']).next() == Some(name);
            let sample = page.lines().find(is_sample).expect(name);
            for label in rule.split("$labels.").skip(1) {
                let label = label.split(|c| !is_name(c)).next().unwrap();
                // Prometheus adds `instance` itself.
                let is_there = label == "instance" || sample.contains(&format!("{label}=\""));
                assert!(is_there, "{sample} has no {label}");
            }
        }
    }
}
