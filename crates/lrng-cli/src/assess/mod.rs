//! `lrng assess`: how much entropy raw noise holds, and whether that covers its credit.
//!
//! [`data`] reads or records the samples, with [`rows`] for a restart matrix and [`doubts`] for
//! signs of a misreading. [`report`] judges them, and [`text`], [`json`] and [`html`] each show
//! that one report. [`bundle`] makes two reports and keeps their evidence.

mod bundle;
mod charts;
mod cutoffs;
mod data;
mod doubts;
mod html;
mod iid;
mod json;
mod report;
mod rows;
mod text;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use lrng::{Policy, Profile, Rate};
use lrng_assess::{Error, Iid, MAX_SAMPLES, Progress, RESTARTS, RestartOptions};
use serde_json::Value;

use crate::deltas::Mask;
use crate::output::{self, Distinct, Request};
use crate::values::{Kind, Layout};
use crate::{console, evidence, progress};
use data::Data;
use report::{Claim, Outcome, Report};

/// A result below the lowest rate that can be credited is as good as none.
const NO_ENTROPY: f64 = 1.0 / 1024.0;

/// With fewer samples, some estimators do not run, and the result can be far too high.
const FEWEST_FOR_A_VERDICT: usize = 10_000;

/// Measure the min-entropy of raw noise by NIST SP 800-90B
///
/// With no FILE, records this machine's jitter source, and says whether its entropy covers what
/// each profile credits.
///
/// Exits with 1 if the entropy does not cover a credit, or the restart test or an IID test fails,
/// and with 2 if the input cannot be used.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # This machine's jitter, against each profile
  lrng assess --html report.html
  # A recording of 4-bit samples
  lrng assess samples.bin --bits 4
  # Do these stamps hold a bit each?
  lrng assess --stamps stamps.txt --rate 1
  # The low 4 bits of a converter's readings
  lrng assess adc.csv --column value --bits 4
  # All the evidence on this machine's jitter
  lrng assess --bundle evidence")]
#[command(group = clap::ArgGroup::new("outputs").multiple(true))]
pub struct Args {
    /// Up to 20000000 samples, by default one in each byte, or - for standard input
    file: Option<PathBuf>,
    /// Bits in each sample [default: as wide as the largest; of a delta or a wider value, the lowest 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=8))]
    bits: Option<u8>,
    /// Assess only these bits of each value or delta, such as 0x0f or 0b1100
    #[arg(long, conflicts_with = "bits")]
    mask: Option<Mask>,
    /// Run the restart test on 1000 rows of 1000 samples, against this estimate in bits a sample,
    /// such as 0.75 or 1/3
    #[arg(long, value_name = "H_I", value_parser = parse_estimate)]
    restart: Option<f64>,
    /// How many values each restart gave [default: 1000; for stamps, as they show]
    #[arg(long, value_name = "N", requires_all = ["file", "restart"], value_parser = clap::value_parser!(u32).range(2..))]
    row_length: Option<u32>,
    /// Test whether the samples are IID, and if they are, use the higher estimate that this allows
    #[arg(long)]
    iid: bool,
    /// Check that the entropy covers a credit of this many bits a sample, such as 1, 0.5 or 1/3
    #[arg(long, value_name = "BITS")]
    rate: Option<Rate>,
    /// How many samples to record when there is no FILE
    #[arg(
        long,
        value_name = "N",
        default_value = "1000000",
        conflicts_with_all = ["file", "restart"],
        value_parser = clap::value_parser!(u32).range(FEWEST_FOR_A_VERDICT as i64..=MAX_SAMPLES as i64),
    )]
    samples: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a report with charts, as one self-contained page
    #[arg(long, value_name = "FILE", group = "outputs")]
    html: Option<PathBuf>,
    /// Also write the samples that were assessed, one in each byte, as NIST's tool reads them
    #[arg(long, value_name = "FILE", group = "outputs")]
    export: Option<PathBuf>,
    /// Record this machine's jitter and its restarts, assess both, and write all the evidence here
    #[arg(long, value_name = "DIR", group = "outputs", conflicts_with_all = ["file", "html", "export", "iid"])]
    bundle: Option<PathBuf>,
    /// Overwrite existing files
    #[arg(long, requires = "outputs")]
    force: bool,
    #[command(flatten)]
    layout: Layout,
}

impl Args {
    fn kind(&self) -> Kind {
        self.layout.kind().unwrap_or(Kind::Samples)
    }

