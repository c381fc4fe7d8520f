//! The entropy daemon with real guests, and the commands that need a kernel of their own.

pub mod feed;
pub mod libvirt;
mod libvirt_host;
pub mod monitor;
pub mod unit;
pub mod virtio;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::guest::{Extras, Guest};
use crate::host;
use crate::initramfs::Image;

const HWRNG: &str = "/sys/class/misc/hw_random";

/// The ceiling of the guests' class in bytes a second: slow enough for an emulated guest on a busy
/// host to keep up.
const RATE: u32 = 2048;

/// More than a guest can have in hand or get in a burst: what it is sent as it connects, and the
/// class's bucket.
const HEAD_START: u32 = 3 * RATE;

/// A pool with these settings, and the class `metered` at [`RATE`].
fn pool(settings: &str) -> String {
    format!(
        "[[pool]]\nname = 'default'\nrate = 65536\n{settings}\n\
         [[pool.class]]\nname = 'metered'\nrate = {RATE}\nceil = {RATE}\n"
    )
}

/// Fails unless `bytes` in `seconds` are about [`RATE`].
fn expect_rate(bytes: u32, seconds: f64) -> Result<String> {
    let rate = f64::from(bytes) / seconds;
    let note = format!("{rate:.0} of {RATE} bytes a second");
    ensure!((0.8..1.2).contains(&(rate / f64::from(RATE))), note);
    Ok(note)
}

/// The `lrng` command that was packed for the guests, which runs on the host too.
fn lrng(image: &Image) -> PathBuf {
    image.initramfs.with_file_name("root/bin/lrng")
}

/// `lrng serve` on the host, with one guest, whose QEMU owns the socket. Dropping it kills it.
struct Daemon {
    program: PathBuf,
    process: Option<Child>,
    dir: TempDir,
}

impl Daemon {
    /// Starts a daemon, and boots the guest that draws on it.
    fn with_guest(image: &Image) -> Result<(Self, Guest)> {
        let mut daemon = Self {
            program: lrng(image),
            process: None,
            dir: TempDir::new()?,
        };
        let guest = "name = 'vm'\nclass = 'metered'\nconnect = 'unix:vm'\nqemu = true";
        let config = format!("{}[[pool.guest]]\n{guest}", pool(""));
        fs::write(daemon.dir.path().join("egd.toml"), config)?;
        daemon.start()?;

        let path = daemon
            .dir
            .path()
            .join("vm")
            .display()
            .to_string()
            .replace(',', ",,");
        let devices = [
            "-chardev",
            &format!("socket,id=egd,path={path},server=on,wait=off"),
            "-object",
            "rng-egd,id=rng,chardev=egd",
            "-device",
            "virtio-rng-pci,rng=rng",
        ];
        let extras = Extras {
            qemu: devices.map(String::from).into(),
            ..Extras::default()
        };
        let mut guest = Guest::boot(image, &extras)?;
        guest.run(&format!("echo virtio_rng.0 >{HWRNG}/rng_current"))?;
        Ok((daemon, guest))
    }

    fn start(&mut self) -> Result<()> {
        let mut serve = Command::new("setpriv");
        serve.args(["--pdeathsig", "KILL"]).arg(&self.program);
        serve
            .args(["serve", "--config", "egd.toml"])
            .current_dir(&self.dir);
        self.process = Some(
            serve
                .stderr(File::create(self.dir.path().join("log"))?)
                .spawn()?,
        );
        Ok(())
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Both fail only if it has ended already.
            let _ = (process.kill(), process.wait());
        }
    }

    fn pool(&self, words: &[&str]) -> Result<Value> {
        let words = [&["pool", "--json", "--control", "control.sock"], words].concat();
        let answer = host::quietly(duct::cmd(&self.program, words).dir(self.dir.path()))?;
        Ok(serde_json::from_str(&answer)?)
    }

    /// What the daemon says of its guest.
    fn guest(&self) -> Result<Value> {
        Ok(self.pool(&["show", "default"])?["guests"][0].take())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}
