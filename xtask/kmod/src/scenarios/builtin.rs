//! The kernel with the LRNG in the place of its own generator, once it has booted.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::devices::transcript;
use super::exports::call;
use super::{lifecycle, livepatch, residue, seeding, snapshots};
use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::host::{self, Need};
use crate::initramfs::Image;
use crate::kernel::Kernel;
use crate::loaded::{PARAMETERS, number_before};

/// What it runs unchanged.
pub const PROGRAMS: &[Need] = &[("ssh-keygen", "openssh-client")];

const SYSCTLS: &str = "/proc/sys/kernel/random";

/// `stock` is the same kernel with the stock generator, and `stock_image` boots that.
pub fn run(bench: &mut Bench<'_>, stock: &Kernel, stock_image: &Image) {
    let kernel = bench.kernel;
    bench.check_alone("modules find every export of the stock kernel", || {
        let (theirs, ours) = (exports(&stock.tree)?, exports(&kernel.tree)?);
        let missing: Vec<_> = theirs.difference(&ours).collect();
        ensure!(theirs.iter().any(|row| row.starts_with("get_random_u8 ")));
        ensure!(missing.is_empty(), "it lacks {missing:?}");
        Ok(())
    });
    run_as_a_user(bench, stock_image);
    bench.check("the bytes are the LRNG's", origin);
    bench.check(
        "drivers can call it in a task, under a raw lock, and in hard and soft interrupts",
        |guest| {
            guest.insert("lrng_caller.ko")?;
            let calls = ["kernel-wait", "kernel", "atomic", "full"].map(call);
            guest.run(&calls.join(" && ")).map(drop)
        },
    );
    bench.check("a VM fork can be reported from any context", |guest| {
        guest.insert("lrng_caller.ko")?;
        let before: u64 = guest.status("generation")?.parse()?;
        guest.run(&call("fork"))?;
        guest.await_log("after a fork")?;
        expect_later_generation(guest, before)
    });
    bench.check("no word is left on the stack", |guest| {
        guest.await_full_seed()?;
        residue::no_word_left(guest, &["word", "kernel-word"])
    });
    bench.check("a key press is mixed in", seeding::press_key);
    bench.check("a CPU goes offline and comes back", |guest| {
        guest.insert("lrng_caller.ko")?;
        for state in [0, 1] {
            guest.run(&format!(
                "echo {state} >/sys/devices/system/cpu/cpu1/online"
            ))?;
            guest.run(&call("kernel"))?;
        }
        guest.run(&format!("taskset -c 1 sh -c '{}'", call("kernel")))?;
        Ok(())
    });
    bench.check("a resume reseeds, and the vDSO drops its key", |guest| {
        let before: u64 = guest.status("generation")?.parse()?;
        let suspend = lifecycle::rehearsal("core", "mem");
        guest.expect(
            &format!("lrng-guest vdso-key-outlives '{suspend}'"),
            "false",
        )?;
        guest.await_log("reseeded after a resume")?;
        expect_later_generation(guest, before)
    });
    let (image, restores) = (bench.image, bench.restores);
    bench.check_alone(
        &format!("{restores} restores with vmgenid, no batch or vDSO key is kept"),
        || forks(image, restores),
    );
}

/// The checks that need none of the tests' hooks and modules.
pub fn run_as_a_user(bench: &mut Bench<'_>, stock_image: &Image) {
    bench.check("there is no stock generator, and no hwrng", |guest| {
        guest.expect("grep -c ' crng_reseed$' /proc/kallsyms || true", "0")?;
        guest.expect_status("system interfaces", "lrng")?;
        guest.expect("cat /sys/class/misc/hw_random/rng_available", "none")
    });
    bench.check(
        "the conformance program and the sysctls show no difference",
        |guest| {
            let stock = &mut Guest::boot(stock_image, &Extras::default())?;
            stock.run("grep ' crng_reseed$' /proc/kallsyms")?;
            let expected = behaviour(stock)?;
            let found = behaviour(guest)?;
            ensure!(found == expected, "stock:\n{expected}\nbuilt in:\n{found}");
            Ok(format!("{} cases", found.lines().count()))
        },
    );
    bench.check("ssh-keygen makes different keys", ssh_keygen);
    bench.check("lrng feed credits a seed file once", seed_file);
    bench.check("the vDSO keeps its key until a reseed", |guest| {
        // The generator may have a reason of its own for a reseed.
        guest.wait_until("lrng-guest vdso-key-outlives : | grep true")?;
        guest.expect("lrng-guest vdso-key-outlives 'lrng-guest reseed'", "false")
    });
    bench.check("a disk's interrupts are tested", |guest| {
        let before = guest.count("cpu 0", "tested")?;
        // A full pool would take them untested.
        guest.reseed(0, 1)?;
        guest.interrupt(0, 100)?;
        let after = guest.count("cpu 0", "tested")?;
        ensure!(after > before, "it had tested {before}, and then {after}");
        Ok(())
    });
}

