//! Follows the README's quick start for Rust as a reader does, in an empty directory.
//!
//! The commands and the program come from the README itself. The git URL is that of the checkout,
//! so the program is built against what has been committed.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use duct::cmd;

use crate::tools::{checkout, target_dir};

const HEADING: &str = "\n## In a Rust program\n";

pub fn run() -> Result<()> {
    let readme = fs::read_to_string(checkout().join("README.md"))?;
    let [("sh", set_up), ("rust", program), ("sh", start)] = code_blocks(&readme)?[..] else {
        bail!("the README's quick start must be commands, a program, and commands again");
    };

    let scratch = tempfile::tempdir()?;
    let script = format!("{set_up}printf %s \"$PROGRAM\" >src/main.rs\n{start}");
    let output = (cmd!("sh", "-euc", script).dir(scratch.path()))
        .env("LRNG_URL", format!("file://{}", checkout().display()))
        .env("PROGRAM", program)
        // `cargo xtask package` builds the same dependencies, and with these settings reuses them.
        .env("CARGO_TARGET_DIR", target_dir()?.join("user"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0")
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()?;

    let log = String::from_utf8_lossy(&output.stderr);
    // Cargo sums up a crate's warnings as "`demo` (bin "demo") generated 1 warning".
    ensure!(
        output.status.success() && !log.contains(") generated "),
        "the README's quick start gave errors or warnings:\n{log}"
    );
    let printed = String::from_utf8(output.stdout)?;
    ensure!(
        printed.contains("token: "),
        "the README's program printed no token:\n{printed}"
    );
    println!("the README's quick start works from a git URL");
    Ok(())
}

/// The language and the text of each code block in the quick start.
fn code_blocks(readme: &str) -> Result<Vec<(&str, &str)>> {
    let (_, rest) = (readme.split_once(HEADING)).context("the README has no quick start")?;
    let section = rest
        .split_once("\n## ")
        .map_or(rest, |(section, _)| section);
    let blocks = section.split("```").skip(1).step_by(2);
    Ok(blocks.filter_map(|block| block.split_once('\n')).collect())
}
