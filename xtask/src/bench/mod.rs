//! `cargo xtask bench`: runs the benchmarks, and prints each speed target beside what was reached.
//!
//! `lrng-compare` does the timing, with the sides of each ratio taking turns. This job builds it,
//! runs it in several rounds of new processes, and judges the ratios.

mod chart;
mod command;
mod tables;
mod targets;

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use duct::Expression;

use self::targets::Machine;
use crate::tools::{self, Need};

const NEEDS: &[Need] = &[
    ("cc", "gcc"),
    ("pkg-config", "pkgconf"),
    ("openssl", "openssl"),
    ("/usr/include/openssl/rand.h", "libssl-dev"),
    ("/usr/bin/time", "time"),
];

/// The suites of `lrng-compare`, apart from the collector's.
const SUITES: [&str; 5] = ["generators", "no-word", "drngs", "watched", "startup"];

/// The whole commands take longer than all the rest of a round, so only so many rounds have them.
const COMMAND_ROUNDS: u8 = 3;

/// Nanoseconds, by `group/side`.
type Times = HashMap<String, f64>;

#[derive(clap::Args)]
pub struct Args {
    /// Run on AES-NI, as a CPU without VAES does, and apply the targets for such a CPU
    #[arg(long)]
    aes_ni: bool,
    /// Make each RDRAND word take 730 ns, as on AMD's Zen 1
    #[arg(long)]
    slow_word: bool,
    /// Run the benchmarks this many times, and give each ratio from its middle round
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Also draw throughput by request size, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    tools::require(&[NEEDS])?;
    // The `lrng` command cannot be given a kernel, so a forced run leaves it out.
    let with_commands = !args.aes_ni && !args.slow_word;
    if with_commands {
        tools::cargo("build --release --package lrng-cli").run()?;
    }
    let slow_word = args
        .slow_word
        .then_some(("slow-word", "lrng_slow_cpu_word"));
    let output = build("--features c-peers", slow_word)?;
    // Events are hashed in software, as in a kernel.
    let events = build("", Some(("soft-sha", r#"sha2_backend="soft""#)))?;

    let scratch = tempfile::tempdir()?;
    let suite = |program: &PathBuf, suite| {
        let kernel = args.aes_ni.then_some("aes-ni");
        duct::cmd(program, [suite].into_iter().chain(kernel)).dir(scratch.path())
    };
    let machine = Machine::parse(&suite(&output, "machine").read()?)?;
    ensure!(
        machine.slow_word || !args.slow_word,
        "--slow-word needs a CPU with a working RDRAND"
    );
    let (mut rounds, mut peak_kib) = (Vec::new(), None);
    for round in 1..=args.rounds {
        eprintln!("round {round} of {}", args.rounds);
        let mut times = Times::new();
        for name in SUITES {
            read_times(&suite(&output, name), &mut times)?;
        }
        read_times(&suite(&events, "collector"), &mut times)?;
        if with_commands && round <= COMMAND_ROUNDS {
            peak_kib = peak_kib.max(Some(command::measure(&mut times)?));
        }
        rounds.push(times);
    }
    let medians = medians(&rounds);
    tables::print(&machine, &rounds, &medians, peak_kib);
    if let Some(path) = args.chart {
        fs::write(&path, chart::draw(&medians)).with_context(|| path.display().to_string())?;
    }
    Ok(())
}

/// Builds `lrng-compare` and returns its path. A `variant` is a directory and a `--cfg` value. It
/// is built apart, because a new flag makes Cargo build everything again.
fn build(options: &str, variant: Option<(&str, &str)>) -> Result<PathBuf> {
    let mut cargo = tools::cargo(&format!("build --release --package lrng-compare {options}"));
    let mut target = tools::target_dir()?;
    if let Some((dir, cfg)) = variant {
        target.push(dir);
        let flags = env::var("RUSTFLAGS").unwrap_or_default() + " --cfg " + cfg;
        cargo = cargo
            .env("RUSTFLAGS", flags)
            .env("CARGO_TARGET_DIR", &target);
    }
    cargo.run()?;
    Ok(target.join("release/lrng-compare"))
}

fn medians(rounds: &[Times]) -> Times {
    let median = |name: &String| {
        let mut times: Vec<_> = rounds.iter().filter_map(|all| all.get(name)).collect();
        times.sort_by(|a, b| a.total_cmp(b));
        (name.clone(), *times[times.len() / 2])
    };
    rounds[0].keys().map(median).collect()
}

fn read_times(suite: &Expression, times: &mut Times) -> Result<()> {
    for line in suite.read()?.lines() {
        let (name, time) =
            (line.split_once('\t')).with_context(|| format!("not a time: {line}"))?;
        times.insert(name.to_owned(), time.parse()?);
    }
    Ok(())
}
