//! Restoring one snapshot again and again, as in "Not-So-Random Numbers in Virtualized Linux and
//! the Whirlwind RNG" (Everspaugh, Zhai, Jellinek, Ristenpart and Swift, 2014).
//!
//! The snapshot holds a process that has used every generator and waits. In each copy it prints
//! the next bytes of each.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::initramfs::Image;

/// Each QEMU makes up a new generation ID.
pub const VMGENID: &str = "-device vmgenid,guid=auto";

/// With no generator in the CPU, only timing can part the copies.
pub const NO_RDRAND: &str = "-cpu max,la57=off,vaes=off,rdrand=off,rdseed=off";

/// A second process, with the `getrandom` backend and the preload library.
const START_DROP_INS: &str = "cd /tmp; mkfifo go2; \
    LD_PRELOAD=/bin/liblrng_preload.so drop-ins go2 >drawn2 2>waiting2 &";
const READ_DROP_INS: &str = "echo >/tmp/go2; \
    while [ $(wc -l </tmp/drawn2) != 6 ]; do sleep 0.1; done; cat /tmp/drawn2";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (image, restores) = (bench.image, bench.restores);
    for (name, machine) in [
        ("with vmgenid", VMGENID),
        ("without vmgenid", ""),
        ("without vmgenid or RDRAND", NO_RDRAND),
    ] {
        let name = format!("{restores} restores {name}, different first bytes");
        bench.check_alone(&name, || {
            restore(image, machine, restores, |guest| guest.load_seeded(""), ":")
                .map(|seen| counts(&seen))
        });
    }
    Ok(())
}

/// Saves a guest after `seed`, and returns what each generator gave its copies. The line of shell
/// `more` runs in each, and may print the values of further generators.
pub fn restore(
    image: &Image,
    machine: &str,
    restores: u32,
    seed: fn(&mut Guest) -> Result<()>,
    more: &str,
) -> Result<Seen> {
    let signalled = machine == VMGENID;
    let qemu = machine.split_whitespace().map(String::from).collect();
    let extras = Extras {
        qemu,
        ..Extras::default()
    };
    let snapshot = tempfile::NamedTempFile::new()?;

    let mut guest = Guest::boot(image, &extras)?;
    seed(&mut guest)?;
    guest.run("cd /tmp; mkfifo go drawn; lrng-guest await-restore go drawn >waiting 2>&1 &")?;
    guest.wait_until("[ -s /tmp/waiting ]")?;
    guest.expect("cat /tmp/waiting", "waiting")?;
    guest.run(START_DROP_INS)?;
    guest.wait_until("grep -q waiting /tmp/waiting2")?;
    guest.run("grep -q liblrng_preload /proc/$(pidof drop-ins)/maps")?;
    guest.expect_quiet_console()?;
    guest.save(snapshot.path())?;

    let mut seen = Seen::new();
    for _ in 0..restores {
        let mut copy = Guest::restore(image, &extras, snapshot.path())?;
        let go = if signalled {
            "signalled"
        } else {
            "unsignalled"
        };
        let read = format!("echo {go} >/tmp/go; cat /tmp/drawn; {READ_DROP_INS}; {more}");
        tally(&mut seen, &copy.run(&read)?)?;
        copy.expect_status("generation", if signalled { "1" } else { "0" })?;
        copy.expect_quiet_console()?;
    }

    let drop_ins = seen.keys().filter(|name| name.starts_with("drop-in/"));
    let promised: Vec<_> = ["/dev/lrng", "atomic", "lrng::fill"]
        .into_iter()
        .chain(drop_ins.map(String::as_str))
        .chain(signalled.then_some("lrng::rng"))
        .collect();
    expect_different(&seen, &promised, restores)?;
    // This one knows nothing of snapshots, which shows that the copies are real.
    expect_different(&seen, &["rand::rng"], 1)?;
    Ok(seen)
}

/// The different values of each generator.
pub type Seen = BTreeMap<String, HashSet<String>>;

/// Adds lines of a generator's name and a value.
pub fn tally(seen: &mut Seen, lines: &str) -> Result<()> {
    for line in lines.lines() {
        let (generator, value) = line
            .split_once(' ')
            .with_context(|| format!("unexpected {line:?}"))?;
        seen.entry(generator.into())
            .or_default()
            .insert(value.into());
    }
    Ok(())
}

/// Fails unless each of `generators` has `count` values. Returns [`counts`].
pub fn expect_different(seen: &Seen, generators: &[&str], count: u32) -> Result<String> {
    for &generator in generators {
        let different = seen.get(generator).map_or(0, HashSet::len);
        ensure!(
            different == count as usize,
            "{generator} has not {count} values: {}",
            counts(seen)
        );
    }
    Ok(counts(seen))
}

/// How many each generator has, as text.
fn counts(seen: &Seen) -> String {
    let counts = seen
        .iter()
        .map(|(generator, values)| format!("{generator} {}", values.len()));
    counts.collect::<Vec<_>>().join(", ")
}
