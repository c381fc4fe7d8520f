//! `lrng monitor`: records the kernel's entropy levels without disturbing them.
//!
//! Starting a process or writing to a disk changes what is measured. So one process samples into
//! memory, and writes nothing until the end.

mod first_process;
mod plot;
mod probe;
mod record;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::output::{Distinct, Output, Request};
use crate::{console, interrupt, service};
use probe::Probe;
use record::Sample;

/// They take 32 bytes each.
const MAX_SAMPLES: u128 = 1_000_000;

/// Record the kernel's entropy levels, as CSV or a plot
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lrng monitor --duration 5min -o levels.csv -o levels.svg")]
pub struct Args {
    /// How long to record, such as 30s or 5min. Ctrl-C, SIGTERM or SIGHUP ends it sooner, and keeps the samples
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = service::duration)]
    duration: Duration,
    /// The time between samples
    #[arg(long, default_value = "100ms", value_name = "TIME", value_parser = service::duration)]
    interval: Duration,
    /// A .csv or .svg file to write; may be repeated [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Overwrite existing files
    #[arg(long, requires = "output")]
    force: bool,
    /// The plot's title
    #[arg(long, value_name = "TEXT", default_value = "Entropy in the kernel")]
    title: String,
    /// Become this program, and record beside it. For use as the first process
    #[arg(long, value_name = "PROGRAM")]
    init: Option<PathBuf>,
}

type Format = fn(&[Sample], &str, &mut dyn Write) -> Result<()>;

fn format_of(path: &Path) -> Result<Format> {
    match path
        .extension()
        .map(|extension| extension.to_ascii_lowercase())
    {
        Some(extension) if extension == "csv" => {
            Ok(|samples, _, out| record::write_csv(samples, out))
        }
        Some(extension) if extension == "svg" => Ok(plot::write_svg),
        _ => bail!("{path:?} must end in .csv or .svg"),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let request = Request::text(args.force);
    let mut files = Distinct::default();
    let mut open = |path: &PathBuf| files.open(path, request);
    let Some(init) = &args.init else {
        let recorder = Recorder::new(&args, Probe::mounted()?)?;
        let stop = stop_at_signal()?;
        // A refusal is better now than after an hour's recording.
        let outputs = args.output.iter().map(open).collect::<Result<Vec<_>>>()?;
        return recorder.finish(&stop, |_| outputs.into_iter().map(Ok).collect());
    };
    // The kernel panics if its first process ends, so the real one starts whatever goes wrong here.
    let recorder = Probe::private()
        .or_else(|_| Probe::mounted())
        .and_then(|probe| {
            let recorder = Recorder::new(&args, probe)?;
            Ok(first_process::fork()?.map(|parent| (recorder, parent)))
        });
    match recorder {
        Ok(Some((recorder, parent))) => {
            return recorder.finish(&stop_at_signal()?, |probe| {
                let open_there = |path| probe.enter(parent).and_then(|()| open(path));
                args.output.iter().map(open_there).collect()
            });
        }
        Ok(None) => {}
        Err(error) => console::say(format_args!("{error:#}")),
    }
    Err(Command::new(init).exec()).with_context(|| format!("cannot start {init:?}"))
}

struct Recorder<'a> {
    args: &'a Args,
    formats: Vec<Format>,
    probe: Probe,
    started: Instant,
    samples: Vec<Sample>,
}

impl<'a> Recorder<'a> {
    /// Checks the arguments, and takes the first sample.
    fn new(args: &'a Args, probe: Probe) -> Result<Self> {
        let count = args.duration.as_nanos().div_ceil(args.interval.as_nanos());
        ensure!(
            count <= MAX_SAMPLES,
            "that is {count} samples, and {MAX_SAMPLES} are the most: lengthen --interval"
        );
        let formats = args
            .output
            .iter()
            .map(|path| format_of(path))
            .collect::<Result<_>>()?;
        let mut samples = Vec::with_capacity(count as usize + 1);
        samples.push(probe.sample(Duration::ZERO)?);
        Ok(Self {
            args,
            formats,
            probe,
            started: Instant::now(),
            samples,
        })
    }

    /// Takes the other samples, and writes them all. What no file would take is printed.
    fn finish(
        mut self,
        stop: &Receiver<()>,
        outputs: impl FnOnce(&Probe) -> Vec<Result<Output>>,
    ) -> Result<ExitCode> {
        let mut outcome = self.record(stop);
        let (samples, title) = (&self.samples, &self.args.title);
        for (output, format) in outputs(&self.probe).into_iter().zip(&self.formats) {
            outcome =
                outcome.and(output.and_then(|it| it.write(|out| format(samples, title, out))));
        }
        if self.args.output.is_empty() || outcome.is_err() {
            let output = Output::standard(Request::text(false));
            outcome =
                outcome.and(output.and_then(|it| it.write(|out| record::write_csv(samples, out))));
        }
        outcome.map(|()| ExitCode::SUCCESS)
    }

    fn record(&mut self, stop: &Receiver<()>) -> Result<()> {
        let (interval, mut now) = (self.args.interval, Duration::ZERO);
        while now < self.args.duration {
            // Ticks that were missed are not made up.
            let tick = interval * (now.as_nanos() / interval.as_nanos() + 1) as u32;
            let wait = tick
                .min(self.args.duration)
                .saturating_sub(self.started.elapsed());
            let is_last = stop.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
            now = self.started.elapsed();
            self.samples.push(self.probe.sample(now)?);
            if is_last {
                break;
            }
        }
        Ok(())
    }
}

/// A signal ends the recording, and not the process, which goes on to write the samples.
fn stop_at_signal() -> Result<Receiver<()>> {
    let (sender, stop) = mpsc::channel();
    interrupt::on_signal(move || {
        _ = sender.send(());
        loop {
            thread::park();
        }
    })?;
    Ok(stop)
}
