//! The files for raw time stamps.

use std::fs;

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{INTERRUPTS_ONLY, SYSCTLS};
use crate::restarts;

const DIR: &str = "/sys/kernel/debug/lrng";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check("the default build has no debugfs files", |guest| {
        guest.load("")?;
        guest.expect_refusal(&format!("ls {DIR}"), "No such file")
    });
    bench.check("the first 1,024 stamps are kept, and earn nothing", first);
    let image = bench.image;
    bench.check("a restart row is fit for the lrng command", |guest| {
        let file = guest.dir().join("row");
        fs::write(&file, restarts::row(guest)?)?;
        // Whatever its verdict on emulated time.
        let report = duct::cmd!(image.lrng(), "health", file)
            .stderr_null()
            .unchecked()
            .read()?;
        ensure!(report.contains("1024"), "it reported:\n{report}");
        Ok(())
    });
    bench.check("a stamp that is recorded earns nothing", raw);
    bench.check("lrng record reads the stamps, for lrng assess", command);
    bench.check("the cost of an interrupt is recorded", cycles);
    bench.check(
        "the files are root's, and have one reader at a time",
        access,
    );
    Ok(())
}

fn numbers(text: &str) -> Result<Vec<u64>> {
    Ok(text.lines().map(str::parse).collect::<Result<_, _>>()?)
}

fn first(guest: &mut Guest) -> Result<()> {
    let load = format!("insmod /modules/lrng-debugfs.ko {INTERRUPTS_ONLY} record_first=1");
    let credit = format!("cat {SYSCTLS}/entropy_avail; grep 'seed level' /proc/lrng_type");
    guest.expect(
        &format!("{load}; lrng-guest interrupt 0 900; {credit}"),
        "0\nseed level: unseeded",
    )?;
    guest.interrupt(0, 200)?;
    let stamps = numbers(&guest.run(&format!("cat {DIR}/first_stamps"))?)?;
    ensure!(stamps.len() == 1024, "there are {}", stamps.len());
    ensure!(stamps[0] < stamps[1023], "the clock stands still");
    guest.run("lrng-guest climb").map(drop)
}

fn raw(guest: &mut Guest) -> Result<()> {
    let load = format!("insmod /modules/lrng-debugfs.ko {INTERRUPTS_ONLY}");
    let record =
        format!("exec 3<{DIR}/raw_stamps; lrng-guest interrupt 0 1500; head -n 1500 <&3 >/tmp/raw");
    guest.expect(
        &format!("{load}; {record}; grep 'seed level' /proc/lrng_type"),
        "seed level: unseeded",
    )?;
    guest.expect("sort -u /tmp/raw | grep -cE '^[0-9]+$'", "1500")?;
    // Once the file is closed they count again.
    guest.run("lrng-guest climb").map(drop)
}

fn command(guest: &mut Guest) -> Result<String> {
    let record = "lrng record --source kernel --samples 2000";
    guest.expect_refusal(&format!("{record} -o /tmp/none"), "with its debugfs files")?;
    guest.insert("lrng-debugfs.ko")?;
    let held = format!("exec 3<{DIR}/raw_stamps; {record} -o /tmp/none");
    guest.expect_refusal(&held, "one reader at a time")?;
    let as_user = format!("lrng-guest as-user {record} -o /tmp/none");
    guest.expect_refusal(&as_user, "only root")?;

    for (options, file, count) in [("--stamps", "/tmp/stamps", "-l"), ("", "/tmp/bytes", "-c")] {
        guest.expect(
            &format!(
                "({record} {options} -o {file}; touch {file}.done) & \
                 until [ -e {file}.done ]; do lrng-guest interrupt 0 500; done; wc {count} <{file}"
            ),
            "2000",
        )?;
    }
    let report = guest.run("lrng assess --stamps /tmp/stamps --json 2>/dev/null")?;
    let assessed = serde_json::from_str::<serde_json::Value>(&report)?["assessed"].as_f64();
    match assessed {
        Some(bits) if bits > 0.0 => Ok(format!("{bits:.2} bits a sample, emulated")),
        _ => anyhow::bail!("it reported:\n{report}"),
    }
}

fn cycles(guest: &mut Guest) -> Result<String> {
    guest.insert("lrng-debugfs.ko")?;
    guest.await_full_seed()?;
    let median = guest.median_interrupt_cycles()?;
    ensure!(median > 0, "they took no time");
    Ok(format!("a median of {median} cycles, emulated"))
}

fn access(guest: &mut Guest) -> Result<()> {
    guest.insert("lrng-debugfs.ko")?;
    let files = "raw_stamps first_stamps irq_cycles freeze_clock freeze_jitter loop_cpu";
    let modes = format!("cd {DIR}; stat -c '%a %u' {files} | xargs");
    guest.expect(&modes, "400 0 400 0 400 0 600 0 600 0 600 0")?;
    guest.expect_refusal(
        &format!("lrng-guest as-user cat {DIR}/raw_stamps"),
        "Permission denied",
    )?;
    let hold = format!("exec 3<{DIR}/raw_stamps");
    guest.expect_refusal(&format!("{hold}; cat {DIR}/raw_stamps"), "busy")?;
    guest.expect_refusal(&format!("{hold}; rmmod lrng"), "temporarily unavailable")?;
    guest.expect(&format!("cat {DIR}/first_stamps"), "")
}