fn expect_later_generation(guest: &mut Guest, before: u64) -> Result<()> {
    let after: u64 = guest.status("generation")?.parse()?;
    ensure!(after > before, "the generation is still {after}");
    Ok(())
}

/// Each symbol that the kernel in `tree` exports, with its licence.
fn exports(tree: &Path) -> Result<BTreeSet<String>> {
    let table = host::read(&tree.join("Module.symvers"))?;
    let rows = table.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    // The names of Rust's symbols change with the configuration.
    let of_c = rows.filter(|row| !row[1].starts_with("_R"));
    Ok(of_c.map(|row| format!("{} {}", row[1], row[3])).collect())
}

/// What the conformance program and the sysctls come to.
fn behaviour(guest: &mut Guest) -> Result<String> {
    let mut seen = transcript(guest, "--getrandom")?;
    for probe in [
        "stat -c '%n %a' * | xargs",
        "cat poolsize entropy_avail | xargs",
        "echo 1 >write_wakeup_threshold && cat write_wakeup_threshold",
        "f=urandom_min_reseed_secs; (cat $f; echo 1 >$f && cat $f) | uniq -c | awk '{ print $1 }'",
        "cat uuid uuid boot_id boot_id | sort -u | grep -c '^.\\{14\\}4.\\{21\\}$'",
    ] {
        let output = guest.run(&format!("cd {SYSCTLS}; {probe}"))?;
        seen += &format!("\n{probe}: {output}");
    }
    Ok(seen)
}

fn origin(guest: &mut Guest) -> Result<()> {
    guest.insert("lrng_neighbour.ko")?;
    for (drng, marked) in [("crypto:marked", true), ("chacha20", false)] {
        guest.run(&format!("echo {drng} >{PARAMETERS}/drng"))?;
        livepatch::expect_marks(guest, marked)?;
    }
    Ok(())
}

fn ssh_keygen(guest: &mut Guest) -> Result<()> {
    guest.run("mkdir -p /etc; echo root:x:0:0::/:/bin/sh >/etc/passwd")?;
    let keygen = "for k in a b; do ssh-keygen -q -t ed25519 -N '' -C '' -f /tmp/$k || exit; done";
    guest.expect(
        &format!("{keygen}; sort -u /tmp/?.pub | grep -c ^ssh-ed25519"),
        "2",
    )
}

/// Both of the default targets lead to this one generator.
fn seed_file(guest: &mut Guest) -> Result<()> {
    let feed = "lrng feed --once --seed-file /tmp/seed";
    guest.run(feed)?;
    // With no source behind it, only the file is fed.
    let fed = guest.try_run(&format!("{feed} --credit-seed --source /dev/null"))?;
    let lines = fed.output.lines();
    let credits: Vec<_> = (lines.filter(|line| line.contains("from the seed file")))
        .map(|line| number_before(line, "bits"))
        .collect::<Result<_>>()?;
    ensure!(credits == [256, 0], "{}", fed.output);
    Ok(())
}

fn forks(image: &Image, restores: u32) -> Result<String> {
    let prepare = |guest: &mut Guest| {
        guest.await_full_seed()?;
        guest.insert("lrng_caller.ko")?;
        let hold_key = "lrng-guest vdso-key-outlives 'touch held; read word <go3' >kept 2>&1";
        guest.run(&format!("cd /tmp; mkfifo go3; {hold_key} &"))?;
        guest.wait_until("[ -e /tmp/held ]")
    };
    let after = "cd /tmp; until dmesg | grep 'after a fork' >fork; do sleep 0.1; done; \
                 sed 's/.*after a fork/listener/' fork; \
                 echo >go3; until [ -s kept ]; do sleep 0.1; done; echo vdso $(cat kept)";
    let mut seen = snapshots::restore(image, snapshots::VMGENID, restores, prepare, after)?;
    let kept = seen.remove("vdso");
    ensure!(
        kept == Some(["false".into()].into()),
        "the vDSO kept its key: {kept:?}"
    );
    snapshots::expect_different(&seen, &["listener"], restores)
}
