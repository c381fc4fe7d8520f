//! `lrng serve` as a child process, in a directory of its own.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{PATIENCE, Process, wait_until};

pub struct Daemon {
    lrng: PathBuf,
    dir: PathBuf,
    process: Process,
}

impl Daemon {
    pub fn start(lrng: &Path, dir: &Path, config: &str) -> Result<Self> {
        fs::create_dir_all(dir)?;
        fs::write(dir.join("egd.toml"), config)?;
        let child = Command::new(lrng)
            .args(["serve", "--config", "egd.toml"])
            .current_dir(dir)
            .stderr(File::create(dir.join("log"))?)
            .spawn()?;
        let daemon = Self {
            lrng: lrng.into(),
            dir: dir.into(),
            process: Process(child),
        };
        wait_until("the daemon answers", || Ok(daemon.pools().is_ok()))
            .inspect_err(|_| daemon.print_log())?;
        Ok(daemon)
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    /// Runs `lrng pool` with these words.
    pub fn pool(&self, words: &str) -> Result<Vec<u8>> {
        let output = Command::new(&self.lrng)
            .args(["pool", "--json", "--control", "control.sock"])
            .args(words.split(' '))
            .current_dir(&self.dir)
            .output()?;
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "lrng pool {words}: {error}");
        Ok(output.stdout)
    }

    pub fn pools(&self) -> Result<Vec<Value>> {
        let mut report: Value = serde_json::from_slice(&self.pool("list")?)?;
        Ok(serde_json::from_value(report["pools"].take())?)
    }

    pub fn reload(&self, config: &str) -> Result<()> {
        fs::write(self.dir.join("egd.toml"), config)?;
        self.pool("reload").map(drop)
    }

    pub fn scrape(&self) -> Result<()> {
        let mut stream = UnixStream::connect(self.dir.join("metrics"))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(b"GET /metrics HTTP/1.1\r\n\r\n")?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        ensure!(reply.contains("lrng_guest_"), "a scrape gave {reply:?}");
        Ok(())
    }

    /// Prints the end of the log, to explain a failure.
    pub fn print_log(&self) {
        let log = fs::read_to_string(self.dir.join("log")).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        eprintln!("{}", lines[lines.len().saturating_sub(30)..].join("\n"));
    }
}
