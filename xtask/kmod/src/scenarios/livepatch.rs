//! The companion module that routes `getrandom(2)` and the stock devices to the LRNG.

use anyhow::{Result, ensure};

use super::controls::first_bytes;
use super::devices::transcript;
use super::health;
use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{PARAMETERS, STARVED, SYSCTLS, WELL_FED};

const PATCH: &str = "/sys/kernel/livepatch/lrng_livepatch";
const STATUS: &str = "system interfaces";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check("the conformance program sees no difference", conformance);
    bench.check(
        "the bytes are the LRNG's, until it is switched back",
        origin,
    );
    bench.check("writes reach the LRNG", writes);
    bench.check("it switches only after a full seed", waits);
    bench.check(
        "the replaced interfaces stay ready after a health failure",
        stay_ready,
    );
    bench.check(
        "credit reaches the LRNG, and cannot come from its own hwrng",
        credit,
    );
    Ok(())
}

fn switch_over(guest: &mut Guest) -> Result<()> {
    guest.insert("lrng_livepatch.ko")?;
    await_switch(guest)
}

fn await_switch(guest: &mut Guest) -> Result<()> {
    guest.wait_until(&format!("grep -q '^{STATUS}: lrng' /proc/lrng_type"))
}

fn switch_back(guest: &mut Guest) -> Result<()> {
    guest.run(&format!("echo 0 >{PATCH}/enabled"))?;
    guest.wait_until("rmmod lrng_livepatch")?;
    guest.expect_status(STATUS, "stock")
}

fn conformance(guest: &mut Guest) -> Result<String> {
    let stock = transcript(guest, "--getrandom")?;
    guest.load_seeded("")?;
    switch_over(guest)?;
    let patched = transcript(guest, "--getrandom")?;
    ensure!(patched == stock, "stock:\n{stock}\npatched:\n{patched}");
    switch_back(guest)?;
    Ok(format!("{} cases", patched.lines().count()))
}

/// Fails unless all of the system's interfaces give `lrng_neighbour`'s marked bytes, or none does.
pub fn expect_marks(guest: &mut Guest, marked: bool) -> Result<()> {
    let mut found = vec![
        first_bytes(guest, "/dev/random")?,
        first_bytes(guest, "/dev/urandom")?,
    ];
    for call in ["getrandom", "getrandom --ia32"] {
        guest.run(&format!("lrng-guest as-user lrng-guest {call} >/tmp/drawn"))?;
        found.push(guest.run("cut -c 1-2 /tmp/drawn | sort -u | xargs")?);
    }
    ensure!(
        found.iter().all(|bytes| (bytes == "a5") == marked),
        "the first bytes of random, urandom and getrandom: {found:?}"
    );
    Ok(())
}

fn origin(guest: &mut Guest) -> Result<()> {
    guest.load_seeded("")?;
    guest.insert("lrng_neighbour.ko")?;
    guest.run(&format!("echo crypto:marked >{PARAMETERS}/drng"))?;
    guest.expect_status(STATUS, "stock")?;
    expect_marks(guest, false)?;
    switch_over(guest)?;
    expect_marks(guest, true)?;
    guest.expect_refusal("rmmod lrng", "temporarily unavailable")?;
    switch_back(guest)?;
    expect_marks(guest, false)
}

fn writes(guest: &mut Guest) -> Result<()> {
    let reseeds = |guest: &mut Guest| {
        let before = guest.count("node 0", "seeds")?;
        guest.run("echo data >/dev/urandom && taskset -c 0 head -c 1 /dev/lrng >/dev/null")?;
        anyhow::Ok(guest.count("node 0", "seeds")? > before)
    };
    guest.load_seeded(WELL_FED)?;
    ensure!(!reseeds(guest)?, "it reseeded with no patch");
    switch_over(guest)?;
    ensure!(reseeds(guest)?, "it did not reseed");
    switch_back(guest)
}

fn waits(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    guest.run("insmod /modules/lrng_livepatch.ko >/dev/null 2>&1 &")?;
    guest.await_log("waiting for a full seed")?;
    guest.run("lrng-guest credit 255")?;
    guest.await_log("seed level minimal")?;
    guest.expect_refusal(&format!("ls {PATCH}"), "No such file")?;
    guest.run("lrng-guest credit 256")?;
    await_switch(guest)?;
    switch_back(guest)
}

fn stay_ready(guest: &mut Guest) -> Result<()> {
    health::load_on_interrupts(guest)?;
    switch_over(guest)?;
    health::fail_permanently(guest)?;
    let unready =
        |guest: &mut Guest| guest.expect_refusal("lrng-guest ready", "temporarily unavailable");
    unready(guest)?;
    // A user's run, since root's would credit a new seed.
    guest.run("lrng-guest as-user lrng-guest conformance --getrandom")?;
    unready(guest)?;
    switch_back(guest)
}

fn credit(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    for node in 0..2 {
        guest.run("lrng-guest credit 256")?;
        guest.await_full_node(node)?;
    }
    switch_over(guest)?;
    // Too little for a reseed to take.
    guest.run("lrng-guest credit 100 --device /dev/random")?;
    guest.expect(&format!("cat {SYSCTLS}/entropy_avail"), "100")?;
    let read_hwrng = "dd if=/dev/hwrng of=/dev/null bs=4096 count=1";
    guest.expect_refusal(read_hwrng, "busy")?;
    switch_back(guest)?;
    guest.run(read_hwrng).map(drop)
}
