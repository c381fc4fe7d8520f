//! `cargo xtask kmod compare --check`: the module's instructions as a multiple of the stock
//! generator's, each against its limit.
//!
//! Under QEMU's `-icount` every instruction takes one nanosecond of the guest's time, so the counts
//! do not depend on the host or its load. RDRAND counts as one instruction though it takes hundreds
//! of cycles, so each line also says how many words of it a call asks for.

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::loaded::{PARAMETERS, WELL_FED, number_before};
use crate::locks;

/// The parameters of `kmod/tests/lrng_cost.c`.
const COST: &str = "/sys/module/lrng_cost/parameters";

/// The DRNG, the length of a read, and the greatest ratio that passes.
const READS: [(&str, u32, f64); 5] = [
    ("chacha20", 16, 1.0),
    ("chacha20", 64, 1.0),
    ("chacha20", 256, 1.0),
    ("chacha20", 4096, 0.6),
    ("ctr-aes256", 4096, 0.25),
];

/// A whole number of both generators' batches of words.
const CALLS: u32 = 2400;

/// A seventh of a reseed interval at 1,000 interrupts a second. The pool is refilled once in that
/// time, as it is once in a whole interval, so the average is if anything too high.
const INTERRUPTS: u32 = 100_000;

/// Runs every check.
pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let extras = Extras {
        qemu: ["-icount", "shift=0"].map(String::from).into(),
        // With one node, the CPUs would share any lock that is a node's.
        kernel: "tsc_early_khz=1000000 numa=off",
        ..Extras::default()
    };
    let guest = &mut Guest::boot(bench.image, &extras)?;
    guest.load(&format!("{WELL_FED} event_rate=1"))?;
    guest.await_full_node(0)?;
    guest.insert("lrng_cost.ko")?;

    for (drng, len, limit) in READS {
        let name = format!("a read of {len} bytes, {drng}");
        bench.check_alone(&name, || read(guest, drng, len, limit));
    }
    bench.check_alone("two CPUs that read together share no lock", || {
        locks::expect_none_shared(guest)
    });
    // The count is one for all CPUs, so nothing else may run meanwhile.
    guest.run("echo 0 >/sys/devices/system/cpu/cpu1/online")?;
    for (name, job) in [
        ("get_random_u32", "word"),
        ("get_random_bytes of 32 bytes", "bytes"),
    ] {
        bench.check_alone(name, || {
            let [in_call, _] = costs(guest, job, CALLS)?;
            let words = cpu_words(guest, &format!("echo our-{job} >{COST}/run"), CALLS)?;
            in_call.judge(1.0, words)
        });
    }
    let ([in_handler, in_all], words) = interrupts(guest)?;
    bench.check_alone("an interrupt, in the handler", || {
        in_handler.judge(1.0, words)
    });
    bench.check_alone("an interrupt with its deferred work", || {
        in_all.judge(3.0, words)
    });
    guest.expect_quiet_console()
}

fn read(guest: &mut Guest, drng: &str, len: u32, limit: f64) -> Result<String> {
    guest.run(&format!("echo {drng} >{PARAMETERS}/drng"))?;
    let speed: f64 =
        (guest.run(&format!("lrng-guest speed /dev/lrng /dev/random {len}"))?).parse()?;
    let words = cpu_words(
        guest,
        &format!("dd if=/dev/lrng of=/dev/null bs={len} count=100"),
        100,
    )?;
    judge(1.0 / speed, limit, words)
}

/// Also makes sure that the collector did its whole work: it stayed healthy, tested stamps until its
/// pool was full again, and lost none.
fn interrupts(guest: &mut Guest) -> Result<([Cost; 2], f64)> {
    // This passes the start-up test, on other choices than the measurement's.
    guest.run(&format!("cd {COST}; echo 1 >seed; echo {CALLS} >rounds"))?;
    let words = cpu_words(guest, &format!("echo our-interrupt >{COST}/run"), CALLS)?;
    // A reseed empties the pool.
    guest.run(&format!("echo 2 >{COST}/seed"))?;
    guest.reseed(0, 1)?;
    let counts = |guest: &mut Guest| -> Result<[u64; 4]> {
        let line = guest.status("cpu 0")?;
        ensure!(line.starts_with("healthy"), "the collector is {line}");
        let [a, b, c, d] =
            ["bits", "tested", "untested", "lost"].map(|unit| number_before(&line, unit));
        Ok([a?, b?, c?, d?])
    };
    let before = counts(guest)?;
    let costs = costs(guest, "interrupt", INTERRUPTS)?;
    let after = counts(guest)?;
    let [tested, untested, lost] = [1, 2, 3].map(|index| after[index] - before[index]);
    ensure!(
        before[0] < 128 && after[0] == 256 && tested + untested >= INTERRUPTS.into() && lost == 0,
        "bits, tested, untested and lost went from {before:?} to {after:?}"
    );
    Ok((costs, words))
}

/// The instructions of one call.
#[derive(Clone, Copy)]
struct Cost {
    ours: f64,
    stock: f64,
}

impl Cost {
    fn judge(self, limit: f64, words: f64) -> Result<String> {
        let counts = format!("{:.0} instructions against {:.0}", self.ours, self.stock);
        ensure!(self.ours > 0.0 && self.stock > 0.0, "{counts}");
        let verdict = judge(self.ours / self.stock, limit, words).context(counts.clone())?;
        Ok(format!("{verdict}; {counts}"))
    }
}

/// What `job` costs inside the call, and with the work that it defers.
fn costs(guest: &mut Guest, job: &str, rounds: u32) -> Result<[Cost; 2]> {
    let mut measure = |job: &str| -> Result<[f64; 2]> {
        let line =
            format!("cd {COST}; echo {rounds} >rounds && echo {job} >run && cat in_call in_all");
        let counts = guest.run(&line)?;
        let (in_call, in_all) = counts.split_once('\n').context("a count is missing")?;
        Ok([in_call.parse()?, in_all.parse()?])
    };
    let ours = measure(&format!("our-{job}"))?;
    let (stock, idle) = (measure(&format!("stock-{job}"))?, measure("nothing")?);
    Ok([0, 1].map(|index| Cost {
        ours: (ours[index] - idle[index]) / f64::from(rounds),
        stock: (stock[index] - idle[index]) / f64::from(rounds),
    }))
}

/// The words of RDRAND for each of the `calls` that a line of shell makes.
fn cpu_words(guest: &mut Guest, line: &str, calls: u32) -> Result<f64> {
    let words: f64 = guest
        .run(&format!(
            "cd {COST}; echo 1 >count_words && {line} 2>/dev/null && echo 0 >count_words && cat cpu_words"
        ))?
        .parse()?;
    Ok(words / f64::from(calls))
}

fn judge(ratio: f64, limit: f64, words: f64) -> Result<String> {
    let text = format!("{ratio:.2} of stock's (at most {limit}), with {words:.3} CPU words");
    ensure!(ratio <= limit, "{text}");
    Ok(text)
}
