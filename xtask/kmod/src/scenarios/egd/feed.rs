//! `lrng feed`. The module's own sources are uncredited, so any seed is the feeder's doing.

use anyhow::Result;

use super::{Daemon, HWRNG};
use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{STARVED, SYSCTLS};

const ONCE: &str = "lrng feed --once";

type Check = fn(&mut Guest) -> Result<()>;

#[rustfmt::skip]
const CHECKS: &[(&str, Check)] = &[
    ("timing jitter seeds the module", |guest| seeds(guest, "")),
    ("the daemon seeds it, through /dev/hwrng", |guest| seeds(guest, "--source /dev/hwrng")),
    ("a FIFO seeds it, through a late writer and that writer's restart", fifo),
    ("a log that nobody reads holds up no feed", full_log),
    ("a module that asks is fed before the timer is up", on_demand),
    ("a seed file is replaced before use, and credited only on request", seed_file),
];

/// The checks that use sockets or I/O accounting in the guest.
#[rustfmt::skip]
const DEBIAN_CHECKS: &[(&str, Check)] = &[
    ("an EGD server seeds it", server),
    ("this kernel's own bytes and a broken source earn nothing", refusals),
    ("a seeded stock kernel, which never asks, is fed on the timer", on_timer),
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (daemon, mut guest) = Daemon::with_guest(bench.image)?;
    let mut checks = DEBIAN_CHECKS.to_vec();
    checks.retain(|(name, _)| !bench.skips_on_small_kernel(name));
    let mut run_check = |name: &str, check: &dyn Fn(&mut Guest) -> Result<()>| {
        bench.check_in(&mut guest, name, |guest| {
            let checked = guest.load(STARVED).and_then(|()| check(guest));
            guest.wait_until("! killall -q lrng")?;
            guest.unload().and(checked)
        });
    };
    for (name, check) in CHECKS.iter().chain(&checks) {
        run_check(name, check);
    }
    let name = "a /dev/hwrng that hangs between feeds is reported, and recovers";
    run_check(name, &|guest| hang(guest, &daemon));
    Ok(())
}

fn expect_nothing(guest: &mut Guest) -> Result<()> {
    guest.expect(&format!("cat {SYSCTLS}/entropy_avail"), "0")?;
    guest.expect_status("seed level", "unseeded")
}

fn await_seed(guest: &mut Guest) -> Result<()> {
    guest.await_full_node(0)
}

fn seeds(guest: &mut Guest, arguments: &str) -> Result<()> {
    expect_nothing(guest)?;
    guest.run(&format!("{ONCE} {arguments}"))?;
    await_seed(guest)
}

/// It passes on what comes from the host, so the feeder can be told that it is foreign.
fn server(guest: &mut Guest) -> Result<()> {
    let pool = "name = 'p', source = '/dev/hwrng', passthrough = true, \
                guest = [{name = 'g', listen = 'unix:egd'}]";
    guest.run(&format!("echo \"pool = [{{{pool}}}]\" >/tmp/egd.toml"))?;
    guest.run("lrng serve --config /tmp/egd.toml >/dev/null 2>&1 &")?;
    guest.wait_until("lrng pool list --control /tmp/control.sock")?;
    guest.expect_refusal(&format!("{ONCE} --source unix:/tmp/egd"), "--allow-local")?;
    seeds(guest, "--source unix:/tmp/egd --allow-local")
}

/// Starts a feeder whose timer never fires, with its log in `/tmp/log`.
fn start_feeder(guest: &mut Guest, source: &str) -> Result<()> {
    let feed = format!("lrng feed --source {source} --interval 1day");
    guest.run(&format!(": >/tmp/log; {feed} >/tmp/log 2>&1 &"))?;
    Ok(())
}

fn await_log(guest: &mut Guest, text: &str) -> Result<()> {
    guest.wait_until(&format!("grep -q '{text}' /tmp/log"))
}

/// The first writer gives too little for the start-up test, so the seed takes the second too.
fn fifo(guest: &mut Guest) -> Result<()> {
    guest.run("rm -f /tmp/fifo; mkfifo -m 622 /tmp/fifo")?;
    guest.expect_refusal(&format!("{ONCE} --source /tmp/fifo"), "every user")?;
    guest.run("chmod 600 /tmp/fifo")?;
    guest.expect_refusal(&format!("{ONCE} --source /tmp/fifo"), "no writer")?;
    start_feeder(guest, "/tmp/fifo")?;
    await_log(guest, "no writer")?;
    guest.run("head -c 1000 /dev/hwrng >/tmp/fifo; sleep 3")?;
    expect_nothing(guest)?;
    guest.run("head -c 1000 /dev/hwrng >/tmp/fifo")?;
    await_seed(guest)?;
    // Nothing asks for a feed now, so only the feeder's checks read the FIFO.
    await_log(guest, "fed /dev/lrng from /tmp/fifo")?;
    guest.wait_until("tail -n 1 /tmp/log | grep -q 'no writer'")
}

