//! A daemon whose log is a pipe that nobody reads.

use std::fs;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use lrng_egd::control;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::process::{LRNG, draw};

const PATIENCE: Duration = Duration::from_secs(60);

/// A pipe that is full of empty lines, whose writing end has these `flags`.
fn full_pipe(flags: OFlags) -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(&[b'\n'; 4096]).is_ok() {}
    fcntl_setfl(&writer, flags).unwrap();
    (reader, writer)
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(started.elapsed() < PATIENCE, "it did not happen");
        thread::sleep(Duration::from_millis(10));
    }
}

struct Daemon {
    child: Child,
    dir: TempDir,
}

impl Daemon {
    fn logging_to(log: PipeWriter) -> Self {
        let dir = TempDir::new().unwrap();
        let config = "[[pool]]\nname = 'p'\nguest = [{name = 'g', listen = 'unix:g'}]";
        fs::write(dir.path().join("egd.toml"), config).unwrap();
        let mut serve = Command::new(LRNG);
        serve.args(["serve", "--config", "egd.toml"]);
        serve.env_remove("NOTIFY_SOCKET").current_dir(&dir);
        let child = serve.stderr(log).spawn().unwrap();
        let daemon = Self { child, dir };
        daemon.expect_service();
        daemon
    }

    fn expect_service(&self) {
        let client = eventually(|| UnixStream::connect(self.dir.path().join("g")).ok());
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        assert_ne!(draw(&client), draw(&client));
    }

    /// Has it log this many refused reloads.
    fn log(&self, lines: usize) {
        fs::write(self.dir.path().join("egd.toml"), "x".repeat(150) + " = 1").unwrap();
        for _ in 0..lines {
            let socket = self.dir.path().join("control.sock");
            let error = control::send(&socket, &control::Command::Reload).unwrap_err();
            assert!(format!("{error:#}").contains("line 1"), "{error:#}");
        }
    }

    fn terminate(&mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(eventually(|| self.child.try_wait().unwrap()).success());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[test]
fn a_full_pipe_delays_no_guest_and_every_line_is_written_or_counted() {
    const LINES: usize = 1500;
    for flags in [OFlags::empty(), OFlags::NONBLOCK] {
        let (reader, writer) = full_pipe(flags);
        let mut daemon = Daemon::logging_to(writer.try_clone().unwrap());
        daemon.log(LINES);
        daemon.expect_service();
        assert_eq!(fcntl_getfl(writer).unwrap() & OFlags::NONBLOCK, flags);

        let mut written = 0;
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        let notice = lines.find_map(|line| {
            written += usize::from(line.contains("stays as it was"));
            line.strip_prefix("warning: log lines dropped: ")?
                .parse::<usize>()
                .ok()
        });
        assert_eq!(written + notice.unwrap(), LINES);
        daemon.terminate();
    }
}

#[test]
fn a_full_or_closed_pipe_does_not_keep_the_daemon_from_ending() {
    for is_closed in [false, true] {
        let (reader, writer) = full_pipe(OFlags::empty());
        let _reader = (!is_closed).then_some(reader);
        let mut daemon = Daemon::logging_to(writer);
        daemon.log(3);
        daemon.expect_service();
        daemon.terminate();
    }
}
