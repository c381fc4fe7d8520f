//! Health failures, forced through debugfs: a clock that stops, or a CPU that repeats its words.

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::loaded::{INTERRUPTS_ONLY, PARAMETERS, STARVED, WELL_FED};

const DEBUGFS: &str = "/sys/kernel/debug/lrng";

/// Enough for a start-up test, and for a seed of each node.
const PLENTY: u32 = 2000;

/// Frozen stamps between the repetition count test's two cutoffs, and beyond both.
const INTERMITTENT: u32 = 50;
const PERMANENT: u32 = 200;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check(
        "a failure blocks readers, and they recover, twice over",
        intermittent,
    );
    bench.check("a permanent failure lasts until root resets it", permanent);
    bench.check(
        "a seed that was full without interrupts outlasts their failure",
        |guest| {
            guest.insert(&format!("lrng-debugfs.ko {WELL_FED} event_rate=1"))?;
            guest.await_full_seed()?;
            let seeds = guest.count("node 0", "seeds")?;
            freeze(guest, INTERMITTENT)?;
            ensure!(guest.count("cpu 0", "failures")? > 0, "nothing failed");
            guest.run("lrng-guest ready")?;
            ensure!(
                guest.count("node 0", "seeds")? == seeds,
                "it was seeded anew"
            );
            Ok(())
        },
    );
    bench.check("interrupts that earn nothing cannot unseed it", uncredited);
    bench.check(
        "a jitter failure reaches every DRNG, and not the seed that follows it",
        jitter,
    );
    bench.check("a read after a write takes no jitter", written);

    // Older QEMUs execute RDSEED without announcing it.
    let extras = Extras {
        kernel: "setcpuid=rdseed",
        ..Extras::default()
    };
    let mut guest = Guest::boot(bench.image, &extras)?;
    // A loop of four words gives each read four different ones, so only the next seed can tell.
    for (fault, period, cause) in [("stuck", 1, "has failed"), ("looping", 4, "repeats itself")] {
        let name = format!("a {fault} CPU unseeds every DRNG that rests on it, until a reset");
        bench.check_in(&mut guest, &name, |guest| cpu(guest, period, cause));
    }
    Ok(())
}

fn await_level(guest: &mut Guest, drng: &str, level: &str) -> Result<()> {
    guest.wait_until(&format!("grep -q '^{drng}: {level}' /proc/lrng_type"))
}

fn jitter(guest: &mut Guest) -> Result<()> {
    // Jitter has no share in a first seed now, so it is sampled only while a node is fully seeded.
    guest.insert("lrng-debugfs.ko event_rate=0 cpu_credit=0 jitter_credit=16")?;
    for node in 0..2 {
        guest.run("lrng-guest credit 256")?;
        guest.await_full_node(node)?;
    }
    // A failure counts only once the start-up test has passed.
    for _ in 0..20 {
        if guest.status("jitter")? != "healthy" {
            guest.reseed(0, 20)?;
        }
    }
    guest.expect_status("jitter", "healthy")?;
    // After a reseed that is not full without jitter, a level rests on it.
    let partial_seed = |cpu| format!("lrng-guest credit 128 && taskset -c {cpu} lrng-guest ready");
    for (cpu, node) in [(1, "node 1"), (0, "node 0")] {
        let seeds = guest.count(node, "seeds")?;
        guest.run(&partial_seed(cpu))?;
        ensure!(guest.count(node, "seeds")? > seeds, "{node} took no seed");
    }

    // On a busy host, an attempt's time for jitter can run out before the health tests have had
    // enough samples. A read may be served only for as long as they have found nothing.
    guest.run(&format!("echo 100000 >{DEBUGFS}/freeze_jitter"))?;
    let mut read = guest.try_run(&partial_seed(0))?;
    for _ in 0..10 {
        if read.status == 0 {
            guest.expect_status("jitter", "healthy")?;
            read = guest.try_run(&partial_seed(0))?;
        }
    }
    ensure!(
        read.output.contains("temporarily unavailable"),
        "a read was not refused: {:?}",
        read.output
    );
    guest.await_log("timing jitter is unhealthy")?;
    guest.expect_status("node 1", "unseeded")?;
    // The attempt that saw the failure went on to take those 128 bits.
    guest.expect_status("node 0", "minimal")?;
    await_level(guest, "atomic drng", "minimal")
}

