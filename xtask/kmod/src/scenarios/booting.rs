//! The built-in kernel on its way to the first full seed. Each check has its own command line.

use anyhow::{Context, Result, bail, ensure};

use super::exports::call;
use super::{health, seeding, snapshots};
use crate::bench::{Bench, Note};
use crate::guest::{Extras, Guest};
use crate::initramfs::Image;
use crate::loaded::{PARAMETERS, number_before};

/// Each time is the median of this many.
const TIMED_BOOTS: usize = 5;

/// What `lrng_test_calls` logs once the generator is ready.
const CALLED_BACK: &str = "called back, ready 1, calls gave 0";

/// No source is credited, and the bootloader leaves a seed of 32 bytes.
macro_rules! starved {
    ($more:literal) => {
        concat!(
            "lrng.event_rate=0 lrng.jitter_credit=0 lrng.cpu_credit=0 lrng_test_calls \
             lrng_test_seed=0123456789abcdef0123456789abcdef ",
            $more
        )
    };
}

/// Without the slow checks, and with a first process that asks for bytes at once.
macro_rules! hurried {
    ($more:literal) => {
        concat!(
            "slab_debug=- no_debug_objects lockdep.prove_locking=0 lrng_test_first ",
            $more,
            " -- first"
        )
    };
}

/// `stock` is the same kernel with the stock generator.
pub fn run(bench: &mut Bench<'_>, stock: &Image, boots: u32) {
    let name = "before a full seed, the interfaces wait or refuse, until RNDADDENTROPY returns";
    check(bench, name, "", starved!("lrng.drng=hmac-sha256"), unready);
    let name = "it is ready when RNDADDTOENTCNT returns";
    check(bench, name, "", starved!(""), |guest| {
        guest.run("lrng-guest vouch").map(drop)
    });
    for (name, kernel) in [
        ("wait_for_random_bytes", "lrng_test_wait=kernel"),
        // Had it started before, it would be ready.
        (
            "lrng_wait_for_random_bytes",
            "lrng_test_wait=lrng setcpuid=rdseed lrng.cpu_credit=256",
        ),
    ] {
        let name = format!("{name} works in an initcall ahead of the generator's");
        check(bench, &name, "", kernel, |guest| {
            let line = guest.await_log("wait gave")?;
            ensure!(line.ends_with("ready 0, wait gave 0, ready 1"), "{line}");
            Ok(())
        });
    }
    let name = "a bootloader's seed is credited on request";
    let kernel = starved!("lrng.bootloader_credit=256");
    check(bench, name, "", kernel, seeded_by_others);
    let name = "the CPU's generator is credited on request";
    let kernel = starved!("setcpuid=rdseed lrng.cpu_credit=256");
    check(bench, name, "", kernel, seeded_by_others);
    let name = "a hardware generator is credited";
    let device = "-device virtio-rng-pci";
    check(bench, name, device, starved!(""), seeded_by_others);
    let name = "lrng feed seeds it through /dev/random, and wakes a driver that waits";
    check(bench, name, "", starved!(""), fed);
    let name = "interrupts are recorded, then seed it, and it stays ready when they fail";
    let kernel = "lrng.jitter_credit=0 lrng.cpu_credit=0 lrng.record_first=1";
    check(bench, name, "", kernel, interrupts);
    let name = "a timer with an interrupt line earns nothing";
    check(bench, name, "", "nolapic_timer", |guest| {
        guest.run("grep -E '^ *0: +[0-9]{3,}.*timer' /proc/interrupts")?;
        seeding::expect_uncredited_timers(guest)
    });

    let image = bench.image;
    bench.check_alone("a bad parameter stops the boot, and says why", || {
        refuses(image, "lrng.event_rate=9", "event_rate must be")?;
        refuses(image, "lrng.bootloader_credit=257", "from 0 to 256")?;
        refuses(image, "lrng.profile=standard", "no stock generator")?;
        refuses(image, "lrng.drng=crypto:stdrng", "before the crypto API")
    });
    bench.check_alone("time to a full seed, with the start of init = 1", || {
        times(image, stock)
    });
    bench.check_alone(
        &format!("{boots} boots with no CPU generator and no seed, different values"),
        || first_outputs(image, boots),
    );
}

fn extras(qemu: &str, kernel: &'static str) -> Extras {
    let qemu = qemu.split_whitespace().map(String::from).collect();
    Extras {
        qemu,
        kernel,
        ..Extras::default()
    }
}

fn check<N: Note>(
    bench: &mut Bench<'_>,
    name: &str,
    qemu: &str,
    kernel: &'static str,
    check: fn(&mut Guest) -> Result<N>,
) {
    let image = bench.image;
    bench.check_alone(name, || {
        let mut guest = Guest::boot(image, &extras(qemu, kernel))?;
        let result = check(&mut guest);
        guest.expect_quiet_console().and(result)
    });
}

