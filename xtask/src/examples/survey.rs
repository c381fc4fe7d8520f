//! Finds whose random bytes the common crates use, and checks the table in `docs/rust.md`.
//!
//! One source at a time is made to give constant bytes, while `examples/survey` has each crate
//! make something twice. A result that then never changes is made of that source's bytes alone.
//! One that changes within a process, but alike in every process, only has its seed from there.

use std::fs;

use anyhow::{Context, Result, ensure};
use duct::{Expression, cmd};

use crate::tools::{cargo, checkout, require, target_dir};

/// How a result depends on the source that is pinned.
#[derive(Clone, Copy)]
enum Uses {
    EveryByte,
    Seed,
    AnotherSource,
}

pub fn run() -> Result<()> {
    require(&[&[("cc", "gcc"), ("openssl", "openssl")]])?;
    let (target, scratch) = (target_dir()?, tempfile::tempdir()?);
    let build = |name: &str, flags: &str| -> Result<_> {
        (super::cargo("survey", "build")?.env("CARGO_ENCODED_RUSTFLAGS", flags)).run()?;
        let program = scratch.path().join(name);
        fs::copy(target.join("examples/debug/lrng-survey"), &program)?;
        Ok(program)
    };
    let plain = build("plain", "")?;
    let with_backend = build("backend", super::BACKEND_FLAG)?;
    let pin = |name: &str| -> Result<_> {
        let source = checkout().join("examples/survey/pin.c");
        let (define, library) = (format!("-D{name}"), scratch.path().join(name));
        cmd!("cc", "-shared", "-fPIC", define, source, "-o", &library).run()?;
        Ok(library)
    };
    cargo("build --locked --profile=dist --package=lrng-preload").run()?;
    let preload = target.join("dist/liblrng_preload.so");
    let preloaded = format!("{}:{}", pin("PRELOAD")?.display(), preload.display());

    let by_default = observe(&cmd!(&plain).env("LD_PRELOAD", pin("KERNEL")?))?;
    let ways = [
        observe(&cmd!(&plain, "passed"))?,
        observe(&cmd!(with_backend))?,
        observe(&cmd!(&plain).env("LD_PRELOAD", preloaded))?,
    ];
    let mut table = String::new();
    for (name, uses) in by_default {
        let default = match uses {
            Uses::EveryByte => "Kernel",
            Uses::Seed => "Kernel's seed",
            Uses::AnotherSource => "Its own",
        };
        let cells = ways
            .each_ref()
            .map(|way| match way.iter().find(|(row, _)| *row == name) {
                Some((_, Uses::EveryByte)) => "**lrng**",
                Some((_, Uses::Seed)) => "lrng's seed",
                Some((_, Uses::AnotherSource)) => default,
                None => "Not possible",
            });
        table += &format!("| {name} | {default} | {} |\n", cells.join(" | "));
    }
    print!("{table}");
    let manual = fs::read_to_string(checkout().join("docs/rust.md"))?;
    ensure!(
        !table.is_empty() && manual.contains(&format!("--- |\n{table}\n")),
        "the table in docs/rust.md does not have these rows"
    );
    println!("the table in docs/rust.md is right");
    Ok(())
}

/// Runs `program` twice, and judges each of its rows.
fn observe(program: &Expression) -> Result<Vec<(String, Uses)>> {
    let (first, second) = (program.read()?, program.read()?);
    let judge = |(line, again): (&str, &str)| {
        let (name, results) = line.split_once('\t')?;
        let (one, other) = results.split_once('\t')?;
        let uses = match (line == again, one == other) {
            (true, true) => Uses::EveryByte,
            (true, false) => Uses::Seed,
            (false, _) => Uses::AnotherSource,
        };
        Some((name.to_owned(), uses))
    };
    let rows: Option<_> = first.lines().zip(second.lines()).map(judge).collect();
    rows.context("the survey printed a malformed row")
}
