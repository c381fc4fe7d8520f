//! `lrng monitor`, and what it shows of an idle guest with and without the daemon.
//!
//! The plots are left in `target/kmod/plots`.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::Daemon;
use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::host;
use crate::loaded::INTERRUPTS_ONLY;

/// Columns of the CSV.
const STOCK_BITS: usize = 1;
const SEED_BITS: usize = 3;

const SECONDS: u32 = 20;

/// The stock generator trusts neither the CPU nor the firmware, so it starts out unseeded.
const AS_FIRST_PROCESS: &str = "random.trust_cpu=0 random.trust_bootloader=0 rdinit=/bin/lrng -- \
    monitor --duration 1h -o /tmp/boot.csv --init /init";

const WITH_A_MISTAKE: &str = "rdinit=/bin/lrng -- monitor -o /tmp/boot.png --init /init";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (daemon, mut guest) = Daemon::with_guest(bench.image)?;
    bench.check_in(
        &mut guest,
        "an idle guest on interrupts alone gets no full seed",
        |guest| {
            let seeded = record(guest, "unfed", "An idle guest, on its own", "true")?;
            ensure!(seeded.is_none(), "it had one at {seeded:?} s");
            Ok(format!("none in {SECONDS} s"))
        },
    );
    bench.check_in(&mut guest, "it gets one from the daemon", |guest| {
        let title = "The same guest, with lrng feed drawing on the daemon";
        let seeded = record(guest, "fed", title, "lrng feed --source /dev/hwrng")?;
        Ok(format!("at {:.1} s", seeded.context("it had none")?))
    });
    drop((daemon, guest));

    let image = bench.image;
    let boot = |kernel| {
        Guest::boot(
            image,
            &Extras {
                kernel,
                ..Extras::default()
            },
        )
    };
    let name = "as the first process it starts init, and sees the feeder seed the stock kernel";
    bench.check_alone(name, || first_process(&mut boot(AS_FIRST_PROCESS)?));
    bench.check_alone("init starts even if nothing can be recorded", || {
        boot(WITH_A_MISTAKE)?.run("! pidof lrng").map(drop)
    });
    Ok(())
}

/// Records the module from its loading, with `beside` running. Returns the time of its full seed.
fn record(guest: &mut Guest, name: &str, title: &str, beside: &str) -> Result<Option<f64>> {
    let monitor =
        format!("lrng monitor --duration {SECONDS} --title '{title}' -o /tmp/m.csv -o /tmp/m.svg");
    // In one command, so that the serial port is quiet meanwhile. The monitor starts a second thread
    // once it has its first sample.
    guest.run(&format!(
        "rm -f /tmp/m.*; {monitor} & monitor=$!; \
         while set -- /proc/$monitor/task/*; [ $# = 1 -a -d $1 ]; do sleep 0.05; done; \
         insmod /modules/lrng.ko {INTERRUPTS_ONLY} || exit; {beside} & wait $monitor"
    ))?;
    guest.wait_until("! killall -q lrng")?;
    let plot = host::work_dir("plots")?.join(name).with_extension("svg");
    fs::write(plot, guest.run("cat /tmp/m.svg")? + "\n")?;
    let csv = guest.run("cat /tmp/m.csv")?;
    first_time(&csv, SEED_BITS, "0")
        .or(first_time(&csv, SEED_BITS, "256"))
        .context("the module was never seen")?;
    Ok(first_time(&csv, SEED_BITS, "256"))
}

fn first_time(csv: &str, column: usize, value: &str) -> Option<f64> {
    let row = csv
        .lines()
        .find(|row| row.split(',').nth(column) == Some(value))?;
    row.split(',').next()?.parse().ok()
}

fn first_process(guest: &mut Guest) -> Result<String> {
    guest.expect("cat /proc/1/comm; grep -c '^proc ' /proc/mounts", "init\n1")?;
    let level = "cat /proc/sys/kernel/random/entropy_avail";
    guest.run(&format!("[ $({level}) -lt 256 ]"))?;
    guest.expect(&format!("lrng feed --once 2>/dev/null; {level}"), "256")?;
    guest.wait_until("! killall -q lrng")?;
    let seeded = first_time(&guest.run("cat /tmp/boot.csv")?, STOCK_BITS, "256");
    let seeded = seeded
        .filter(|&time| time > 0.0)
        .context("the record lacks the rise")?;
    Ok(format!("at {seeded:.1} s"))
}
