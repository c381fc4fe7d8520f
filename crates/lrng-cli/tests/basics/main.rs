//! `lrng bytes`, `status`, `selftest` and `health`, and every subcommand's files and streams, run
//! as a user runs them. Block devices are tested in a guest, by `cargo xtask kmod test`.

mod bytes;
mod files;
mod reports;
mod streams;

use std::io::Write;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

fn lrng(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lrng"));
    command.args(line.split_whitespace());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// A shell script that ends with `lrng`, which then takes the shell's process.
fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    let script = script.replace("lrng ", "exec \"$0\" ");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_lrng")]);
    command
}

/// A command that is killed if its test fails.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    #[track_caller]
    fn end_by(&mut self, signal: Signal) -> ExitStatus {
        self.send(signal);
        wait_until("the end", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

struct Ended {
    code: Option<i32>,
    out: Vec<u8>,
    errors: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            out: output.stdout,
            errors: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ended {
    #[track_caller]
    fn quiet_output(self) -> Vec<u8> {
        assert_eq!((self.code, &*self.errors), (Some(0), ""));
        self.out
    }

    #[track_caller]
    fn assert_fails(&self, code: i32, message: &str) {
        assert!(self.errors.contains(message), "{}", self.errors);
        assert_eq!(self.code, Some(code), "{}", self.errors);
    }

    fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.out).unwrap()
    }
}

fn run(command: &mut Command) -> Ended {
    command.output().unwrap().into()
}

fn run_with_input(line: &str, input: &str) -> Ended {
    let mut child = lrng(line).spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap().into()
}
