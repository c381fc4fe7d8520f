//! Builds and runs the Rust examples, which check their own results.
//!
//! They are outside the workspace: they have heavy dependencies, or need a compiler flag.

mod survey;

use anyhow::{Result, ensure};

pub use crate::tools::cargo_in_example as cargo;
use crate::tools::require;

/// The flag of the `getrandom` backend, as `CARGO_ENCODED_RUSTFLAGS` has it.
const BACKEND_FLAG: &str = "--cfg\x1fgetrandom_backend=\"custom\"";

#[derive(clap::Args)]
pub struct Args {
    /// Instead, find whose bytes the common crates use, and check the table in docs/rust.md
    #[arg(long)]
    survey: bool,
}

pub fn run(args: Args) -> Result<()> {
    if args.survey {
        return survey::run();
    }
    require(&[&[("openssl", "openssl")]])?;
    crate::quick_start::run()?;
    for program in ["keys", "sampling", "threads"] {
        cargo("rust", &format!("run --bin={program}"))?.run()?;
    }
    cargo("getrandom", "run")?.run()?;

    // A program that has lost the flag must not quietly go back to the system's generator.
    let unflagged = cargo("getrandom", "check")?.env("CARGO_ENCODED_RUSTFLAGS", "");
    let errors = unflagged.stderr_to_stdout().unchecked().read()?;
    ensure!(
        errors.contains("error: lrng::getrandom_backend! needs the compiler flag"),
        "without its flag, the getrandom example gave:\n{errors}"
    );
    println!("without its flag, the getrandom example does not compile");

    if runs_graviola() {
        cargo("rustls", "run")?.run()?;
        cargo("rustls", "test")?.run()?;
    } else {
        println!("skipped the rustls example: this CPU lacks instructions that Graviola needs");
    }

    for name in ["rust", "getrandom", "rustls", "survey"] {
        cargo(name, "fmt --check")?.run()?;
    }
    Ok(())
}

/// Of the x86-64 instructions that Graviola needs, these two came last.
fn runs_graviola() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("adx") && is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(target_arch = "aarch64")
}
