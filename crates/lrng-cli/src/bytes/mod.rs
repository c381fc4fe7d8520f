//! `lrng bytes`: random bytes to a terminal, pipe, file or disk.
//!
//! Whatever can be refused is refused before the output is touched.

mod encoding;
mod size;
mod stream;

use std::path::PathBuf;
use std::process::ExitCode;

use self::encoding::Encoding;
use self::stream::Stream;
use crate::console;
use crate::options::GeneratorArgs;
use crate::output::{Output, Request};

/// Write random bytes
///
/// Exits with 0 once the bytes are written and synced, 1 after an I/O error or without a full
/// seed, and 2 if the request is refused.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # A 256-bit key, as text
  lrng bytes 32 --hex
  # A new file that only you can read
  lrng bytes 1.5GiB -o test.bin
  # Wipe a disk to its last sector
  lrng bytes -o /dev/sdX --force")]
pub struct Args {
    /// How many bytes, such as 32, 4k, 1.5GiB or 2 GB (k and KiB are 1024, kB is 1000). Without
    /// it, write until the pipe closes or the block device is full
    #[arg(num_args = 0..=2)]
    size: Vec<String>,
    /// Write hexadecimal text
    #[arg(long, conflicts_with = "base64")]
    hex: bool,
    /// Write Base64 text
    #[arg(long)]
    base64: bool,
    /// Write to this file, block device or pipe. A file gets mode 0600
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Overwrite an existing file or block device. One that is mounted or busy is still refused
    #[arg(long)]
    force: bool,
    /// Generate on this many threads, up to 256
    #[arg(long, default_value_t = 1, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: u16,
    #[command(flatten)]
    generator: GeneratorArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let size = size::parse(&args.size)?;
    let encoding = match (args.hex, args.base64) {
        (true, _) => Encoding::Hex,
        (_, true) => Encoding::Base64,
        _ => Encoding::Raw,
    };
    if let Err(error) = lrng::init(args.generator.config()?) {
        console::say(error);
        return Ok(ExitCode::FAILURE);
    }
    let request = Request {
        random: true,
        endless: size.is_none(),
        text_needs: (encoding == Encoding::Raw).then_some("--hex or --base64"),
        force: args.force,
    };
    let mut output = match &args.output {
        Some(path) => Output::open(path, request)?,
        None => Output::standard(request)?,
    };
    let size = output.fit(size)?;
    Stream::run(output.begin()?, size, encoding, args.threads)
}
