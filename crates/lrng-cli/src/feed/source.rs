//! Where the feeder's bytes come from, and the checks that they did not come from this kernel.

use std::fmt;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::net::UdpSocket;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use lrng::{Config, EntropyBits, Generator, NoiseSource, Profile, Rate, SourceError};
use lrng_egd::{Address, Batch, Origin, Outside, Stall};
use rustix::fs::{major, minor};
use zeroize::Zeroizing;

/// Bytes asked of an outside source at a time.
const READ: usize = 128;

const CURRENT_HWRNG: &str = "/sys/class/misc/hw_random/rng_current";

/// The value of `--source`: an outside source, or else timing jitter.
#[derive(Clone)]
pub(super) struct Choice(Option<Origin>);

impl FromStr for Choice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Origin::parse(text, "jitter").map(Self)
    }
}

pub(super) enum Source {
    /// Built at the first draw, so that a seed file need not wait for the start-up test.
    Jitter(Option<Generator>),
    Outside(Origin, Box<Outside>),
}

/// Stands in for the kernel's generator, which would also make us wait for the seed that we bring.
struct NoKernel;

impl NoiseSource for NoKernel {
    fn name(&self) -> &str {
        "none"
    }

    fn read(&self, _: &mut [u8]) -> Result<usize, SourceError> {
        Err(SourceError::Unavailable)
    }
}

impl Source {
    pub(super) fn new(choice: Choice, rate: Option<Rate>, allow_local: bool) -> Result<Self> {
        let Choice(Some(origin)) = choice else {
            ensure!(
                rate.is_none(),
                "--rate needs a device, a FIFO or an EGD server as the source"
            );
            return Ok(Self::Jitter(None));
        };
        if let Origin::Server(address) = &origin {
            ensure!(
                allow_local || !is_local(address),
                "{address} is on this machine, so its bytes may come from this kernel: pass \
                 --allow-local if they do not"
            );
        }
        let outside = Outside::new(origin.clone(), rate.unwrap_or(Outside::DEFAULT_RATE));
        Ok(Self::Outside(origin, outside.into()))
    }

    /// Hands `sink` healthy bytes and their credit, until that adds up to `bits`.
    pub(super) fn draw(
        &mut self,
        bits: u32,
        mut sink: impl FnMut(&[u8], EntropyBits) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Jitter(slot) => {
                let config = Config::new()
                    .profile(Profile::Independent)
                    .replace_os(NoKernel);
                let generator = slot.take().map_or_else(|| Generator::new(config), Ok)?;
                let mut bytes = Zeroizing::new(vec![0; bits.div_ceil(8) as usize]);
                slot.insert(generator)
                    .fill_prediction_resistant(&mut bytes)?;
                sink(&bytes, EntropyBits::new(bits))
            }
            Self::Outside(origin, outside) => {
                let mut drawn = 0;
                while drawn < bits {
                    let batch = read_foreign(origin, outside, READ)?;
                    if !batch.bytes.is_empty() {
                        sink(&batch.bytes, batch.credit)?;
                        drawn += batch.credit.get();
                    }
                }
                Ok(())
            }
        }
    }

    /// The time until [`check`](Self::check) has work. Jitter is only measured when it is drawn.
    pub(super) fn time_to_check(&self) -> Duration {
        match self {
            Self::Jitter(_) => Duration::MAX,
            Self::Outside(_, outside) => outside.time_to_check(),
        }
    }

    /// If a check is due, reads until some healthy bytes have come, and throws them away.
    pub(super) fn check(&mut self) -> Result<()> {
        while let Self::Outside(origin, outside) = self
            && outside.time_to_check().is_zero()
        {
            let len = outside.check_len();
            if !read_foreign(origin, outside, len)?.bytes.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Whether it will never give anything again.
    pub(super) fn has_failed(&self) -> bool {
        match self {
            Self::Jitter(generator) => generator.as_ref().is_some_and(|generator| {
                let problem = generator.status().problem;
                matches!(problem, Some(lrng::Error::NotSeeded(shortfall)) if shortfall.jitter_failed)
            }),
            Self::Outside(_, outside) => outside.has_failed(),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Jitter(_) => f.write_str("timing jitter"),
            Self::Outside(origin, _) => origin.fmt(f),
        }
    }
}

/// Whether an error of [`Source::draw`] only says that the source has not delivered yet.
pub(super) fn is_late(error: &Error) -> bool {
    error.is::<Stall>() || matches!(error.downcast_ref(), Some(lrng::Error::NotSeeded(_)))
}

/// An IP address is this machine's if it can be bound. Any doubt counts as yes.
fn is_local(address: &Address) -> bool {
    let Address::Tcp(mut at) = *address else {
        return true;
    };
    at.set_ip(at.ip().to_canonical());
    at.set_port(0);
    !address.is_remote()
        || !UdpSocket::bind(at).is_err_and(|e| e.kind() == ErrorKind::AddrNotAvailable)
}

fn read_foreign(origin: &Origin, outside: &mut Outside, len: usize) -> Result<Batch> {
    // What is behind `/dev/hwrng` can change at any time.
    check_foreign(origin)?;
    let batch = outside.read(len)?;
    check_foreign(origin).map(|()| batch)
}

fn check_foreign(origin: &Origin) -> Result<()> {
    let check = |file: Metadata| match device_kind(&file)? {
        DeviceKind::Generator(_) => bail!("it is this kernel's own generator"),
        DeviceKind::Hardware => {
            let current = fs::read_to_string(CURRENT_HWRNG).context(CURRENT_HWRNG)?;
            ensure!(
                current.trim() != "lrng",
                "it is this kernel's own generator: choose another in {CURRENT_HWRNG}"
            );
            Ok(())
        }
        DeviceKind::Other => Ok(()),
    };
    match origin {
        Origin::Device(path) => (fs::metadata(path).map_err(Error::from))
            .and_then(check)
            .with_context(|| format!("source {path:?}")),
        Origin::Server(_) => Ok(()),
    }
}

/// Whose device leads to a kernel's generator.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interface {
    /// `/dev/random` or `/dev/urandom`, which either generator may serve.
    System,
    /// `/dev/lrng` or `/dev/lrng-urandom`.
    Module,
}

