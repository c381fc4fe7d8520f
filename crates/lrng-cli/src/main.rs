//! The `lrng` command. Each subcommand is a module with an `Args` and a `run`.
//! This crate promises no Rust API.
//!
//! A `run` that returns an error has refused its input or could not do its work, and the exit code
//! is 2. One that has bad news of the kind that its help names returns 1 itself.

// These macros panic if the write fails. `console` has what to use instead.
#![cfg_attr(not(test), warn(clippy::print_stdout, clippy::print_stderr))]

mod acvp;
mod assess;
mod bytes;
mod completions;
mod conditioning;
mod console;
mod deltas;
mod evidence;
#[cfg(target_os = "linux")]
mod feed;
mod health;
mod input;
mod interrupt;
#[cfg(all(test, target_os = "linux"))]
mod listing;
mod manual;
#[cfg(target_os = "linux")]
mod monitor;
mod options;
mod output;
#[cfg(target_os = "linux")]
mod pool;
mod progress;
mod record;
mod selftest;
#[cfg(target_os = "linux")]
mod serve;
#[cfg(target_os = "linux")]
mod service;
mod stamps;
mod status;
mod values;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// A random number generator that accounts for its entropy
#[derive(Parser)]
#[command(
    name = "lrng",
    version,
    after_help = "\
Examples:
  # A 256-bit key
  lrng bytes 32 --hex
  # The sources and protections on this machine
  lrng status
  # Does its jitter hold the entropy that is credited?
  lrng assess"
)]
enum Command {
    Bytes(bytes::Args),
    Status(status::Args),
    Selftest(selftest::Args),
    Health(health::Args),
    #[cfg(target_os = "linux")]
    Serve(serve::Args),
    #[cfg(target_os = "linux")]
    Pool(pool::Args),
    #[cfg(target_os = "linux")]
    Feed(feed::Args),
    #[cfg(target_os = "linux")]
    Monitor(monitor::Args),
    Record(record::Args),
    Assess(assess::Args),
    Conditioning(conditioning::Args),
    Acvp(acvp::Args),
    Completions(completions::Args),
    Manual(manual::Args),
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        // Standard error may be full, and no handler is left to act on a signal.
        interrupt::restore_defaults();
        // A reader that has gone, such as `head`, needs no explanation.
        let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if kind != Some(io::ErrorKind::BrokenPipe) {
            console::say(format_args!("{error:#}"));
        }
        ExitCode::from(2)
    })
}

fn run() -> anyhow::Result<ExitCode> {
    interrupt::catch_file_size_limit()?;
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(usage) => return console::show_usage(&usage),
    };
    match command {
        Command::Bytes(args) => bytes::run(args),
        Command::Status(args) => status::run(args),
        Command::Selftest(args) => selftest::run(args),
        Command::Health(args) => health::run(args),
        #[cfg(target_os = "linux")]
        Command::Serve(args) => serve::run(args),
        #[cfg(target_os = "linux")]
        Command::Pool(args) => pool::run(args),
        #[cfg(target_os = "linux")]
        Command::Feed(args) => feed::run(args),
        #[cfg(target_os = "linux")]
        Command::Monitor(args) => monitor::run(args),
        Command::Record(args) => record::run(args),
        Command::Assess(args) => assess::run(args),
        Command::Conditioning(args) => conditioning::run(args),
        Command::Acvp(args) => acvp::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Manual(args) => manual::run(args),
    }
}
