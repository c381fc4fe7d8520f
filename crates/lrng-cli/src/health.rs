//! `lrng health`: a recording, replayed through the core's health tests.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use lrng_core::Rate;
use lrng_core::health::{Failure, Health, Noise, Replay, STARTUP_SAMPLES};
use serde_json::json;

use crate::console;
use crate::stamps::Counter;
use crate::values::{Kind, Layout, Values};
use crate::{evidence, input};

/// How many values are held, to find their counter. The rest are tested as they are read.
const HEAD_LEN: usize = 1 << 20;

/// The most values from a pipe or a device, which might never end. A file may have any number.
const MAX_STREAMED: u64 = 100_000_000;

/// Replay a recording through the health tests that guard the entropy pools
///
/// The values are time stamps, unless --deltas or --raw says otherwise.
///
/// Exits with 0 if no test failed, 1 if one did, and 2 if the input cannot be used.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # A file from `lrng record --stamps`
  lrng health stamps.txt --rate 1/3
  # A converter's readings
  lrng health adc.bin --raw --format u16le --rate 1/2")]
pub struct Args {
    /// The recording, or - for standard input
    file: PathBuf,
    /// Bits credited to each healthy sample, such as 1, 0.5 or 1/3. The cutoffs follow from it
    #[arg(long, default_value = "1", value_name = "BITS")]
    rate: Rate,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The values are samples, such as a converter's, and not times. Their low 32 bits are tested
    #[arg(long, conflicts_with_all = ["stamps", "deltas", "counter_bits", "counts_down"])]
    raw: bool,
    #[command(flatten)]
    layout: Layout,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (name, layout) = (input::name(&args.file), &args.layout);
    let unstated = if args.raw {
        Kind::Samples
    } else {
        Kind::Stamps
    };
    let kind = layout.kind().unwrap_or(unstated);
    let mut values = Values::open(&args.file, layout, kind)?;
    let mut placed = std::iter::from_fn(|| Some(values.next()?.map(|it| (it, values.place()))));
    let head: Vec<_> = placed
        .by_ref()
        .take(HEAD_LEN)
        .collect::<anyhow::Result<_>>()?;
    ensure!(!head.is_empty(), "{name} is empty");
    let first_values = Vec::from_iter(head.iter().map(|&(value, _)| value));
    let mut warnings = Vec::new();
    let noise = match kind {
        Kind::Samples => Noise::Samples,
        Kind::Deltas => Noise::Stamps(Counter::UP_64.spec()),
        Kind::Stamps => {
            let (bits, down) = (layout.counter_bits, layout.counts_down);
            let counter = Counter::find(&first_values, bits, down).map_err(|error| {
                anyhow!(
                    "{name}: {error}; --deltas reads the times between stamps, --raw reads \
                     samples, and --counter-bits states a narrow counter's width"
                )
            })?;
            warnings.extend(counter.warning(&first_values, bits, down));
            Noise::Stamps(counter.spec())
        }
    };

    let is_finite = args.file != Path::new("-") && args.file.is_file();
    let mut replay = Replay::new(noise, args.rate);
    let (mut samples, mut failures, mut now) = (0u64, 0u64, 0u64);
    let mut first: Option<(u64, Failure)> = None;
    if kind == Kind::Deltas {
        replay.add(now);
    }
    for entry in head.into_iter().map(Ok).chain(placed) {
        let (value, place) = entry?;
        samples += 1;
        ensure!(
            is_finite || samples <= MAX_STREAMED,
            "{name} is too long: the limit is {MAX_STREAMED} values, unless they are in a file"
        );
        now = now.wrapping_add(value);
        if let Some(failure) = replay.add(if kind == Kind::Deltas { now } else { value }) {
            failures += 1;
            first.get_or_insert((place, failure));
        }
    }

    let (credited, health) = (replay.credited_bits(), replay.health());
    // A counter that earns nothing has its verdict. One that earns has been misread.
    let is_misread = kind != Kind::Stamps && credited > 0 && Counter::explains(&first_values);
    ensure!(!is_misread, "{name}: {}", Counter::MISTAKEN);
    warnings.extend(values.warnings());
    let (unit, sha256) = (
        if values.is_text() { "line" } else { "value" },
        values.sha256(),
    );
    let mut out = console::out();
    if args.json {
        let first = first.map(|(line, failure)| json!({"line": line, "test": failure.test.name()}));
        let mut options = layout.describe(kind);
        options["rate"] = args.rate.to_string().into();
        options["raw"] = args.raw.into();
        let report = json!({
            "samples": samples,
            "credited_bits": credited,
            "failures": failures,
            "first_failure": first,
            "health": health.name(),
            "warnings": warnings,
            "input": {"name": name, "sha256": sha256},
            "options": options,
            "version": evidence::VERSION,
            "build": evidence::build(),
        });
        writeln!(out, "{report:#}")?;
    } else {
        writeln!(out, "samples        {samples}")?;
        writeln!(out, "credited bits  {credited} (rate {})", args.rate)?;
        writeln!(out, "failures       {failures}")?;
        if let Some((place, failure)) = first {
            writeln!(out, "first failure  {unit} {place}: {failure}")?;
        }
        writeln!(out, "at the end     {}", health.name())?;
        writeln!(out, "SHA-256        {sha256}")?;
    }
    for warning in &warnings {
        console::warn(warning);
    }
    if failures == 0 && health == Health::Starting {
        console::say(format_args!(
            "too few stamps to earn credit: start-up takes {STARTUP_SAMPLES} samples"
        ));
    }
    Ok(ExitCode::from(u8::from(failures > 0)))
}
