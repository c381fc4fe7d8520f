//! Times `RAND_bytes` beside OpenSSL's own generator, on this CPU and as if its RDRAND were slow.

use std::fs;
use std::path::Path;

use anyhow::Result;
use duct::cmd;

use super::Setup;
use crate::install::openssl::{BUILD, CONFIG, MODULE};
use crate::tools::{cargo, target_dir};

const SLOW_MODULE: &str = "lib/ossl-modules/slow.so";

/// Puts beside the provider under `ours` one whose every CPU word is padded to 730 ns.
pub fn add_slow_provider(ours: &Path) -> Result<()> {
    let target = target_dir()?.join("slow-cpu-word");
    (cargo(&format!("{BUILD} --lib")).env("CARGO_TARGET_DIR", &target))
        .env("RUSTFLAGS", "--cfg lrng_slow_cpu_word")
        .run()?;
    let built = target.join("provider/liblrng_openssl.so");
    fs::copy(built, ours.join(SLOW_MODULE))?;
    Ok(())
}

/// Runs the benchmark `program` under each configuration.
pub fn measure(setup: &Setup<'_>, program: &Path) -> Result<()> {
    let slow = setup.edited("slow.cnf", CONFIG, MODULE, SLOW_MODULE)?;
    let never = fs::read_to_string(&slow)?.replace("cpu_word = auto", "cpu_word = never");
    for (name, config) in [
        ("this CPU", setup.ours.join(CONFIG)),
        ("a CPU word of 730 ns", slow),
        (
            "the same, with cpu_word = never",
            setup.write("never.cnf", &never)?,
        ),
    ] {
        println!(" {name}");
        cmd!(program, config).run()?;
    }
    Ok(())
}
