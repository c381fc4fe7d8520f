//! `/dev/hwrng`, through `virtio-rng` and QEMU's `rng-egd`, from `lrng serve`.

use anyhow::{Result, ensure};

use super::{Daemon, HEAD_START, RATE, expect_rate};
use crate::bench::Bench;
use crate::guest::{Guest, poll};

const MEASURED: u32 = 5 * RATE;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (mut daemon, mut guest) = Daemon::with_guest(bench.image)?;
    bench.check_in(&mut guest, "/dev/hwrng delivers at its class's rate", rate);
    let name = "and again for a guest that was waiting when the daemon was killed";
    bench.check_in(&mut guest, name, |guest| {
        // With the pool stopped, the guest runs dry and is left with a request that is pending.
        daemon.pool(&["stop", "default"])?;
        guest.run(&format!(
            "({} && touch /tmp/done) >/dev/null 2>&1 &",
            read(HEAD_START)
        ))?;
        poll(|| Ok((daemon.guest()?["waiting_requests"] == 1).then_some(())))?;
        guest.run("sleep 2; [ ! -e /tmp/done ]")?;
        daemon.kill();
        daemon.start()?;
        guest.wait_until("[ -e /tmp/done ]")?;
        rate(guest)
    });
    Ok(())
}

fn read(bytes: u32) -> String {
    format!("dd if=/dev/hwrng bs={bytes} count=1 iflag=fullblock status=none")
}

fn rate(guest: &mut Guest) -> Result<String> {
    let (skip, measure, now) = (
        read(HEAD_START),
        read(MEASURED),
        "cut -d ' ' -f 1 /proc/uptime",
    );
    let times = guest.run(&format!(
        "{skip} >/tmp/a && {now} && {measure} >/tmp/b && {now}"
    ))?;
    let times = times
        .lines()
        .map(str::parse)
        .collect::<Result<Vec<f64>, _>>()?;
    ensure!(times.len() == 2, "{times:?}");
    let blocks = ((HEAD_START + MEASURED) / 16).to_string();
    guest.expect(
        "cat /tmp/a /tmp/b | xxd -p -c 16 | sort -u | wc -l",
        &blocks,
    )?;
    expect_rate(MEASURED, times[1] - times[0])
}