    /// Every option, for a report.
    fn describe(&self) -> Value {
        let name =
            |path: &Option<PathBuf>| Value::from(path.as_ref().map(|it| it.to_string_lossy()));
        let is_live = self.file.is_none();
        let mut options = self.layout.describe(self.kind());
        if is_live {
            options["format"] = Value::Null;
        }
        options["bits"] = self.bits.into();
        options["mask"] = self.mask.map(|it| it.to_string()).into();
        options["restart"] = self.restart.into();
        options["row_length"] = self.row_length.into();
        options["iid"] = self.iid.into();
        options["rate"] = self.rate.map(|it| it.to_string()).into();
        options["samples"] = is_live.then_some(self.samples).into();
        options["json"] = self.json.into();
        options["html"] = name(&self.html);
        options["export"] = name(&self.export);
        options["bundle"] = name(&self.bundle);
        options["force"] = self.force.into();
        options
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let outcome = match &args.bundle {
        Some(directory) => bundle::run(directory, &args),
        None => run_one(&args),
    };
    match outcome {
        // A file like that cannot be used, but of this machine it is the answer.
        Err(error)
            if args.file.is_none()
                && matches!(error.downcast_ref(), Some(Error::Constant { .. })) =>
        {
            console::say(format_args!("{error:#}"));
            Ok(ExitCode::FAILURE)
        }
        outcome => outcome,
    }
}

fn run_one(args: &Args) -> anyhow::Result<ExitCode> {
    let mut files = Distinct::default();
    if let Some(path) = &args.file {
        files.reads(path);
        files.reads(&evidence::beside(path));
    }
    files.writes(Path::new("-"))?;
    let mut open = |option: &str, path: &Path, text_needs| {
        ensure!(path != Path::new("-"), "{option} takes the name of a file");
        let request = Request {
            text_needs,
            ..Request::text(args.force)
        };
        files.open(path, request)
    };
    let page = (args.html.as_deref())
        .map(|path| open("--html", path, None))
        .transpose()?;
    let export = (args.export.as_deref())
        .map(|path| open("--export", path, Some("a file")))
        .transpose()?;

    let data = match (&args.file, args.restart) {
        (Some(path), _) => Data::read(path, args)?,
        (None, Some(_)) => Data::record_restarts(args)?.0,
        (None, None) => Data::record(args)?.0,
    };
    let report = estimate(data, args.restart, args)?;

    let mut staged = Vec::new();
    if let Some(page) = page {
        staged.push(page.stage_bytes(html::page(&report).0.as_bytes())?);
    }
    if let Some(export) = export {
        staged.push(export.stage_bytes(&report.data.samples)?);
    }
    output::commit(staged)?;
    print_warnings(&report);
    let mut out = console::out();
    match args.json {
        true => writeln!(out, "{:#}", json::value(&report))?,
        false => text::write(&mut out, &report)?,
    }
    Ok(ExitCode::from(u8::from(report.passed() == Some(false))))
}

fn print_warnings(report: &Report) {
    for warning in &report.warnings {
        console::warn(warning);
    }
}

/// Assesses `data`, or runs the restart test against `h_initial`, and refuses a doubtful result.
fn estimate(data: Data, h_initial: Option<f64>, args: &Args) -> anyhow::Result<Report> {
    let found = run_estimators(&data, h_initial, args.iid);
    let (outcome, iid) = found.with_context(|| data.described())?;
    let claims = claims(args);
    ensure!(
        claims.is_empty() || data.samples.len() >= FEWEST_FOR_A_VERDICT,
        "{}: judging a credit takes {FEWEST_FOR_A_VERDICT} samples, and the standard asks for 1000000",
        data.described()
    );
    let report = Report::new(data, outcome, iid, claims, args.describe());
    if let Some(doubt) = &report.data.doubt
        && (report.assessed() >= NO_ENTROPY || report.passed() == Some(true))
    {
        bail!("{}: {doubt}", report.data.name);
    }
    Ok(report)
}

fn run_estimators(
    data: &Data,
    h_initial: Option<f64>,
    iid: bool,
) -> Result<(Outcome, Option<Iid>), Error> {
    let bar = progress::bar(if iid { "testing for IID" } else { "estimating" }, 0);
    let show = |progress: Progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
    };
    let (samples, bits) = (&data.samples, data.bits);
    if let Some(h_initial) = h_initial {
        let mut options = RestartOptions::default();
        (options.row_len, options.iid) = (samples.len() / RESTARTS, iid);
        let test = lrng_assess::restart_test_with_options(samples, bits, h_initial, options, show)?;
        return Ok((Outcome::Restart { h_initial, test }, None));
    }
    let iid = iid
        .then(|| lrng_assess::assess_iid(samples, bits, show))
        .transpose()?;
    let assessment = match &iid {
        Some(found) if found.passed() => found.estimate.clone(),
        _ => {
            bar.set_message("estimating");
            lrng_assess::assess_with_progress(samples, bits, show)?
        }
    };
    Ok((Outcome::Estimates(assessment), iid))
}

/// The credits to check: the profiles' for this machine's jitter, and the user's own.
fn claims(args: &Args) -> Vec<Claim> {
    let profiles = Profile::ALL.iter().filter(|_| args.file.is_none());
    let of_profiles = profiles.map(|&profile| Claim {
        profile: Some(profile),
        rate: Policy::new(profile).jitter_rate,
    });
    let own = args.rate.map(|rate| Claim {
        profile: None,
        rate,
    });
    of_profiles.chain(own).collect()
}

fn parse_estimate(text: &str) -> Result<f64, &'static str> {
    let (bits, samples) = text.split_once('/').unwrap_or((text, "1"));
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|it| it.is_finite());
    let each = number(bits)
        .zip(number(samples))
        .map(|(bits, samples)| bits / samples);
    (each.filter(|bits| (0.0..=8.0).contains(bits)))
        .ok_or("expected bits a sample from 0 to 8, such as 0.75 or 1/3")
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches};

    use super::*;

    #[test]
    fn a_report_names_every_option() {
        let command = Args::augment_args(clap::Command::new("assess"));
        let args = Args::from_arg_matches(&command.clone().get_matches_from(["assess"]));
        let described = args.unwrap().describe();
        for option in command.get_arguments().filter(|it| !it.is_positional()) {
            assert!(
                described.get(option.get_id().as_str()).is_some(),
                "{option:?}"
            );
        }
    }
}
