//! `lrng record`: raw noise, as it enters a pool.

pub mod jitter;
mod kernel;
mod restarts;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use lrng_assess::{MAX_SAMPLES, RECOMMENDED_SAMPLES, SAMPLES_PER_RESTART};

use crate::console;
use crate::deltas::{Deltas, Mask};
use crate::evidence::{self, Conditions};
use crate::output::{self, Distinct, Request};
use crate::progress;
use crate::stamps::{self, Counter};

/// Refusals in a row after which the CPU's generator is given up on.
const CPU_TRIES: usize = 1_000_000;

/// Record raw noise, for `lrng assess`, `lrng health` or NIST's tool
///
/// The output has one sample in each byte: the low 8 bits of the time between two stamps, in
/// steps of the clock. It is not fit to use as random bytes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # A million samples of timing jitter
  lrng record -o samples.bin
  # Time stamps, for `lrng health`
  lrng record --stamps -o stamps.txt
  # Rows for the restart test
  lrng record --restarts 1000 -o rows.bin")]
pub struct Args {
    /// Where to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The noise source
    #[arg(long, value_enum, ignore_case = true, default_value = "jitter")]
    source: Source,
    /// How many samples or stamps to write, for each restart if there are any; at most 20000000
    /// in all [default: 1000000, or 1000 for each restart; with --stamps, one more]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    samples: Option<u32>,
    /// Record in this many new processes, one row after another. The restart test takes 1000
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    restarts: Option<u32>,
    /// Write whole time stamps, as one decimal number a line
    #[arg(long)]
    stamps: bool,
    /// Also write FILE.json, with the CPU, the kernel, the clock, the workload and FILE's SHA-256.
    /// `lrng assess FILE` adds those to its report
    #[arg(long)]
    metadata: bool,
    /// Overwrite an existing file
    #[arg(long)]
    force: bool,
    /// Where debugfs is mounted. The tests put a directory of their own there
    #[arg(
        long,
        hide = true,
        value_name = "DIR",
        default_value = "/sys/kernel/debug"
    )]
    debugfs: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Source {
    /// Timings of scattered memory writes
    Jitter,
    /// The CPU's generator, whose output the hardware has already conditioned
    Cpu,
    /// Time stamps of interrupts, from the kernel module built with its debugfs files
    Kernel,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let restarts = args.restarts.map(|count| count as usize);
    let len = match (args.samples, restarts) {
        (Some(samples), _) => samples as usize,
        (None, Some(_)) => SAMPLES_PER_RESTART + usize::from(args.stamps),
        (None, None) => RECOMMENDED_SAMPLES + usize::from(args.stamps),
    };
    let total = len as u64 * restarts.unwrap_or(1) as u64;
    ensure!(
        total <= MAX_SAMPLES as u64,
        "that is {total} samples, and the limit is {MAX_SAMPLES}"
    );
    match args.source {
        Source::Cpu if args.stamps => bail!("the CPU's generator has no time stamps"),
        Source::Kernel if restarts.is_some() => bail!(
            "the kernel source restarts only with a boot: load the module with record_first=1 \
             and keep lrng/first_stamps from debugfs, as `cargo xtask kmod restarts` does in a guest"
        ),
        _ => {}
    }

    let request = Request {
        text_needs: (!args.stamps).then_some("--stamps"),
        ..Request::text(args.force)
    };
    let mut files = Distinct::default();
    if args.source == Source::Kernel {
        files.reads(&args.debugfs.join(kernel::STAMPS));
    }
    let output = files.open(&args.output, request)?;

    ensure!(
        !args.metadata || args.output != Path::new("-"),
        "--metadata writes beside a file, so -o must name one"
    );
    let open_beside = || files.open(&evidence::beside(&args.output), Request::text(args.force));
    let beside = args.metadata.then(open_beside).transpose()?;

    let (content, conditions) = match args.source {
        Source::Cpu => (cpu(len, restarts)?, Conditions::of("cpu")),
        _ => timed(&args, len, restarts)?,
    };
    let mut staged = vec![output.stage_bytes(&content)?];
    if let Some(beside) = beside {
        let mut about = conditions.describe();
        about["format"] = if args.stamps { "stamps" } else { "samples" }.into();
        about["rows"] = restarts.unwrap_or(1).into();
        about["row_length"] = len.into();
        about["sha256"] = evidence::sha256(&content).into();
        staged.push(beside.stage_bytes(format!("{about:#}\n").as_bytes())?);
    }
    output::commit(staged)?;
    Ok(ExitCode::SUCCESS)
}

/// Records a source of time stamps, and returns the file's content.
fn timed(
    args: &Args,
    len: usize,
    restarts: Option<usize>,
) -> anyhow::Result<(Vec<u8>, Conditions)> {
    // A sample is the time between two stamps.
    let row_len = len + usize::from(!args.stamps);
    let (stamps, mut conditions) = match (args.source, restarts) {
        (Source::Kernel, _) => (
            kernel::record(&args.debugfs, row_len)?,
            Conditions::of("kernel"),
        ),
        (_, Some(restarts)) => (
            jitter::record_restarts(restarts, row_len)?,
            Conditions::of_jitter(None),
        ),
        (_, None) => {
            let recording = jitter::record(row_len)?;
            if let Some(warning) = recording.warning {
                console::warn(warning);
            }
            (
                recording.stamps,
                Conditions::of_jitter(Some(recording.workload)),
            )
        }
    };
    // A recording is raw, so no delta is replaced.
    let deltas = Deltas::within(stamps.chunks(row_len), Counter::UP_64, 0);
    conditions.clock_step = Some(deltas.step);
    let content = match args.stamps {
        true => stamps::to_text(&stamps),
        false => deltas.samples(Mask::low(8)),
    };
    Ok((content, conditions))
}

fn cpu(len: usize, restarts: Option<usize>) -> anyhow::Result<Vec<u8>> {
    let instruction = lrng::raw::cpu_instruction().context("this CPU has no generator")?;
    console::warn(format_args!(
        "the hardware has already conditioned the output of {instruction}, \
         so an assessment of it says nothing about its entropy"
    ));
    if let Some(restarts) = restarts {
        return restarts::gather(restarts, len, "--source=cpu", Ok);
    }
    let progress = progress::bar("recording", len);
    let mut bytes = Vec::with_capacity(len.next_multiple_of(8));
    while bytes.len() < len {
        let word = (0..CPU_TRIES).find_map(|_| lrng::raw::cpu_word());
        let word = word.with_context(|| format!("{instruction} has stopped giving data"))?;
        bytes.extend(word.to_le_bytes());
        progress.inc(8);
    }
    bytes.truncate(len);
    Ok(bytes)
}
