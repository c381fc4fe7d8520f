//! Reads the levels from procfs. Files are opened for each sample, since the module comes and goes.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result};
use lrng::SeedLevel;
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use rustix::process::{chroot, fchdir};

use super::record::{Module, Sample};

pub(super) struct Probe {
    proc: OwnedFd,
}

impl Probe {
    pub(super) fn mounted() -> Result<Self> {
        Ok(Self {
            proc: File::open("/proc").context("cannot open /proc")?.into(),
        })
    }

    /// On a procfs that is attached nowhere, so that init finds the machine as the kernel left it.
    pub(super) fn private() -> Result<Self> {
        let context = fsopen("proc", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        let proc = fsmount(
            &context,
            FsMountFlags::FSMOUNT_CLOEXEC,
            MountAttrFlags::empty(),
        )?;
        Ok(Self { proc })
    }

    pub(super) fn sample(&self, time: Duration) -> Result<Sample> {
        let stock = "sys/kernel/random/entropy_avail";
        let stock = self
            .number(stock)
            .with_context(|| format!("cannot read /proc/{stock}"))?;
        Ok(Sample {
            time,
            stock,
            module: self.module(),
        })
    }

    /// Moves to the root and the working directory of process `pid`, which may have changed both.
    pub(super) fn enter(&self, pid: u32) -> Result<()> {
        let enter = |link| {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            fchdir(openat(
                &self.proc,
                format!("{pid}/{link}"),
                flags,
                Mode::empty(),
            )?)
        };
        let change_root = |()| match chroot(".") {
            // Without the privilege, the other process cannot have changed its root either.
            Err(Errno::PERM) => Ok(()),
            changed => changed,
        };
        (enter("root")
            .and_then(change_root)
            .and_then(|()| enter("cwd")))
        .with_context(|| format!("cannot reach the files of process {pid}"))
    }

    fn module(&self) -> Option<Module> {
        let pools = self.number("sys/kernel/lrng/entropy_avail").ok()?;
        let status = self.read("lrng_type").ok()?;
        let name = status
            .lines()
            .find_map(|line| line.strip_prefix("seed level: "))?;
        let levels = [
            SeedLevel::Unseeded,
            SeedLevel::Initial,
            SeedLevel::Minimal,
            SeedLevel::Full,
        ];
        let level = levels.into_iter().find(|level| level.name() == name)?;
        Some(Module { pools, level })
    }

    fn number(&self, path: &str) -> Result<u32> {
        Ok(self.read(path)?.trim().parse()?)
    }

    fn read(&self, path: &str) -> io::Result<String> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        io::read_to_string(File::from(openat(&self.proc, path, flags, Mode::empty())?))
    }
}
