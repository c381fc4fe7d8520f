//! `lrng feed`: credits a kernel with entropy from outside it, as rngd does.
//!
//! Each target gets bytes of its own: at the start, on a timer, and whenever it asks by polling
//! writable. The timer is what keeps a stock kernel fed, since that never asks once it is seeded.

mod retry;
mod seed_file;
mod source;
mod target;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Once;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use lrng::{EntropyBits, Rate};
use lrng_egd::Outside;

use crate::service;
use retry::retry;
use seed_file::SeedFile;
use source::{Choice, Source};
use target::Target;

/// The credit of one feed: enough for the first seed of any profile.
const PORTION: u32 = 512;

/// The pause after a feed that a target asked for. It doubles while the target keeps asking.
const FIRST_PAUSE: Duration = Duration::from_millis(10);

/// Credit the kernel's generators with entropy from outside them
///
/// It needs root, and feeds at the start, on a timer, and whenever a generator asks. It exits with 1
/// if the source fails a health test permanently.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # From timing jitter, every minute
  lrng feed
  # From virtio-rng, in a guest
  lrng feed --source /dev/hwrng
  # At boot
  lrng feed --once --seed-file /var/lib/lrng-feed/seed")]
pub struct Args {
    /// The word `jitter`, a character device, a FIFO, or an EGD server at unix:PATH or tcp:IP:PORT
    #[arg(long, default_value = "jitter")]
    source: Choice,
    /// Bits credited to each byte of a device, FIFO or server, such as 1, 0.5 or 1/3 [default: 4]
    #[arg(long, value_name = "BITS")]
    rate: Option<Rate>,
    /// Vouch that an EGD server on this machine does not draw on this kernel
    #[arg(long)]
    allow_local: bool,
    /// A generator to feed; may be repeated [default: /dev/random, and /dev/lrng if it exists]
    #[arg(long, value_name = "DEVICE")]
    to: Vec<PathBuf>,
    /// The time between feeds, such as 30s or 5min
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = service::duration)]
    interval: Duration,
    /// Feed each generator once, and exit
    #[arg(long, conflicts_with = "interval")]
    once: bool,
    /// Carry a seed from one boot to the next in this file
    #[arg(long, value_name = "FILE")]
    seed_file: Option<PathBuf>,
    /// Credit the seed file. Only for a disk that is never cloned or rolled back
    #[arg(long, requires = "seed_file")]
    credit_seed: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let _log = service::start()?;
    let mut source = Source::new(args.source.clone(), args.rate, args.allow_local)?;
    match feed(&mut source, args) {
        // A new process would forget the failure, so a service manager must be able to tell it.
        Err(error) if source.has_failed() => {
            log::error!("{error:#}");
            Ok(ExitCode::FAILURE)
        }
        fed => fed.map(|()| ExitCode::SUCCESS),
    }
}

fn feed(source: &mut Source, args: Args) -> Result<()> {
    let targets = Target::open_all(args.to)?;
    // A service whose seed file earns nothing goes on without it, as when the disk is full.
    let without_seed_file = |error: Error| {
        if args.once || args.credit_seed {
            return Err(error);
        }
        log::error!("{error:#}; feeding without the seed file");
        Ok(())
    };
    let mut seed_file = None;
    if let Some(path) = &args.seed_file {
        let used = SeedFile::lock(path).and_then(|file| {
            feed_saved(&file, &targets, args.credit_seed)?;
            seed_file = Some(file);
            Ok(())
        });
        used.or_else(without_seed_file)?;
    }

    // At the start, only a source that is late gets another try. Any other error is likely a mistake
    // in the options. The service manager is not kept waiting, since it may have yet to start the
    // writer of a FIFO.
    let (started, ready) = (Instant::now(), Once::new());
    let waits = |error: &Error| {
        let waits = source::is_late(error) && !(args.once && started.elapsed() >= Outside::TIMEOUT);
        if waits {
            ready.call_once(service::notify_ready);
        }
        waits
    };
    for target in &targets {
        retry(source, waits, |source| feed_target(source, target))?;
        log::info!("fed {target} from {source}");
    }
    if let Some(file) = seed_file {
        let mut seed = seed_file::Seed::new();
        retry(source, waits, |source| {
            source.draw(PORTION, |bytes, _| {
                seed.absorb(bytes);
                Ok(())
            })
        })?;
        (file.replace(&mut seed.stream()?)).or_else(without_seed_file)?;
    }
    if args.once {
        return Ok(());
    }
    ready.call_once(service::notify_ready);
    keep_feeding(source, &targets, args.interval)
}

fn feed_target(source: &mut Source, target: &Target) -> Result<()> {
    source.draw(PORTION, |bytes, credit| target.add(bytes, credit))
}

fn feed_saved(file: &SeedFile, targets: &[Target], is_credited: bool) -> Result<()> {
    let Some(mut stream) = file.take(is_credited)? else {
        return Ok(());
    };
    // Unlike a source's bytes, these all stem from one seed, which a generator may count once.
    for (target, is_first) in targets.iter().zip(target::first_of_each_generator(targets)) {
        let credit = if is_credited && is_first {
            EntropyBits::STRENGTH
        } else {
            EntropyBits::ZERO
        };
        target.add(&stream.next()?, credit)?;
        log::info!("fed {target} from the seed file, with a credit of {credit}");
    }
    Ok(())
}

/// Ends only with an error from which there is no recovery.
fn keep_feeding(source: &mut Source, targets: &[Target], interval: Duration) -> Result<()> {
    let mut due = Instant::now() + interval;
    let mut pause = FIRST_PAUSE;
    loop {
        let left = || due.saturating_duration_since(Instant::now());
        idle(source, &[], pause.min(left()))?;
        let mut hungry = target::hungry(targets, Duration::ZERO)?;
        if hungry.is_empty() {
            pause = FIRST_PAUSE;
            hungry = idle(source, targets, left())?;
        } else {
            pause = interval.min(2 * pause);
        }
        if left().is_zero() {
            hungry = targets.iter().collect();
            due = Instant::now() + interval;
        }
        for target in hungry {
            retry(source, |_| true, |source| feed_target(source, target))?;
        }
    }
}

/// Checks the source until one of `targets` asks or `time` has passed, and returns those that ask.
fn idle<'a>(source: &mut Source, targets: &'a [Target], time: Duration) -> Result<Vec<&'a Target>> {
    let started = Instant::now();
    loop {
        retry(source, |_| true, Source::check)?;
        let left = time.saturating_sub(started.elapsed());
        let hungry = target::hungry(targets, left.min(source.time_to_check()))?;
        if !hungry.is_empty() || started.elapsed() >= time {
            return Ok(hungry);
        }
    }
}
