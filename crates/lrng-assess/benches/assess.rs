//! Reports the CPU time and peak memory of an assessment.
//!
//! ```text
//! cargo bench -p lrng-assess                    a million uniform bytes, then ten million
//! cargo bench -p lrng-assess -- half-stuck      the same, with the second half all one value
//! cargo bench -p lrng-assess -- --file PATH     a file, by its path from the workspace root
//! ```
//!
//! With `--iid` after those, it measures the IID track.
//!
//! As with criterion, a word selects the cases whose names contain it; other options are ignored.
//! The peak is that of the whole process, so the cases run from small to large.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

/// A name, the number of samples, and how many of them are noise.
const CASES: [(&str, usize, usize); 4] = [
    ("assess/uniform/1M", 1_000_000, 1_000_000),
    ("assess/uniform/10M", 10_000_000, 10_000_000),
    ("assess/half-stuck/1M", 1_000_000, 500_000),
    ("assess/half-stuck/10M", 10_000_000, 5_000_000),
];

#[derive(Clone, Copy)]
struct Usage {
    cpu_seconds: f64,
    peak_mib: f64,
}

#[cfg(target_os = "linux")]
fn usage() -> Result<Usage, String> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let usage = getrusage(UsageWho::RUSAGE_SELF).map_err(|error| error.to_string())?;
    Ok(Usage {
        cpu_seconds: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
        peak_mib: usage.max_rss() as f64 / 1024.0,
    })
}

#[cfg(not(target_os = "linux"))]
fn usage() -> Result<Usage, String> {
    Err("this benchmark reads CPU time and peak memory only on Linux".into())
}

fn measure(name: &str, samples: &[u8], iid: bool) -> Result<Usage, String> {
    let (before, start) = (usage()?, Instant::now());
    let result = match iid {
        true => lrng_assess::assess_iid(samples, None, |_| {}).map(|it| it.estimate),
        false => lrng_assess::assess(samples, None),
    };
    let result = result.map_err(|error| format!("{name}: {error}"))?;
    let mut used = usage()?;
    used.cpu_seconds -= before.cpu_seconds;
    println!(
        "{name}: {:.2} CPU s, {:.2} s elapsed, peak {:.0} MiB ({:.4} bits a sample)",
        used.cpu_seconds,
        start.elapsed().as_secs_f64(),
        used.peak_mib,
        result.assessed
    );
    Ok(used)
}

/// The arguments that are neither an option nor, like the 10 in `--sample-size 10`, its value.
fn filter_words(args: &[String]) -> Vec<&str> {
    const SWITCHES: [&str; 8] = [
        "--bench",
        "--exact",
        "--iid",
        "--list",
        "--noplot",
        "--quick",
        "--quiet",
        "--verbose",
    ];
    let takes_value =
        |arg: &str| arg.starts_with("--") && !arg.contains('=') && !SWITCHES.contains(&arg);
    let args = args.iter().map(String::as_str);
    let before = std::iter::once("").chain(args.clone());
    before
        .zip(args)
        .filter(|(before, arg)| !arg.starts_with('-') && !takes_value(before))
        .map(|(_, arg)| arg)
        .collect()
}

fn run(args: &[String]) -> Result<(), String> {
    let has = |option: &str| args.iter().any(|arg| arg == option);
    if let Some(at) = args.iter().position(|arg| arg == "--file") {
        let name = args.get(at + 1).filter(|name| !name.starts_with("--"));
        let name = name.ok_or("--file needs a path")?;
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../..")
            .join(name);
        let samples = std::fs::read(path).map_err(|error| format!("{name}: {error}"))?;
        return measure(name, &samples, has("--iid")).map(drop);
    }
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !has("--bench") || has("--test") {
        println!("assess: skipped, since it only measures under `cargo bench`");
        return Ok(());
    }

    let mut words = filter_words(args);
    if words.is_empty() {
        words.push("uniform");
    }
    let mut results = Vec::new();
    for (name, len, noise) in CASES {
        if !words.iter().any(|word| name.contains(word)) {
            continue;
        }
        if has("--list") {
            println!("{name}: benchmark");
            continue;
        }
        let mut samples = vec![0; len];
        fastrand::Rng::with_seed(1).fill(&mut samples[..noise]);
        results.push((len, measure(name, &samples, has("--iid"))?));
    }
    if let [(1_000_000, small), (10_000_000, large)] = results[..] {
        println!(
            "ten times the samples: {:.1} times the CPU time, {:.1} times the memory",
            large.cpu_seconds / small.cpu_seconds,
            large.peak_mib / small.peak_mib
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}
