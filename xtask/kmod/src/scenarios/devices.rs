//! `/dev/lrng` and `/dev/lrng-urandom`, and the `hwrng`.

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{STARVED, WELL_FED};

const HWRNG: &str = "/sys/class/misc/hw_random";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check(
        "both devices answer as the stock ones do, to root and to a user",
        conformance,
    );
    for (name, command) in [
        (
            "before a full seed: O_NONBLOCK, signals, poll and SIGIO",
            "unseeded",
        ),
        (
            "writes earn nothing, and the ioctls credit and clear",
            "accounting",
        ),
        ("O_SYNC gives no more than was credited", "fresh"),
        ("the generation page can only be read", "page"),
    ] {
        bench.check(name, |guest| {
            guest.load(STARVED)?;
            guest.run(&format!("lrng-guest {command}")).map(drop)
        });
    }
    bench.check("the hwrng gives nothing before a full seed", hwrng);
    bench.check(
        "there is no hwrng while the stock generator is credited",
        |guest| {
            guest.load(WELL_FED)?;
            guest.expect(&format!("grep -c lrng {HWRNG}/rng_available || true"), "0")
        },
    );
    Ok(())
}

/// Runs the conformance program as root and as a user, and returns what it printed.
pub fn transcript(guest: &mut Guest, arguments: &str) -> Result<String> {
    let command = format!("lrng-guest conformance {arguments}");
    guest.run(&format!("{command} && lrng-guest as-user {command}"))
}

fn conformance(guest: &mut Guest) -> Result<String> {
    let stock = transcript(guest, "")?;
    guest.load_seeded("")?;
    guest.expect(
        "stat -c %A /dev/lrng /dev/lrng-urandom",
        "crw-rw-rw-\ncrw-rw-rw-",
    )?;
    let ours = transcript(guest, "--random /dev/lrng --urandom /dev/lrng-urandom")?;
    ensure!(ours == stock, "stock:\n{stock}\nours:\n{ours}");
    Ok(format!("{} cases", ours.lines().count()))
}

fn hwrng(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    guest.expect(
        &format!("cat {HWRNG}/rng_current {HWRNG}/rng_quality"),
        "lrng\n512",
    )?;
    let read = "head -c 64 /dev/hwrng";
    guest.expect(&format!("(timeout 2 {read} | wc -c) 2>/dev/null"), "0")?;
    guest.run("lrng-guest credit 256")?;
    guest.expect(
        &format!("({read}; {read}) | xxd -p -c 16 | sort -u | wc -l"),
        "8",
    )
}
