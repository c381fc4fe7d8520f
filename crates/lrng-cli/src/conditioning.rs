//! `lrng conditioning`: the entropy that comes out of a conditioning function.

use std::io::Write;
use std::process::ExitCode;

use lrng_assess::Conditioning;
use serde_json::json;

use crate::console;
use crate::evidence;

/// Compute the output entropy of a conditioning function by NIST SP 800-90B 3.1.5
///
/// All sizes and entropies are in bits. The function is taken to be vetted unless --h-prime is given.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # SHA-256 over 768 samples of 32 bits, with 1/3 bit in each
  lrng conditioning --n-in 24576 --n-out 256 --h-in 256
  # A function that is not vetted
  lrng conditioning --n-in 32 --n-out 8 --h-in 1 --h-prime 0.9")]
pub struct Args {
    /// The size of the input
    #[arg(long, value_name = "N")]
    n_in: u32,
    /// The size of the output
    #[arg(long, value_name = "N")]
    n_out: u32,
    /// The narrowest internal width [default: that of the output]
    #[arg(long, value_name = "N")]
    nw: Option<u32>,
    /// The min-entropy of the input
    #[arg(long, value_name = "BITS")]
    h_in: f64,
    /// For a function that is not vetted: the entropy per bit of its output, which `lrng assess`
    /// gives as H_bitstring
    #[arg(long, value_name = "BITS")]
    h_prime: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let function = Conditioning {
        n_in: args.n_in,
        n_out: args.n_out,
        nw: args.nw.unwrap_or(args.n_out),
        h_prime: args.h_prime,
    };
    let h_out = function.output_entropy(args.h_in)?;
    let mut out = console::out();
    if args.json {
        let report = json!({
            "h_out": h_out,
            "vetted": function.h_prime.is_none(),
            "n_in": function.n_in,
            "n_out": function.n_out,
            "nw": function.nw,
            "h_in": args.h_in,
            "h_prime": function.h_prime,
            "version": evidence::VERSION,
            "build": evidence::build(),
        });
        writeln!(out, "{report:#}")?;
    } else {
        let kind = function.h_prime.map_or("vetted", |_| "not vetted");
        let n_out = function.n_out;
        writeln!(
            out,
            "h_out = {h_out} bits of entropy in each {n_out} ({kind})"
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
