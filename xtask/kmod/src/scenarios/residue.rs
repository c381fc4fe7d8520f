//! What reads leave on the kernel's stack, by way of `kmod/tests/lrng_residue.c`.

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::loaded::{DRNGS, SYSCTLS, WELL_FED};

const LEFT: &str = "/sys/module/lrng_residue/parameters/left";

/// A request within ChaCha20's first block, one that goes on into the second, and one that takes
/// the vector code or, from the atomic DRNG, two operations.
const LENGTHS: [usize; 3] = [16, 64, 615];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check("output that a caller leaves on the stack is found", found);
    bench.check("no DRNG leaves working values on the stack", |guest| {
        none_left(guest, &DRNGS)
    });
    bench.check("no reseed leaves its seed on the stack", reseeds);
    bench.check("no word is left on the stack", |guest| {
        guest.load_seeded(WELL_FED)?;
        no_word_left(guest, &["word"])
    });

    let extras = Extras {
        kernel: "clearcpuid=aes,avx2",
        ..Extras::default()
    };
    bench.check_in(
        &mut Guest::boot(bench.image, &extras)?,
        "without AES-NI and AVX2, the scalar code serves and leaves nothing either",
        |guest| {
            guest.expect("grep -cwE 'aes|avx2' /proc/cpuinfo || true", "0")?;
            none_left(guest, &["chacha20", "ctr-aes256"])?;
            reseeds(guest)
        },
    );
    Ok(())
}

fn load(guest: &mut Guest, parameters: &str) -> Result<()> {
    guest.load_seeded(&format!("{WELL_FED} {parameters}"))?;
    guest.insert("lrng_residue.ko")
}

/// How far below its caller `call` leaves random words, in bytes.
fn depths(guest: &mut Guest, call: &str, len: usize) -> Result<String> {
    guest.run(&format!("echo {call} {len} >{LEFT} && cat {LEFT}"))
}

fn found(guest: &mut Guest) -> Result<()> {
    load(guest, "")?;
    let depths = depths(guest, "careless", 32)?;
    ensure!(
        depths.split_whitespace().count() >= 8,
        "of 8 words, only these were found: {depths}"
    );
    Ok(())
}

/// Fails if one of `calls` leaves the 32 or 64 bits that it returns.
pub fn no_word_left(guest: &mut Guest, calls: &[&str]) -> Result<()> {
    guest.insert("lrng_residue.ko")?;
    for (call, len) in calls.iter().flat_map(|call| [(call, 4), (call, 8)]) {
        let depths = depths(guest, call, len)?;
        ensure!(depths.is_empty(), "{call} of {len} bytes is at {depths}");
    }
    Ok(())
}

fn none_left(guest: &mut Guest, drngs: &[&str]) -> Result<()> {
    let selected = drngs.iter().map(|&drng| (drng, "full"));
    let mut leaks = Vec::new();
    for (drng, call) in [("chacha20", "atomic")].into_iter().chain(selected) {
        load(guest, &format!("drng={drng}"))?;
        for len in LENGTHS {
            let depths = depths(guest, call, len)?;
            if !depths.is_empty() {
                leaks.push(format!("{drng}, {call} read of {len} bytes: {depths}"));
            }
        }
        guest.unload()?;
    }
    ensure!(
        leaks.is_empty(),
        "random words lie this many bytes below the caller:\n{}",
        leaks.join("\n")
    );
    Ok(())
}

/// Each read reseeds, and with a cautious credit each reseed reads the stock generator for longer.
fn reseeds(guest: &mut Guest) -> Result<()> {
    for parameters in [
        "drng=chacha20",
        "profile=sp800-90c drng=hmac-sha512",
        "drng=ctr-aes256",
    ] {
        load(guest, &format!("{parameters} os_credit=128"))?;
        guest.run(&format!("echo 0 >{SYSCTLS}/urandom_min_reseed_secs"))?;
        let depths = depths(guest, "full", 16)?;
        ensure!(
            depths.is_empty(),
            "with {parameters}, words lie at {depths}"
        );
        guest.unload()?;
    }
    Ok(())
}