pub(super) enum DeviceKind {
    /// A device of the stock generator or of our module.
    Generator(Interface),
    /// `/dev/hwrng`.
    Hardware,
    Other,
}

/// Goes by the device's numbers (Linux's `devices.txt`), since a file can have any name.
pub(super) fn device_kind(file: &Metadata) -> Result<DeviceKind> {
    Ok(match (major(file.rdev()), minor(file.rdev())) {
        _ if !file.file_type().is_char_device() => DeviceKind::Other,
        (1, 8 | 9) => DeviceKind::Generator(Interface::System),
        (10, 183) => DeviceKind::Hardware,
        (10, minor) => {
            let entry = fs::read_link(format!("/sys/dev/char/10:{minor}"));
            let entry = entry.context("cannot look the device up in /sys")?;
            match entry.ends_with("lrng") || entry.ends_with("lrng-urandom") {
                true => DeviceKind::Generator(Interface::Module),
                false => DeviceKind::Other,
            }
        }
        _ => DeviceKind::Other,
    })
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;
    use std::path::PathBuf;
    use std::thread;

    use rustix::fs::{CWD, Mode, mkfifoat};
    use tempfile::TempDir;

    use super::*;

    fn fifo(dir: &TempDir) -> (PathBuf, Source) {
        let path = dir.path().join("fifo");
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).unwrap();
        let choice = path.to_str().unwrap().parse().unwrap();
        (path, Source::new(choice, None, false).unwrap())
    }

    #[test]
    fn a_fifo_is_late_without_a_writer_and_is_read_on_after_each_restart() {
        let dir = TempDir::new().unwrap();
        let (path, mut source) = fifo(&dir);
        let (mut data, mut drawn) = (vec![0; 4096], Vec::new());
        lrng::fill(&mut data).unwrap();
        let mut draw_all = |source: &mut Source| {
            let drew = source.draw(u32::MAX, |bytes, _| {
                drawn.extend_from_slice(bytes);
                Ok(())
            });
            let error = drew.unwrap_err();
            assert!(is_late(&error), "{error:#}");
        };
        draw_all(&mut source);
        for half in data.chunks(2048) {
            fs::write(&path, half).unwrap();
            draw_all(&mut source);
        }
        // The newest 1,024 bytes are held back.
        assert_eq!(drawn, data[..3072]);
    }

    #[test]
    fn checks_find_that_an_idle_source_has_gone() {
        let dir = TempDir::new().unwrap();
        let (path, mut source) = fifo(&dir);
        assert!(source.check().is_err());
        let mut data = vec![0; 4096];
        lrng::fill(&mut data).unwrap();
        fs::write(path, data).unwrap();
        source.draw(512, |_, _| Ok(())).unwrap();
        let error = (0..100).find_map(|_| {
            thread::sleep(source.time_to_check());
            source.check().err()
        });
        assert!(format!("{:#}", error.unwrap()).ends_with("it has no writer"));
    }

    #[test]
    fn a_fifo_that_every_user_can_write_to_is_refused() {
        let dir = TempDir::new().unwrap();
        let (path, mut source) = fifo(&dir);
        fs::set_permissions(path, Permissions::from_mode(0o622)).unwrap();
        let error = source.draw(1, |_, _| Ok(())).unwrap_err();
        assert!(!is_late(&error) && format!("{error:#}").contains("every user"));
    }

    #[test]
    fn a_fifo_that_is_opened_to_every_user_while_it_is_read_is_refused() {
        let dir = TempDir::new().unwrap();
        let (path, mut source) = fifo(&dir);
        assert!(is_late(&source.draw(1, |_, _| Ok(())).unwrap_err()));
        fs::set_permissions(&path, Permissions::from_mode(0o622)).unwrap();
        let mut data = vec![0; 4096];
        lrng::fill(&mut data).unwrap();
        fs::write(path, data).unwrap();
        let error = source.draw(1, |_, _| Ok(())).unwrap_err();
        assert!(format!("{error:#}").contains("every user"), "{error:#}");
    }
}