fn written(guest: &mut Guest) -> Result<()> {
    guest.insert("lrng-debugfs.ko event_rate=0 jitter_credit=full")?;
    guest.await_full_seed()?;
    // The file counts down at each reading of jitter's clock.
    let counter = format!("{DEBUGFS}/freeze_jitter");
    guest.run(&format!("echo 5 >{counter}"))?;
    guest.run("echo data >/dev/lrng && head -c 16 /dev/lrng >/dev/null")?;
    guest.expect(&format!("cat {counter}"), "5")?;
    guest.reseed(0, 1)?;
    guest.expect(&format!("cat {counter}"), "0")
}

fn cpu(guest: &mut Guest, period: u32, cause: &str) -> Result<()> {
    guest.insert(&format!("lrng-debugfs.ko {STARVED} cpu_credit=256"))?;
    guest.await_full_seed()?;
    guest.run(&format!("echo {period} >{DEBUGFS}/loop_cpu"))?;
    // The other node sees the failure, so the first and the atomic DRNG have to be told.
    guest.reseed(1, 2)?;
    guest.await_log(&format!("s generator {cause}"))?;
    guest.expect_status("cpu generator", "failed")?;
    for drng in ["node 0", "node 1", "atomic drng"] {
        guest.expect_status(drng, "unseeded")?;
    }

    guest.run(&format!("echo 0 >{DEBUGFS}/loop_cpu"))?;
    guest.reseed(0, 2)?;
    guest.expect_refusal("lrng-guest ready", "temporarily unavailable")?;
    guest.expect("dmesg | grep -c 'the CPU.s generator'", "1")?;
    guest.run(&format!("echo 1 >{PARAMETERS}/reset_health"))?;
    guest.await_full_seed()?;
    guest.expect_status("cpu generator", "healthy")
}

fn uncredited(guest: &mut Guest) -> Result<()> {
    guest.insert(&format!("lrng-debugfs.ko {STARVED}"))?;
    for node in 0..2 {
        guest.run("lrng-guest credit 256")?;
        guest.await_full_node(node)?;
    }
    // A reseed that counts, though it is not full.
    let seeds = guest.count("node 0", "seeds")?;
    guest.run("lrng-guest credit 128 && taskset -c 0 lrng-guest ready")?;
    ensure!(guest.count("node 0", "seeds")? > seeds, "it took no seed");
    fail_permanently(guest)?;
    guest.expect_status("node 0", "full")
}

/// Loads the module with interrupts as its only source, and has them seed it.
pub fn load_on_interrupts(guest: &mut Guest) -> Result<()> {
    guest.insert(&format!("lrng-debugfs.ko {INTERRUPTS_ONLY}"))?;
    guest.interrupt(0, PLENTY)?;
    guest.run("head -c 1 /dev/lrng >/dev/null").map(drop)
}

/// Gives CPU 0 that many equal stamps.
fn freeze(guest: &mut Guest, stamps: u32) -> Result<()> {
    let freeze = format!("echo {stamps} >{DEBUGFS}/freeze_clock");
    guest
        .run(&format!("{freeze} && lrng-guest interrupt 0 {stamps}"))
        .map(drop)
}

/// Fails the interrupts of CPU 0 for good.
pub fn fail_permanently(guest: &mut Guest) -> Result<()> {
    freeze(guest, PERMANENT)?;
    guest.expect_status("cpu 0", "failed")
}

fn intermittent(guest: &mut Guest) -> Result<()> {
    load_on_interrupts(guest)?;
    guest.insert("lrng_caller.ko")?;
    for ready_calls in [2, 3] {
        let failures = guest.count("cpu 0", "failures")?;
        freeze(guest, INTERMITTENT)?;
        guest.expect_refusal("lrng-guest ready", "temporarily unavailable")?;
        guest.expect("head -c 16 /dev/lrng-urandom | wc -c", "16")?;
        ensure!(
            guest.count("cpu 0", "failures")? > failures,
            "the failure was not counted"
        );
        guest.run("lrng-guest climb")?;
        guest.expect_status("cpu 0", "healthy")?;
        guest.wait_until(&format!(
            "[ $(cat /sys/module/lrng_caller/parameters/ready_calls) = {ready_calls} ]"
        ))?;
    }
    Ok(())
}

fn permanent(guest: &mut Guest) -> Result<()> {
    load_on_interrupts(guest)?;
    fail_permanently(guest)?;
    guest.await_log("interrupts on CPU 0: permanent failure of the")?;
    guest.interrupt(0, PLENTY)?;
    guest.expect_refusal("lrng-guest ready", "temporarily unavailable")?;
    guest.run(&format!("echo 1 >{PARAMETERS}/reset_health"))?;
    guest.run("lrng-guest climb").map(drop)
}
