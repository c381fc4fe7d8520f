//! Each source: what it is credited with, and what it is not.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::loaded::{INTERRUPTS_ONLY, STARVED, SYSCTLS, WELL_FED, number_before};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check(
        "interrupts alone bring each level, and only the last wakes a reader",
        levels,
    );
    bench.check("an idle guest gets a full seed from jitter", idle);
    bench.check(
        "timers, keys and the stock generator are mixed in, uncredited",
        uncredited,
    );
    bench.check(
        "timers and the stock generator are credited on request",
        credited_on_request,
    );
    bench.check("every profile reaches its full seed", profiles);
    bench.check("each CPU reads from its own node's DRNG", nodes);

    // Older QEMUs execute RDSEED without announcing it.
    let extras = Extras {
        kernel: "setcpuid=rdseed",
        ..Extras::default()
    };
    let mut guest = Guest::boot(bench.image, &extras)?;
    bench.check_in(
        &mut guest,
        "the CPU's generator is read for longer, unless it earns under a bit a byte",
        cpu,
    );
    Ok(())
}

fn levels(guest: &mut Guest) -> Result<String> {
    guest.load(INTERRUPTS_ONLY)?;
    let interrupts = guest.run("lrng-guest climb")?;
    for (level, least) in [("initial", 32), ("minimal", 128), ("full", 256)] {
        let line = guest.await_log(&format!("node 0: seed level {level}"))?;
        let (bits, from_interrupts) =
            (number_before(&line, "bits")?, number_before(&line, "from")?);
        ensure!(bits >= least && bits == from_interrupts, "{line}");
    }
    guest.interrupt(1, 1500)?;
    let line = guest.await_log("node 1: seed level")?;
    ensure!(
        line.contains("full") && number_before(&line, "from")? >= 256,
        "{line}"
    );
    guest.expect_status("atomic drng", "full")?;
    Ok(format!("after {interrupts} interrupts"))
}

fn idle(guest: &mut Guest) -> Result<String> {
    // In one command, so that the serial port is quiet meanwhile.
    guest.run("insmod /modules/lrng.ko && head -c 1 /dev/lrng >/dev/null")?;
    let line = guest.await_log("node 0: seed level full")?;
    ensure!(number_before(&line, "from")? == 0, "{line}");
    guest.expect_status("jitter", "healthy")?;
    guest.await_full_seed()?;
    Ok(format!("{} ms after loading", number_before(&line, "ms")?))
}

/// The events of a second with no device interrupts: those that were tested, and the rest.
fn idle_second(guest: &mut Guest) -> Result<[u64; 2]> {
    let counts = guest.run(
        "cat /proc/lrng_type >/tmp/a; sleep 1; cat /proc/lrng_type >/tmp/b; \
        for f in a b; do awk '/^cpu [01]:/ { t += $6; u += $8 } END { print t, u }' /tmp/$f; done",
    )?;
    let counts = counts
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<u64>, _>>()?;
    Ok([counts[2] - counts[0], counts[3] - counts[1]])
}

/// Fails unless an idle second has events, and none of them is up for credit.
pub fn expect_uncredited_timers(guest: &mut Guest) -> Result<()> {
    let [tested, untested] = idle_second(guest)?;
    ensure!(
        tested == 0 && untested > 0,
        "in an idle second, {tested} were up for credit and {untested} not"
    );
    Ok(())
}

/// Presses a key, and waits until it has been counted.
pub fn press_key(guest: &mut Guest) -> Result<()> {
    let count = "awk '/^cpu [01]:/ { n += $10 } END { print n }' /proc/lrng_type";
    let before = guest.run(count)?;
    guest.qmp(
        "send-key",
        json!({ "keys": [{ "type": "qcode", "data": "a" }] }),
    )?;
    guest.wait_until(&format!("[ $({count}) -gt {before} ]"))
}

fn uncredited(guest: &mut Guest) -> Result<()> {
    guest.run("head -c 1 /dev/random >/dev/null")?;
    guest.load(INTERRUPTS_ONLY)?;
    expect_uncredited_timers(guest)?;
    guest.unload()?;

    guest.load(STARVED)?;
    press_key(guest)?;
    guest.interrupt(0, 1500)?;
    guest.expect(&format!("cat {SYSCTLS}/entropy_avail"), "0")?;
    guest.expect_status("seed level", "unseeded")
}

fn credited_on_request(guest: &mut Guest) -> Result<()> {
    guest.load(&format!("{INTERRUPTS_ONLY} credit_timers=1"))?;
    let [tested, untested] = idle_second(guest)?;
    ensure!(
        tested > 0 && untested == 0,
        "in an idle second, {tested} were up for credit and {untested} not"
    );
    guest.unload()?;

    guest.load_seeded(&format!("{STARVED} os_credit=256"))?;
    guest
        .await_log("node 0: seed level full with 256 bits (0 from")
        .map(drop)
}

fn profiles(guest: &mut Guest) -> Result<()> {
    for (profile, drng, hash, least) in [
        ("standard", "chacha20", "sha256", 256),
        ("independent", "chacha20", "sha256", 256),
        ("sp800-90c", "hash-sha512", "sha512", 384),
    ] {
        guest.load_seeded(&format!("profile={profile}"))?;
        for (name, value) in [("profile", profile), ("drng", drng), ("hash", hash)] {
            guest.expect_status(name, value)?;
        }
        let line = guest.await_log("node 0: seed level full")?;
        ensure!(number_before(&line, "bits")? >= least, "{line}");
        guest.unload()?;
    }
    Ok(())
}

fn nodes(guest: &mut Guest) -> Result<()> {
    guest.load_seeded(WELL_FED)?;
    // Each read is now counted as a seed of the node that serves it.
    guest.run(&format!("echo 0 >{SYSCTLS}/urandom_min_reseed_secs"))?;
    for (cpu, own, other) in [(0, "node 0", "node 1"), (1, "node 1", "node 0")] {
        let before = [guest.count(own, "seeds")?, guest.count(other, "seeds")?];
        guest.run(&format!(
            "taskset -c {cpu} dd if=/dev/lrng of=/dev/null bs=16 count=5"
        ))?;
        let after = [guest.count(own, "seeds")?, guest.count(other, "seeds")?];
        ensure!(
            after == [before[0] + 5, before[1]],
            "CPU {cpu}: seeds went from {before:?} to {after:?}"
        );
    }
    Ok(())
}

fn cpu(guest: &mut Guest) -> Result<()> {
    for credit in [256, 128, 32] {
        guest.load_seeded(&format!("{STARVED} cpu_credit={credit}"))?;
        guest.await_log("node 0: seed level full with 256 bits (0 from")?;
        guest.expect_status("cpu generator", "healthy")?;
        guest.unload()?;
    }

    // However often it is asked.
    guest.load(&format!("{STARVED} cpu_credit=31"))?;
    guest.run(&format!("echo 0 >{SYSCTLS}/urandom_min_reseed_secs"))?;
    guest.run("dd if=/dev/lrng-urandom of=/dev/null bs=16 count=20")?;
    guest.expect_status("cpu generator", "healthy")?;
    guest.expect_status("seed level", "unseeded")
}