fn refuses(image: &Image, kernel: &'static str, cause: &str) -> Result<()> {
    let Err(error) = Guest::boot(image, &extras("", kernel)) else {
        bail!("it booted with {kernel}");
    };
    let console = format!("{error:#}");
    ensure!(console.contains(cause), "{console}");
    Ok(())
}

fn unready(guest: &mut Guest) -> Result<()> {
    guest.expect(&format!("cat {PARAMETERS}/drng"), "hmac-sha256")?;
    guest.await_log("32 bytes from the bootloader")?;
    guest.await_log("early, ready 0, calls gave 0")?;
    guest.run("dmesg | grep 'early, exports work 1'")?;
    // Only the first read waits for a seed, and each is logged.
    guest.run("head -c 1 /dev/urandom >/dev/null && dd if=/dev/urandom of=/dev/null count=1")?;
    guest.run("dmesg | grep 'head reads /dev/urandom' && dmesg | grep 'dd reads /dev/urandom'")?;
    guest.insert("lrng_caller.ko")?;
    guest.run(&call("kernel"))?;
    guest.expect("dmesg | grep -c 'called back' || true", "0")?;
    guest.run("lrng-guest unready")?;
    guest.await_log(CALLED_BACK).map(drop)
}

fn fed(guest: &mut Guest) -> Result<()> {
    guest.insert("lrng_caller.ko")?;
    let wait = call("kernel-wait");
    guest.run(&format!("({wait} && touch /tmp/woke) >/dev/null 2>&1 &"))?;
    guest.run("sleep 1; [ ! -e /tmp/woke ]")?;
    guest.run("lrng feed --once --to /dev/random")?;
    guest.wait_until("[ -e /tmp/woke ]")?;
    seeded_by_others(guest)
}

fn seeded_by_others(guest: &mut Guest) -> Result<()> {
    guest.await_log(CALLED_BACK)?;
    let line = guest.await_log("node 0: seed level full")?;
    ensure!(number_before(&line, "from")? == 0, "{line}");
    Ok(())
}

fn interrupts(guest: &mut Guest) -> Result<()> {
    guest.interrupt(0, 1024)?;
    guest.expect("wc -l </sys/kernel/debug/lrng/first_stamps", "1024")?;
    guest.run("lrng-guest climb")?;
    health::fail_permanently(guest)?;
    guest.run("lrng-guest as-user lrng-guest conformance --getrandom")?;
    guest.expect_refusal("lrng-guest ready", "temporarily unavailable")
}

/// When the kernel first logged `text`, in seconds since its clock started.
fn logged_at(guest: &mut Guest, text: &str) -> Result<f64> {
    let line = guest.await_log(text)?;
    let stamp = line.split(['[', ']']).nth(1).context("no time stamp")?;
    Ok(stamp.trim().parse()?)
}

/// Each time is set against another of the same boot, which takes out most of the host's load.
///
/// There is one CPU, because the stock generator's jitter has a timer on another answer for each
/// bit, and the emulator's CPUs take turns.
fn times(image: &Image, stock: &Image) -> Result<String> {
    let no_cpu = extras(snapshots::NO_RDRAND, hurried!("maxcpus=1"));
    // Older QEMUs execute RDSEED without announcing it.
    let cpu = extras("", hurried!("maxcpus=1 setcpuid=rdseed"));
    let trusted = extras(
        "",
        hurried!("maxcpus=1 setcpuid=rdseed lrng.cpu_credit=256"),
    );
    let time = |image, extras, text| {
        let mut ratios = [0.0; TIMED_BOOTS];
        for ratio in &mut ratios {
            let mut guest = Guest::boot(image, extras)?;
            *ratio = logged_at(&mut guest, text)? / logged_at(&mut guest, "Run /init")?;
        }
        ratios.sort_by(f64::total_cmp);
        anyhow::Ok(ratios[TIMED_BOOTS / 2])
    };
    let (ours, theirs) = ("node 0: seed level full", "crng init done");
    Ok(format!(
        "with no CPU generator {:.2} (stock {:.2}), with one {:.2}, trusting it {:.2} (stock {:.2})",
        time(image, &no_cpu, ours)?,
        time(stock, &no_cpu, theirs)?,
        time(image, &cpu, ours)?,
        time(image, &trusted, ours)?,
        time(stock, &cpu, theirs)?,
    ))
}

fn first_outputs(image: &Image, boots: u32) -> Result<String> {
    let extras = extras(snapshots::NO_RDRAND, hurried!(""));
    let mut seen = snapshots::Seen::new();
    for _ in 0..boots {
        let mut guest = Guest::boot(image, &extras)?;
        guest.run("! grep -E 'rdrand|rdseed' /proc/cpuinfo && ! dmesg | grep 'from the bootl'")?;
        let lines = guest.run("dmesg | sed -n 's/.*first output/in-kernel/p'; cat /tmp/first")?;
        snapshots::tally(&mut seen, &lines)?;
        guest.expect_quiet_console()?;
    }
    let generators = ["in-kernel", "insecure", "getrandom", "addresses"];
    snapshots::expect_different(&seen, &generators, boots)
}
