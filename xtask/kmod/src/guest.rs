//! A QEMU guest with 2 CPUs, 2 NUMA nodes and no network, always under software emulation.
//!
//! The host drives it with shell commands over a serial port (see `init.sh`), and watches its
//! console for the kernel's complaints. Time limits only end what hangs: they measure nothing.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::host;
use super::initramfs::Image;
use super::qmp::Qmp;

/// The longest that a boot or a command may take, on a busy machine too.
const PATIENCE: Duration = Duration::from_secs(300);

/// How often to look again at something that QEMU does not announce.
const POLL: Duration = Duration::from_millis(50);

/// QEMU 7.2's emulation of VAES gives wrong answers, which fail the self-test of `lrng`.
const MACHINE: &str = "-machine q35 -cpu max,la57=off,vaes=off \
    -smp 2,sockets=2 -m 384 \
    -object memory-backend-ram,id=m0,size=192M -numa node,nodeid=0,cpus=0,memdev=m0 \
    -object memory-backend-ram,id=m1,size=192M -numa node,nodeid=1,cpus=1,memdev=m1 \
    -nodefaults -nic none -display none -no-reboot";

/// Warnings reach the console. Checks on timing are off because a busy host fails them, and
/// mitigations because they are slow to emulate. `lrng-guest` runs only where it sees its name.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 loglevel=5 panic=-1 no_timer_check tsc=reliable \
    nowatchdog rcupdate.rcu_cpu_stall_suppress=1 mitigations=off lrng-guest=1";

/// A disk of zeros with no file behind it, which the checks read to cause interrupts. It is
/// the first on the bus, and so `/dev/vda`.
const NOISE_DISK: &str = "-blockdev null-co,node-name=noise,size=1048576,read-zeroes=on \
    -device virtio-blk-pci,drive=noise,addr=1";

/// What starts a kernel's report of a fault.
const COMPLAINTS: [&str; 6] = [
    "WARNING:",
    "BUG:",
    "kernel BUG",
    "Oops",
    "Kernel panic",
    "Call Trace:",
];

/// What one guest has beyond the others.
#[derive(Clone, Default)]
pub struct Extras {
    /// Arguments for QEMU.
    pub qemu: Vec<String>,
    /// Words for the kernel's command line.
    pub kernel: &'static str,
    /// Whether its CPUs run at the same time, rather than in turns. QEMU 7.2 then now and again
    /// runs a breakpoint that the kernel has already patched away, which is an oops. Loading the
    /// module patches the interrupt path, so a guest that loads it often must take turns.
    pub parallel: bool,
}

fn qemu(image: &Image, extras: &Extras) -> Command {
    // Whatever ends the xtask ends its guests.
    let mut qemu = Command::new("setpriv");
    qemu.args(["--pdeathsig", "KILL", "qemu-system-x86_64"]);
    let threads = if extras.parallel { "multi" } else { "single" };
    qemu.args(["-accel", &format!("tcg,thread={threads}")]);
    qemu.args(MACHINE.split_whitespace())
        .args(NOISE_DISK.split_whitespace());
    qemu.arg("-kernel")
        .arg(&image.kernel)
        .arg("-initrd")
        .arg(&image.initramfs);
    qemu.arg("-append").arg(format!(
        "{KERNEL_ARGUMENTS} {} {}",
        clock_rate(),
        extras.kernel
    ));
    qemu.args(&extras.qemu);
    qemu
}

/// The guest's cycle counter is the host's. On a busy host the guest can measure its rate twenty
/// times too low, and then drowns in timer interrupts; so it is told, where the host says.
fn clock_rate() -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let line = cpus.lines().find(|line| line.starts_with("cpu MHz"));
    line.and_then(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .map(|mhz| format!("tsc_early_khz={:.0}", mhz * 1000.0))
        .unwrap_or_default()
}

/// Boots a guest with a shell on this terminal.
pub fn shell(image: &Image, qemu_arguments: Vec<String>) -> Result<()> {
    let extras = Extras {
        qemu: qemu_arguments,
        kernel: "-- shell",
        ..Extras::default()
    };
    let status = qemu(image, &extras).args(["-serial", "mon:stdio"]).status();
    let status = status.context("cannot start QEMU")?;
    ensure!(status.success(), "QEMU failed ({status})");
    Ok(())
}

/// What a command in the guest did.
pub struct Outcome {
    /// Its exit status.
    pub status: i32,
    /// Its standard output and error, trimmed.
    pub output: String,
}

/// A running guest. Dropping it ends QEMU.
pub struct Guest {
    qemu: Child,
    lines: Receiver<String>,
    qmp: Option<Qmp>,
    dir: TempDir,
    console_seen: usize,
}

impl Guest {
    /// Boots `image`, and waits until it takes commands.
    pub fn boot(image: &Image, extras: &Extras) -> Result<Self> {
        let mut guest = Self::start(qemu(image, extras))?;
        guest.receive().context("the guest did not boot")?;
        Ok(guest)
    }

    /// Resumes a guest that [`Guest::save`] wrote to `snapshot`.
    pub fn restore(image: &Image, extras: &Extras, snapshot: &Path) -> Result<Self> {
        let mut command = qemu(image, extras);
        command
            .env("SNAPSHOT", snapshot)
            .args(["-incoming", "exec:cat \"$SNAPSHOT\""]);
        let mut guest = Self::start(command)?;
        guest.await_status("query-status", |status| status != "inmigrate")?;
        guest.qmp("cont", json!({}))?;
        Ok(guest)
    }

