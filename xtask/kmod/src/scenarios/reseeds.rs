//! Timed reseeds, and the events that wait in the rings when the pools are read or voided.

use anyhow::{Result, ensure};

use super::lifecycle::rehearsal;
use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{INTERRUPTS_ONLY, STARVED, SYSCTLS, WELL_FED};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check("every node is reseeded on time, with no read", timed);
    bench.check(
        "an O_SYNC reader lets a node that went short go first",
        starved,
    );
    bench.check(
        "new credit reseeds the node before each CPU's next read",
        written,
    );
    bench.check(
        "a full pool leaves stamps untested, and a copy voids the rest",
        rings,
    );
    Ok(())
}

fn set_interval(guest: &mut Guest, seconds: u32) -> Result<()> {
    let line = format!("echo {seconds} >{SYSCTLS}/urandom_min_reseed_secs");
    guest.run(&line).map(drop)
}

fn seeds(guest: &mut Guest) -> Result<[u64; 2]> {
    Ok([
        guest.count("node 0", "seeds")?,
        guest.count("node 1", "seeds")?,
    ])
}

fn timed(guest: &mut Guest) -> Result<()> {
    guest.load_seeded(WELL_FED)?;
    let before = seeds(guest)?;
    set_interval(guest, 1)?;
    for (node, before) in before.into_iter().enumerate() {
        let count = format!("$(awk '/^node {node}:/ {{ print $4 }}' /proc/lrng_type)");
        guest.wait_until(&format!("[ {count} -ge {} ]", before + 2))?;
    }
    Ok(())
}

fn starved(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    for node in 0..2 {
        guest.run("lrng-guest credit 256")?;
        guest.await_full_node(node)?;
    }
    // The second node's interval runs out, and its reseed finds no credit.
    guest.reseed(1, 1)?;
    let before = seeds(guest)?;
    guest.expect_refusal("lrng-guest fresh-read 256", "temporarily unavailable")?;
    let after = seeds(guest)?;
    ensure!(
        after[1] == before[1] + 1,
        "seeds went from {before:?} to {after:?}"
    );
    guest.expect("lrng-guest fresh-read 256", "32")
}

fn written(guest: &mut Guest) -> Result<()> {
    guest.load_seeded(WELL_FED)?;
    let read = |cpu| format!("taskset -c {cpu} dd if=/dev/lrng of=/dev/null bs=16 count=3");
    let read_on_both = format!("{} && {}", read(0), read(1));
    guest.run(&read_on_both)?;
    let before = seeds(guest)?;
    guest.run(&read_on_both)?;
    ensure!(seeds(guest)? == before, "a plain read has reseeded");
    guest.run(&format!("lrng-guest credit 256 && {read_on_both}"))?;
    let after = seeds(guest)?;
    ensure!(
        after == before.map(|seeds| seeds + 1),
        "seeds went from {before:?} to {after:?}"
    );
    Ok(())
}

fn rings(guest: &mut Guest) -> Result<()> {
    guest.load(INTERRUPTS_ONLY)?;
    guest.interrupt(1, 2500)?;
    guest.await_full_seed()?;
    guest.interrupt(1, 500)?;
    ensure!(guest.count("cpu 1", "bits")? == 256, "the pool is not full");
    let tested = guest.count("cpu 1", "tested")?;
    guest.interrupt(1, 200)?;
    ensure!(
        guest.count("cpu 1", "tested")? == tested,
        "stamps were tested in vain"
    );

    // These are too few for a drain, so they wait in the ring until the resume.
    guest.run(&format!(
        "lrng-guest interrupt 1 200 && {}",
        rehearsal("freezer", "freeze")
    ))?;
    let credit = guest.count("cpu 1", "bits")?;
    ensure!(credit < 100, "{credit} bits have outlasted the resume");
    Ok(())
}
