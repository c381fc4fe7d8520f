//! Times lrng beside `OsRng`, and prints both sides and their ratio.
//!
//! `cargo xtask bench` runs it as `lrng-compare SUITE [KERNEL]` instead. It then prints a line for
//! each side in the suite: `group/side`, a tab, and nanoseconds. Each suite needs a process of its
//! own, because a process's generator is configured only once. The suite `machine` prints the AES
//! kernel and the state of the CPU's word, which decide the targets.

mod turns;

use std::env;
use std::error::Error;

use lrng::{AesKernel, CpuWord};
use lrng_benches::{SYS_RNG, collector, drngs, generators, kernel_named, startup};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "run it without arguments, or use `cargo xtask bench`";

fn main() -> Result<()> {
    startup::serve_parent();
    if cfg!(debug_assertions) {
        return Err("an unoptimised build says nothing about speed: add --release".into());
    }
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => beside_os_rng(),
        [suite] => run_suite(suite, None),
        [suite, kernel] => run_suite(suite, Some(kernel_named(kernel).ok_or(USAGE)?)),
        _ => Err(USAGE.into()),
    }
}

fn beside_os_rng() -> Result<()> {
    lrng::init(lrng::Config::new())?;
    let status = lrng::status();
    println!("lrng runs {} on {}.\n", status.drng, status.backend);
    let row = |[request, call, ours, theirs, ratio]: [&str; 5]| {
        println!("{request:<9}{call:<12}{ours:>12}{theirs:>14}{ratio:>16}");
    };
    row(["Request", "Call", "lrng", "OsRng", "Times as fast"]);
    for (size, len) in [("32 B", 32), ("4 KiB", 4 << 10), ("64 KiB", 64 << 10)] {
        let (theirs, ours): (Vec<_>, _) = turns::times(generators::beside_os(size, len))
            .into_iter()
            .partition(|(name, _)| name == SYS_RNG);
        let theirs = theirs[0].1;
        for (call, ours) in ours {
            let ratio = format!("{:.2}", theirs / ours);
            let [ours, theirs] = [ours, theirs].map(|time| format!("{time:.1} ns"));
            row([size, &call, &ours, &theirs, &ratio]);
        }
    }
    if status.cpu_word == CpuWord::Slow {
        println!(
            "\nThis CPU's generator is slow, and each `lrng::fill` waits for a word from it.\n\
             `Config::cpu_word_per_request(false)` leaves the word out."
        );
    }
    Ok(())
}

fn run_suite(suite: &str, forced: Option<AesKernel>) -> Result<()> {
    let config = lrng_benches::config(forced);
    let kernel = forced.unwrap_or_else(AesKernel::best);
    let groups = match suite {
        "machine" => {
            lrng::init(config)?;
            let status = lrng::status();
            println!("{}\t{}", status.backend, status.cpu_word);
            return Ok(());
        }
        "generators" => lrng::init(config).map(|()| generators::groups(kernel))?,
        "no-word" => generators::without_word(config, kernel),
        "drngs" => lrng::init(config).map(|()| drngs::groups())?,
        #[cfg(target_os = "linux")]
        "watched" => vec![generators::watched(config, &env::current_dir()?)],
        "startup" => startup::groups(forced),
        "collector" => vec![collector::group()],
        _ => return Err(USAGE.into()),
    };
    for group in groups {
        let work = group.name.clone();
        for (side, nanoseconds) in turns::times(group) {
            println!("{work}/{side}\t{nanoseconds}");
        }
    }
    Ok(())
}
