//! Loading and unloading, CPUs that come and go, and resuming.

use std::fs;

use anyhow::{Result, ensure};
use memchr::memmem;
use serde_json::json;

use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{INTERRUPTS_ONLY, PARAMETERS, WELL_FED};

/// Lists whatever the module can have registered.
pub const TRACES: &str = "ls -d /dev/lrng* /proc/lrng_type /proc/sys/kernel/lrng /sys/module/lrng \
    /sys/devices/lrng /sys/kernel/debug/lrng 2>/dev/null; grep -h lrng /proc/misc /proc/bus/input/handlers \
    /sys/class/misc/hw_random/rng_available /proc/vmallocinfo; true";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check(
        "a load that fails halfway leaves nothing behind",
        failed_load,
    );
    bench.check("an open device holds the module", |guest| {
        guest.load("")?;
        guest.expect_refusal("exec 3</dev/lrng; rmmod lrng", "temporarily unavailable")
    });
    bench.check(
        "memory keeps no output, and after unloading no input",
        wiped,
    );
    bench.check("a CPU goes offline and comes back with its credit", hotplug);
    bench.check(
        "a resume reseeds every DRNG and changes the generation",
        resume,
    );
    for (sleep, depth, state) in [
        ("a deep sleep", "core", "mem"),
        ("suspend-to-idle", "platform", "freeze"),
    ] {
        let name = format!("after {sleep} the generation changes before any process runs");
        bench.check(&name, |guest| {
            guest.load_seeded(WELL_FED)?;
            suspend(guest, depth, state)?;
            // Once while processes are frozen, and once more with the reseed after they thaw.
            guest.expect_status("generation", "2")
        });
    }
    Ok(())
}

fn failed_load(guest: &mut Guest) -> Result<()> {
    guest.insert("lrng_neighbour.ko hold_hwrng=1")?;
    guest.expect_refusal("insmod /modules/lrng.ko", "insmod: can't insert")?;
    guest.run("rmmod lrng_neighbour")?;
    guest.expect(TRACES, "")?;
    // A probe or a work item that was left would now run code that is gone.
    guest.interrupt(0, 100)?;
    guest.run("sleep 1")?;
    guest.load_seeded("")
}

/// Whether the guest's memory holds these bytes, given in hex.
fn in_memory<const N: usize>(guest: &mut Guest, patterns: [&str; N]) -> Result<[bool; N]> {
    let file = guest.dir().join("memory");
    let size = guest.qmp("query-memory-size-summary", json!({}))?["base-memory"].take();
    guest.qmp(
        "pmemsave",
        json!({ "val": 0, "size": size, "filename": file }),
    )?;
    let memory = fs::read(&file)?;
    fs::remove_file(file)?;
    let patterns = patterns
        .map(hex::decode)
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    Ok(std::array::from_fn(|index| {
        memmem::find(&memory, &patterns[index]).is_some()
    }))
}

fn wiped(guest: &mut Guest) -> Result<()> {
    guest.load_seeded(WELL_FED)?;
    for drng in ["ctr-aes256", "hash-sha512", "hmac-sha256", "chacha20"] {
        guest.run(&format!("echo {drng} >{PARAMETERS}/drng"))?;
        let traces = guest.run("lrng-guest leave-traces")?;
        let [small, large, written] = traces.lines().collect::<Vec<_>>()[..] else {
            anyhow::bail!("unexpected output: {traces}");
        };
        // What was written waits in a pool, which shows that the search finds what is there.
        let found = in_memory(guest, [small, large, written])?;
        ensure!(
            found == [false, false, true],
            "{drng}: of two reads and a write, found {found:?}"
        );
        if drng == "chacha20" {
            guest.unload()?;
            ensure!(
                in_memory(guest, [written])? == [false],
                "the pool outlasted the module"
            );
        }
    }
    Ok(())
}

fn hotplug(guest: &mut Guest) -> Result<()> {
    let switch = |state| format!("echo {state} >/sys/devices/system/cpu/cpu1/online");
    // It is offline at the load, too.
    guest.run(&switch(0))?;
    guest.load(INTERRUPTS_ONLY)?;
    guest.run(&switch(1))?;
    guest.interrupt(1, 2500)?;
    guest.await_full_seed()?;
    guest.interrupt(1, 500)?;
    for state in [0, 1] {
        guest.run(&switch(state))?;
        ensure!(guest.count("cpu 1", "bits")? == 256, "its credit is gone");
        guest.expect("head -c 16 /dev/lrng | wc -c", "16")?;
    }
    // A reseed makes room in its pool.
    guest.reseed(1, 2)?;
    let before = guest.count("cpu 1", "tested")?;
    guest.interrupt(1, 100)?;
    ensure!(
        guest.count("cpu 1", "tested")? > before,
        "it collects no more"
    );
    guest.expect("taskset -c 1 head -c 16 /dev/lrng | wc -c", "16")
}

/// The line of shell for the kernel's own rehearsal of a suspend, which comes back by itself.
pub fn rehearsal(depth: &str, state: &str) -> String {
    format!(
        "echo 0 >/sys/module/suspend/parameters/pm_test_delay && cd /sys/power && \
         echo {depth} >pm_test && echo {state} >state && echo none >pm_test"
    )
}

fn suspend(guest: &mut Guest, depth: &str, state: &str) -> Result<()> {
    guest.run(&rehearsal(depth, state)).map(drop)
}

fn resume(guest: &mut Guest) -> Result<()> {
    guest.load_seeded(WELL_FED)?;
    let before = [
        guest.count("node 0", "seeds")?,
        guest.count("node 1", "seeds")?,
    ];
    guest.expect_status("generation", "0")?;
    suspend(guest, "freezer", "freeze")?;
    guest.expect_status("generation", "1")?;
    guest.expect("lrng-guest generation", "1")?;
    let after = [
        guest.count("node 0", "seeds")?,
        guest.count("node 1", "seeds")?,
    ];
    ensure!(
        after == before.map(|seeds| seeds + 1),
        "seeds went from {before:?} to {after:?}"
    );
    guest.await_log("reseeded after a resume").map(drop)
}
