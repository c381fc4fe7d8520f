//! The two sources that fail: a second daemon, and a process that writes to a FIFO.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Process;
use super::daemon::Daemon;

const UPSTREAM: &str = "[[pool]]\nname = 'p'\nguest = [{name = 'g', listen = 'unix:egd'}]";

pub struct Sources {
    lrng: PathBuf,
    dir: PathBuf,
    upstream: Option<Daemon>,
    writer: Option<Process>,
}

impl Sources {
    pub fn start(lrng: &Path, dir: &Path) -> Result<Self> {
        duct::cmd!("mkfifo", "-m", "600", dir.join("fifo")).run()?;
        let mut sources = Self {
            lrng: lrng.into(),
            dir: dir.into(),
            upstream: None,
            writer: None,
        };
        sources.recover()?;
        Ok(sources)
    }

    /// Makes both work, whatever was wrong with them.
    pub fn recover(&mut self) -> Result<()> {
        match &self.upstream {
            Some(upstream) => drop(upstream.pool("start p")?),
            None => {
                let dir = self.dir.join("upstream");
                self.upstream = Some(Daemon::start(&self.lrng, &dir, UPSTREAM)?);
            }
        }
        self.write("cat /dev/urandom")
    }

    /// Both stay open, and give nothing.
    pub fn hang(&mut self) -> Result<()> {
        let upstream = self.upstream.as_ref().context("the upstream is dead")?;
        upstream.pool("stop p")?;
        self.write("sleep 600")
    }

    pub fn kill(&mut self) {
        (self.upstream, self.writer) = (None, None);
    }

    pub fn write_zeros(&mut self) -> Result<()> {
        self.write("cat /dev/zero")
    }

    /// Replaces the FIFO's writer.
    fn write(&mut self, command: &str) -> Result<()> {
        self.writer = None;
        let child = Command::new("sh")
            .args(["-c", &format!("exec {command} >fifo")])
            .current_dir(&self.dir)
            .spawn()?;
        self.writer = Some(Process(child));
        Ok(())
    }
}
