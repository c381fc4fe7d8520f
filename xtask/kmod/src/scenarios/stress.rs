//! Switching and unloading while the module is in use.

use anyhow::Result;

use super::lifecycle::TRACES;
use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::loaded::{DRNGS, number_before};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let parallel = Extras {
        parallel: true,
        ..Extras::default()
    };
    bench.check_in(
        &mut Guest::boot(bench.image, &parallel)?,
        "readers on all CPUs go through 5,000 DRNG switches",
        switches_under_load,
    );
    bench.check(
        "50 rounds of loading and unloading under interrupts and readers",
        rounds,
    );
    Ok(())
}

fn switches_under_load(guest: &mut Guest) -> Result<String> {
    guest.load_seeded("")?;
    // In parts, each of which ends in time on a busy host too.
    let part = format!("lrng-guest switch 500 {}", DRNGS.join(" "));
    let reads = (0..10).map(|_| number_before(&guest.run(&part)?, "reads"));
    Ok(format!("{} reads", reads.sum::<Result<u64>>()?))
}

fn rounds(guest: &mut Guest) -> Result<()> {
    let noise = "while [ -e /tmp/busy ]; do lrng-guest interrupt 1 100; \
        cat /proc/lrng_type /sys/module/lrng/parameters/drng; head -c 99 /dev/lrng-urandom; done";
    // Every other round waits for the seed; the rest unload while the work item is busy.
    let round = "insmod /modules/lrng.ko || exit; \
        [ $((i % 2)) = 0 ] || head -c 1 /dev/lrng >/dev/null || exit; \
        until rmmod lrng 2>/dev/null; do :; done";
    // In parts, each of which ends in time on a busy host too.
    for _ in 0..5 {
        guest.run(&format!(
            "touch /tmp/busy; ({noise}) >/dev/null 2>&1 & \
             for i in $(seq 10); do {round}; done; rm /tmp/busy; wait"
        ))?;
    }
    guest.expect(TRACES, "")
}
