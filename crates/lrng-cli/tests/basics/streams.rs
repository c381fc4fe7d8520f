//! Standard streams that are full, closed or non-blocking, and signals that arrive meanwhile.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::Arc;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::Signal;

use crate::{Running, lrng, run, shell, wait_until};

const PRINTING: [&str; 9] = [
    "--help",
    "bytes 32",
    "status --json",
    "selftest --drng chacha20",
    "completions bash",
    "conditioning --n-in 32 --n-out 8 --h-in 1",
    "record --samples 100 -o -",
    "monitor --duration 1ms",
    "serve --check --socket egd.sock",
];

/// A pipe with no room left, and how many bytes it holds.
fn full_pipe(flags: OFlags) -> (PipeReader, PipeWriter, usize) {
    let (reader, mut writer) = io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    let len = std::iter::from_fn(|| writer.write(&[0; 4096]).ok()).sum();
    fcntl_setfl(&writer, flags).unwrap();
    (reader, writer, len)
}

/// Outputs that fail every write: a full device, and a socket that acts as a closed pipe.
fn failing() -> [Stdio; 2] {
    let full = File::options().write(true).open("/dev/full").unwrap();
    // A real pipe could stay open for a moment, in a child that another test has just forked.
    let (closed, _) = UnixStream::pair().unwrap();
    closed.shutdown(Shutdown::Write).unwrap();
    [full.into(), OwnedFd::from(closed).into()]
}

impl Running {
    /// Whether a thread sleeps in a kernel function with one of these words in its name.
    fn sleeps_in(&self, words: &[&str]) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap();
        let mut places =
            threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("wchan")).ok());
        places.any(|place| words.iter().any(|word| place.contains(word)))
    }

    /// Waits until the command handles its signals, on a thread of their own.
    fn wait_for_handler(&self) {
        let threads = || fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap();
        wait_until("a second thread", || threads().count() > 1);
    }

    fn wait_for_pipe(&mut self) {
        wait_until("a wait for the pipe", || {
            assert_eq!(self.0.try_wait().unwrap(), None);
            self.sleeps_in(&["pipe_w", "poll"])
        });
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error_and_no_panic() {
    let dir = tempfile::tempdir().unwrap();
    for line in PRINTING {
        let code = if line.starts_with("bytes") { 1 } else { 2 };
        let [full, closed] = failing();
        run(lrng(line).current_dir(&dir).stdout(full)).assert_fails(code, "No space left");
        let [errors, _] = failing();
        let ended = run(lrng(line).current_dir(&dir).stdout(closed).stderr(errors));
        assert_eq!(
            ended.code,
            Some(if line == "--help" { 0 } else { code }),
            "{line}"
        );
    }
}

#[test]
fn a_message_that_cannot_be_written_changes_neither_output_nor_exit_code() {
    let dir = tempfile::tempdir().unwrap();
    let mut noise = fastrand::Rng::with_seed(1);
    let stamps = (0..500).map(|at| format!("{}\n", 100_000 * at + noise.u64(..40_000)));
    fs::write(dir.path().join("few"), String::from_iter(stamps)).unwrap();
    for line in [
        "health few",
        "assess --stamps few",
        "health absent",
        "bytes .k",
        "--nonsense",
    ] {
        let heard = run(lrng(line).current_dir(&dir));
        assert_ne!(heard.errors, "", "{line}");
        let closed = run(shell(&format!("lrng {line} 2>&-")).current_dir(&dir));
        let failed = failing().map(|errors| run(lrng(line).current_dir(&dir).stderr(errors)));
        for unheard in failed.iter().chain([&closed]) {
            assert_eq!(
                (unheard.code, unheard.out.len()),
                (heard.code, heard.out.len()),
                "{line}"
            );
        }
    }
}

#[test]
fn a_non_blocking_pipe_gets_all_its_bytes() {
    let len_of = |line| run(&mut lrng(line)).quiet_output().len();
    for (line, len) in [
        ("bytes 1M --threads 2", 1 << 20),
        ("record --samples 100 -o -", 100),
        ("--help", len_of("--help")),
        ("completions bash", len_of("completions bash")),
        (
            "selftest --drng chacha20",
            len_of("selftest --drng chacha20"),
        ),
    ] {
        let (mut reader, writer, held) = full_pipe(OFlags::NONBLOCK);
        let mut running = Running::start(lrng(line).stdout(writer));
        running.wait_for_pipe();
        assert_eq!(
            reader.read_to_end(&mut Vec::new()).unwrap(),
            held + len,
            "{line}"
        );
        assert!(running.0.wait().unwrap().success(), "{line}");
    }
}

#[test]
fn non_blocking_standard_error_and_input_are_waited_for() {
    let ((input, mut feed), (errors, writer, _)) =
        (io::pipe().unwrap(), full_pipe(OFlags::NONBLOCK));
    fcntl_setfl(&input, OFlags::NONBLOCK).unwrap();
    let mut running = Running::start(lrng("health -").stdin(input).stderr(writer));
    running.wait_for_pipe();
    feed.write_all(b"1\nsoon\n").unwrap();
    drop(feed);
    running.wait_for_pipe();
    let errors = io::read_to_string(errors).unwrap();
    assert!(errors.contains("line 2"), "{}", errors.trim_matches('\0'));
}

#[test]
fn a_signal_ends_a_command_whose_streams_nobody_reads() {
    for (line, signal, flags) in [
        ("bytes", Signal::TERM, OFlags::empty()),
        ("bytes", Signal::INT, OFlags::NONBLOCK),
        ("bytes 1 -o /dev/full", Signal::TERM, OFlags::empty()),
        ("monitor --duration 1ms", Signal::TERM, OFlags::empty()),
        ("status", Signal::TERM, OFlags::empty()),
        ("health absent", Signal::TERM, OFlags::NONBLOCK),
    ] {
        let (_unread, writer, _) = full_pipe(flags);
        let mut running = Running::start(
            lrng(line)
                .stdout(writer.try_clone().unwrap())
                .stderr(writer),
        );
        running.wait_for_pipe();
        assert!(!running.end_by(signal).success(), "{line}");
    }
}

#[test]
fn monitor_keeps_its_samples_at_a_signal() {
    // Under `nohup` the command would inherit an ignored SIGHUP. A handler is not inherited.
    signal_hook::flag::register_conditional_default(libc::SIGHUP, Arc::new(true.into())).unwrap();
    for signal in [Signal::HUP, Signal::INT, Signal::TERM] {
        let dir = tempfile::tempdir().unwrap();
        let mut command = lrng("monitor --duration 1h -o levels.csv -o levels.svg");
        let [out, errors] = failing();
        let mut running = Running::start(command.current_dir(&dir).stdout(out).stderr(errors));
        running.wait_for_handler();
        assert!(running.end_by(signal).success());
        let text = |name| fs::read_to_string(dir.path().join(name)).unwrap();
        assert!(text("levels.csv").lines().count() >= 3);
        assert!(text("levels.svg").trim_end().ends_with("</svg>"));
    }
}

#[test]
fn a_hangup_that_was_ignored_stays_ignored() {
    let mut running = Running::start(shell("trap '' HUP; lrng bytes").stdout(Stdio::null()));
    running.wait_for_handler();
    running.send(Signal::HUP);
    assert_eq!(
        running.end_by(Signal::TERM).code(),
        Some(128 + libc::SIGTERM)
    );
}
