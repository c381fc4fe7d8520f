//! `lrng status`: what a generator started on this machine has to work with.

use std::io::{self, Write};
use std::process::ExitCode;

use lrng::{AesKernel, CpuWord, SeedLevel, SnapshotCounter, Status};
use serde_json::{Value, json};

use crate::console;
use crate::options::GeneratorArgs;

/// Seed a generator, and show its sources and protections
///
/// Exits with 1 if the profile's sources give no full seed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # What a program gets by default
  lrng status
  # Can jitter alone seed it here?
  lrng status --profile independent --json")]
pub struct Args {
    #[command(flatten)]
    generator: GeneratorArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = console::out();
    if let Err(error) = lrng::init(args.generator.config()?) {
        if args.json {
            let report = json!({
                "level": SeedLevel::Unseeded.name(),
                "problem": error.to_string(),
                "profile": args.generator.profile.name(),
            });
            writeln!(out, "{report:#}")?;
        }
        console::say(error);
        return Ok(ExitCode::FAILURE);
    }
    let status = lrng::status();
    match args.json {
        true => writeln!(out, "{:#}", to_json(&status))?,
        false => print(&mut out, &status)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn to_json(status: &Status) -> Value {
    let sources = status.sources.iter().map(|source| {
        json!({
            "name": source.name,
            "interface": source.interface,
            "health": source.health.name(),
            "credited_bits": source.credit.get(),
            "failures": source.failures,
        })
    });
    json!({
        "level": status.level.name(),
        "problem": status.problem.map(|problem| problem.to_string()),
        "profile": status.policy.profile().name(),
        "credited_bits": status.last_seed_credit.get(),
        "seed_age_seconds": status.seed_age.map(|age| age.as_secs_f64()),
        "drng": status.drng,
        "backend": status.backend,
        "failed_aes_kernel": status.failed_aes_kernel.map(AesKernel::name),
        "hash": status.policy.hash.name(),
        "sources": sources.collect::<Value>(),
        "uses_callers_stack": status.uses_callers_stack,
        "fork_protection": status.fork_protection.name(),
        "excluded_from_core_dumps": status.excluded_from_core_dumps,
        "snapshot_counter": status.snapshot_counter.map(SnapshotCounter::name),
        "watches_kernel_reseeds": status.watches_kernel_reseeds,
        "fill_mixes_cpu_word": status.fill_mixes_cpu_word,
        "cpu_word": status.cpu_word.name(),
    })
}

const RESEEDS: &str =
    "the kernel's are watched: with vmgenid, rng() notices a restore a little late";

fn describe(word: CpuWord) -> &'static str {
    match word {
        CpuWord::Mixed => "mixed into each fill()",
        CpuWord::Slow => {
            "mixed into each fill(), and slow on this CPU: see Config::cpu_word_per_request"
        }
        CpuWord::LeftToCounter => {
            "left out of fill(): it is slow, and vmclock reports each restore"
        }
        other => other.name(),
    }
}

fn print(out: &mut impl Write, status: &Status) -> io::Result<()> {
    let dumps = match status.excluded_from_core_dumps {
        true => "state is left out",
        false => "state is included",
    };
    let stack = match status.uses_callers_stack {
        true => "seeding runs on the caller's, which needs 96 KiB free",
        false => "seeding runs on lrng's own",
    };
    let snapshots = match (status.snapshot_counter, status.fill_mixes_cpu_word) {
        (Some(counter), _) => format!("a restore is noticed by {}", counter.name()),
        (None, true) => "no counter: rng() can repeat after a restore; fill() diverges".into(),
        (None, false) => {
            "no counter: rng() can repeat after a restore; fill() likely diverges".into()
        }
    };
    writeln!(
        out,
        "seed level  {} ({})",
        status.level, status.last_seed_credit
    )?;
    if let Some(age) = status.seed_age {
        writeln!(out, "seed age    {:.3} s", age.as_secs_f64())?;
    }
    writeln!(out, "profile     {}", status.policy.profile())?;
    writeln!(out, "drng        {} on {}", status.drng, status.backend)?;
    if let Some(kernel) = status.failed_aes_kernel {
        writeln!(out, "aes kernel  {kernel} failed its self-test")?;
    }
    writeln!(out, "pool hash   {}", status.policy.hash)?;
    writeln!(out, "stack       {stack}")?;
    writeln!(out, "fork        {}", status.fork_protection.name())?;
    writeln!(out, "core dumps  {dumps}")?;
    writeln!(out, "snapshots   {snapshots}")?;
    if status.watches_kernel_reseeds {
        writeln!(out, "reseeds     {RESEEDS}")?;
    }
    writeln!(out, "cpu word    {}", describe(status.cpu_word))?;
    writeln!(
        out,
        "\nsource    interface     health    credited bits  failures"
    )?;
    status.sources.iter().try_for_each(|source| {
        let (name, interface, health) = (&source.name, source.interface, source.health.name());
        let (credit, failures) = (source.credit.get(), source.failures);
        writeln!(
            out,
            "{name:9} {interface:13} {health:9} {credit:13} {failures:9}"
        )
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slow_word_points_to_the_setting() {
        for slow in [false, true] {
            let (mut status, mut text) = (lrng::status(), Vec::new());
            status.cpu_word = [super::CpuWord::Mixed, super::CpuWord::Slow][usize::from(slow)];
            super::print(&mut text, &status).unwrap();
            let text = String::from_utf8(text).unwrap();
            assert_eq!(text.contains("cpu_word_per_request"), slow, "{text}");
        }
    }
}
