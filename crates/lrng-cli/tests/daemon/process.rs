//! The daemon as a process in a directory of its own. The benchmark uses this too.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const LRNG: &str = env!("CARGO_BIN_EXE_lrng");

/// A test fails if what it waits for has not happened by then.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Daemon {
    child: Child,
    dir: TempDir,
}

impl Daemon {
    pub fn with_config(config: &str) -> Self {
        Self::start(config, "--config egd.toml")
    }

    /// Runs `lrng serve` with these words, beside an `egd.toml` with `config` in it.
    pub fn start(config: &str, words: &str) -> Self {
        Self::notifying(config, words, None)
    }

    /// The same, under a service manager whose socket is `manager`.
    pub fn notifying(config: &str, words: &str, manager: Option<&str>) -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("egd.toml"), config).unwrap();
        Self::spawn(Command::new(LRNG), dir, words, manager)
    }

    /// Runs `serve`, which is the `lrng` command or a wrapper of it, in `dir`.
    pub fn spawn(mut serve: Command, dir: TempDir, words: &str, manager: Option<&str>) -> Self {
        serve
            .arg("serve")
            .args(words.split(' '))
            .current_dir(&dir)
            .env_remove("NOTIFY_SOCKET")
            .envs(manager.map(|socket| ("NOTIFY_SOCKET", socket)));
        let log = File::create(dir.path().join("log")).unwrap();
        let daemon = Self {
            child: serve.stderr(log).spawn().unwrap(),
            dir,
        };
        daemon.await_log("serving");
        daemon
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The whole log, once it has `text` in it.
    pub fn await_log(&self, text: &str) -> String {
        let started = Instant::now();
        loop {
            let log = fs::read_to_string(self.path("log")).unwrap();
            if log.contains(text) {
                return log;
            }
            assert!(started.elapsed() < PATIENCE, "{text:?} is not in {log:?}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn connect(&self, socket: &str) -> UnixStream {
        let stream = UnixStream::connect(self.path(socket)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// `program`, set up to manage this daemon.
    pub fn manager(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.dir)
            .env("LRNG_CONTROL", self.path("control.sock"));
        command
    }

    /// What `lrng pool` prints, or its error.
    pub fn pool(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self
            .manager(LRNG)
            .arg("pool")
            .args(arguments)
            .output()
            .unwrap();
        match output.status.code() {
            Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
            Some(2) => Err(String::from_utf8(output.stderr).unwrap()),
            _ => panic!("{output:?}"),
        }
    }

    /// The first pool's guests.
    pub fn guests(&self) -> Vec<Value> {
        let report: Value = serde_json::from_str(&self.pool(&["list", "--json"]).unwrap()).unwrap();
        report["pools"][0]["guests"].as_array().unwrap().clone()
    }

    /// A number in `/proc/PID/status`.
    pub fn status(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        line.unwrap().trim_end_matches("kB").trim().parse().unwrap()
    }

    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        // `utime` and `stime`, in hundredths of a second.
        let ticks = stat
            .split(' ')
            .skip(13)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap());
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.child.wait().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

/// Asks for 64 bytes, and waits for them.
pub fn draw(mut stream: &UnixStream) -> [u8; 64] {
    let mut bytes = [0; 64];
    stream
        .write_all(&[2, 64])
        .and_then(|()| stream.read_exact(&mut bytes))
        .unwrap();
    bytes
}