/// The shell holds the log's pipe open, and fills it before the feeder has written a line.
fn full_log(guest: &mut Guest) -> Result<()> {
    let fill = "mkfifo /tmp/full; exec 7<>/tmp/full; head -c 65536 /dev/zero >&7";
    expect_nothing(guest)?;
    guest.run(&format!("{fill}; {ONCE} --source /dev/hwrng 2>&7"))?;
    await_seed(guest)
}

fn hang(guest: &mut Guest, daemon: &Daemon) -> Result<()> {
    start_feeder(guest, "/dev/hwrng")?;
    await_log(guest, "fed /dev/lrng")?;
    daemon.pool(&["stop", "default"])?;
    // QEMU and the driver hold bytes that came before the stop.
    guest.run("timeout 3 cat /dev/hwrng >/dev/null; true")?;
    let reported = await_log(guest, "given nothing");
    daemon.pool(&["start", "default"])?;
    reported.and_then(|()| await_log(guest, "works again"))
}

fn refusals(guest: &mut Guest) -> Result<()> {
    guest
        .run("mknod /tmp/alias c 1 9 && ip address add 10.9.8.7/32 dev lo && ip link set lo up")?;
    for (arguments, cause) in [
        ("--source /dev/random", "own generator"),
        ("--source /tmp/alias", "own generator"),
        ("--source /dev/lrng", "own generator"),
        ("--source /dev/lrng-urandom", "own generator"),
        ("--source tcp:127.0.0.1:8000", "on this machine"),
        ("--source tcp:10.9.8.7:8000", "on this machine"),
        ("--source /dev/zero", "repetition count"),
        ("--source /bin/busybox", "no character device"),
        ("--to /dev/null", "is neither"),
    ] {
        guest.expect_refusal(&format!("{ONCE} {arguments}"), cause)?;
    }
    let zeros = format!("{ONCE} --source /dev/zero 2>/dev/null; echo $?");
    guest.expect(&zeros, "1")?;
    guest.expect_refusal(&format!("lrng-guest as-user {ONCE}"), "takes root")?;
    guest.run(&format!("echo lrng >{HWRNG}/rng_current"))?;
    let refused = guest.expect_refusal(&format!("{ONCE} --source /dev/hwrng"), "own generator");
    guest.run(&format!("echo virtio_rng.0 >{HWRNG}/rng_current"))?;
    refused.and(expect_nothing(guest))
}

/// The second node needs a second feed, for which the module asks once it has a threshold.
fn on_demand(guest: &mut Guest) -> Result<()> {
    guest.run("lrng feed --source /dev/hwrng --interval 1day >/dev/null 2>&1 &")?;
    await_seed(guest)?;
    guest.run(&format!("echo 256 >{SYSCTLS}/write_wakeup_threshold"))?;
    guest.await_full_seed()
}

/// The stock kernel shows nothing of a feed, but the feeder's reads of its source show.
fn on_timer(guest: &mut Guest) -> Result<()> {
    let bytes_read = "awk '/^rchar/ { print $2 }' /proc/$(pidof lrng)/io";
    let start = |guest: &mut Guest, interval| {
        let feed = format!("lrng feed --source /dev/hwrng --to /dev/random --interval {interval}");
        guest.run(&format!(
            "head -c 1 /dev/random >/dev/null; : >/tmp/log; {feed} >/tmp/log 2>&1 &"
        ))?;
        guest.wait_until("grep -q 'fed /dev/random' /tmp/log")?;
        guest.run(bytes_read)
    };
    let before = start(guest, "1day")?;
    // Checks of the source read a little too.
    guest.run(&format!(
        "sleep 2; [ $({bytes_read}) -lt $(({before} + 1000)) ]"
    ))?;
    guest.wait_until("! killall -q lrng")?;
    let before = start(guest, "100ms")?;
    guest.wait_until(&format!("[ $({bytes_read}) -gt $(({before} + 2000)) ]"))
}

fn seed_file(guest: &mut Guest) -> Result<()> {
    let feed = format!("{ONCE} --seed-file /mnt/seed");
    guest.run(&format!(
        "mount -t tmpfs none /mnt && {feed} --to /dev/random"
    ))?;
    guest.expect("stat -c '%a %s' /mnt/seed", "600 64")?;
    // With no source behind it, only the file is fed.
    let alone = format!("cp /mnt/seed /tmp/old && {feed} --source /dev/null");

    guest.run("mount -o remount,ro /mnt")?;
    guest.expect_refusal(&format!("{alone} --credit-seed"), "cannot replace")?;
    start_feeder(guest, "jitter --to /dev/random --seed-file /mnt/seed")?;
    guest.wait_until("grep 'fed /dev/random from timing jitter' /tmp/log")?;
    guest.run("grep 'without the seed file' /tmp/log && killall lrng")?;
    guest.run("mount -o remount,rw /mnt")?;
    guest.expect_refusal(&alone, "fed /dev/lrng from the seed file")?;
    guest.run("! cmp -s /mnt/seed /tmp/old")?;
    expect_nothing(guest)?;

    guest.expect_refusal(&format!("{alone} --credit-seed"), "came to an end")?;
    guest.run("umount /mnt")?;
    await_seed(guest)
}