    fn start(mut command: Command) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let mut qemu = command
            .current_dir(dir.path())
            .args(["-serial", "file:console", "-serial", "stdio"])
            .args(["-qmp", "unix:qmp,server=on,wait=off"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start QEMU")?;
        let output = BufReader::new(qemu.stdout.take().expect("the output is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = output.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self {
            qemu,
            lines,
            qmp: None,
            dir,
            console_seen: 0,
        })
    }

    /// Stops the guest for good, and writes its state to `snapshot`.
    pub fn save(mut self, snapshot: &Path) -> Result<()> {
        self.qmp("stop", json!({}))?;
        self.qmp(
            "migrate-set-parameters",
            json!({ "max-bandwidth": 1u64 << 40 }),
        )?;
        // The file gets its name once `cat` has written all of it, which may be after "completed".
        self.qmp(
            "migrate",
            json!({ "uri": "exec:cat >partial && mv partial saved" }),
        )?;
        let status = self.await_status("query-migrate", |s| s == "completed" || s == "failed")?;
        ensure!(status == "completed", "QEMU could not save the guest");
        let saved = self.dir.path().join("saved");
        poll(|| Ok(saved.exists().then_some(())))?;
        host::copy(&saved, snapshot)
    }

    /// Runs a line of shell, whatever its exit status. An error means that the guest is lost.
    pub fn try_run(&mut self, command: &str) -> Result<Outcome> {
        let input = self.qemu.stdin.as_mut().expect("the input is piped");
        input.write_all(format!("{command}\n").as_bytes())?;
        self.receive()
            .with_context(|| format!("`{command}` did not end"))
    }

    /// Runs a line of shell that must succeed, and returns its output.
    pub fn run(&mut self, command: &str) -> Result<String> {
        let Outcome { status, output } = self.try_run(command)?;
        ensure!(
            status == 0,
            "`{command}` ended with status {status}:\n{output}"
        );
        Ok(output)
    }

    /// Runs a line of shell that must print `expected`.
    pub fn expect(&mut self, command: &str, expected: &str) -> Result<()> {
        let output = self.run(command)?;
        ensure!(
            output == expected,
            "`{command}` printed {output:?}, not {expected:?}"
        );
        Ok(())
    }

    /// Runs a line of shell that must fail, with `cause` in its message.
    pub fn expect_refusal(&mut self, command: &str, cause: &str) -> Result<()> {
        let Outcome { status, output } = self.try_run(command)?;
        ensure!(
            status != 0 && output.contains(cause),
            "`{command}` should fail with {cause:?}, but ended with status {status}:\n{output}"
        );
        Ok(())
    }

    /// Runs a line of shell again and again until it succeeds.
    pub fn wait_until(&mut self, condition: &str) -> Result<()> {
        let waited = poll(|| Ok((self.try_run(condition)?.status == 0).then_some(())));
        waited.with_context(|| format!("waiting for `{condition}`"))
    }

    /// A directory for files that QEMU writes, which lasts as long as the guest.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Fails if the kernel has reported a fault since the last call.
    pub fn expect_quiet_console(&mut self) -> Result<()> {
        let news = self.console_news();
        let quiet = !COMPLAINTS.iter().any(|complaint| news.contains(complaint));
        ensure!(quiet, "the kernel complained:\n{news}");
        Ok(())
    }

    /// Sends a command to QEMU itself.
    pub fn qmp(&mut self, command: &str, arguments: Value) -> Result<Value> {
        let qmp = match &mut self.qmp {
            Some(qmp) => qmp,
            None => {
                let stream = poll(|| {
                    ensure!(self.qemu.try_wait()?.is_none(), "QEMU has ended");
                    Ok(UnixStream::connect(self.dir.path().join("qmp")).ok())
                })?;
                stream.set_read_timeout(Some(PATIENCE))?;
                self.qmp.insert(Qmp::new(stream)?)
            }
        };
        qmp.execute(command, arguments)
    }

    fn await_status(&mut self, query: &str, done: impl Fn(&str) -> bool) -> Result<String> {
        poll(|| {
            let reply = self.qmp(query, json!({}))?;
            Ok(reply["status"]
                .as_str()
                .filter(|status| done(status))
                .map(String::from))
        })
    }

    fn receive(&mut self) -> Result<Outcome> {
        let mut output = String::new();
        loop {
            let line = match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => bail!("timed out\n{}", self.console_news()),
                Err(RecvTimeoutError::Disconnected) => bail!("QEMU ended\n{}", self.console_news()),
            };
            match line.strip_prefix("@end ") {
                Some(status) => {
                    return Ok(Outcome {
                        status: status.parse()?,
                        output: output.trim().into(),
                    });
                }
                None => output.extend([&line, "\n"]),
            }
        }
    }

    fn console_news(&mut self) -> String {
        let console = fs::read(self.dir.path().join("console")).unwrap_or_default();
        let news = String::from_utf8_lossy(&console[self.console_seen..]).replace('\r', "");
        self.console_seen = console.len();
        news
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        // Both fail only if QEMU has ended already.
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
    }
}

/// Repeats `attempt` until it has a result.
pub fn poll<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt()? {
            return Ok(result);
        }
        ensure!(start.elapsed() < PATIENCE, "timed out");
        thread::sleep(POLL);
    }
}
