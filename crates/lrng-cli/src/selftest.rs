//! `lrng selftest`: the known-answer tests, on every backend that this CPU can run.

use std::io::Write;
use std::process::ExitCode;

use lrng::{AesKernel, Config, DrngKind, Error, Generator, Policy};

use crate::console;
use crate::options::GeneratorArgs;

/// Run the known-answer tests of every DRNG, AES kernel and hash
///
/// With --drng, only that DRNG is tested. Exits with 1 if a test fails.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Everything that this CPU can run
  lrng selftest
  # One DRNG, on each AES kernel
  lrng selftest --drng ctr-aes256")]
pub struct Args {
    #[command(flatten)]
    generator: GeneratorArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = console::out();
    let (mut passed, mut failed) = (0, 0);
    for (name, config) in cases(args.generator)? {
        match Generator::new(config).and_then(|generator| generator.self_test()) {
            Ok(()) => {
                passed += 1;
                writeln!(out, "ok       {name}")?;
            }
            Err(error @ (Error::AesKernel(_) | Error::Policy(_))) => {
                writeln!(out, "skipped  {name}: {error}")?;
            }
            Err(error) => {
                failed += 1;
                writeln!(out, "FAILED   {name}: {error}")?;
            }
        }
    }
    writeln!(out, "{passed} passed, {failed} failed")?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

fn cases(chosen: GeneratorArgs) -> anyhow::Result<Vec<(String, Config)>> {
    let mut cases = Vec::new();
    for &hash in lrng::HashKind::ALL {
        let mut policy = Policy::new(chosen.profile);
        policy.hash = hash;
        let name = format!("pools and seeding on {hash}");
        cases.push((name, chosen.config()?.policy(policy)));
    }
    for &kind in DrngKind::ALL {
        let config = || Config::new().profile(chosen.profile).drng(kind);
        let on = |&kernel| (format!("{kind} on {kernel}"), config().aes_kernel(kernel));
        match kind {
            _ if chosen.drng.is_some_and(|only| only != kind) => {}
            DrngKind::CtrAes256 => cases.extend(AesKernel::ALL.iter().map(on)),
            _ => cases.push((kind.to_string(), config())),
        }
    }
    Ok(cases)
}
