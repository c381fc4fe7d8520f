//! Noticing a restore by the kernel's generation word alone: with `vmgenid`, no module of ours and
//! an ordinary user.

use anyhow::Result;

use super::snapshots::{Seen, VMGENID, expect_different, tally};
use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::initramfs::Image;

/// Each process's name and flag. The second does not watch, which shows that the copies are real.
const PROCESSES: [(&str, &str); 2] = [("watching", ""), ("blind", "--blind")];

const LOGGED: &str = "dmesg | grep -q 'crng reseeded due to virtual machine fork'";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (image, restores) = (bench.image, bench.restores);
    let name = format!("{restores} restores, different bytes from an ordinary user's lrng::rng");
    bench.check_alone(&name, || restore(image, restores));
    Ok(())
}

fn restore(image: &Image, restores: u32) -> Result<String> {
    let extras = Extras {
        qemu: VMGENID.split_whitespace().map(String::from).collect(),
        ..Extras::default()
    };
    let snapshot = tempfile::NamedTempFile::new()?;

    let mut guest = Guest::boot(image, &extras)?;
    guest.run(&format!("[ ! -e /dev/lrng ] && ! {LOGGED}"))?;
    for (name, flag) in PROCESSES {
        guest.run(&format!(
            "cd /tmp; mkfifo -m 666 {name}.go {name}.drawn; \
             lrng-guest as-user lrng-guest await-reseed {flag} {name}.go {name}.drawn >{name} 2>&1 &"
        ))?;
        guest.wait_until(&format!("[ -s /tmp/{name} ]"))?;
        guest.expect(&format!("cat /tmp/{name}"), "waiting")?;
    }
    guest.save(snapshot.path())?;

    let mut seen = Seen::new();
    for _ in 0..restores {
        let mut copy = Guest::restore(image, &extras, snapshot.path())?;
        copy.wait_until(LOGGED)?;
        for (name, _) in PROCESSES {
            let read = format!("echo >/tmp/{name}.go; echo {name} $(cat /tmp/{name}.drawn)");
            tally(&mut seen, &copy.run(&read)?)?;
        }
        copy.expect_quiet_console()?;
    }
    expect_different(&seen, &["blind"], 1)?;
    expect_different(&seen, &["watching"], restores)
}
