//! Builds and runs the Rust examples, which check their own results.
//!
//! They are outside the workspace: one has heavy dependencies, and one needs a compiler flag.

use anyhow::{Result, ensure};

pub use crate::tools::cargo_in_example as cargo;

pub fn run() -> Result<()> {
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

    for name in ["rust", "getrandom"] {
        cargo(name, "fmt --check")?.run()?;
    }
    Ok(())
}
