//! The unit of `dist/`, under the host's systemd as the first process of a guest's namespace.

use anyhow::Result;

use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::host;

const INSIDE: &str = "nsenter -t $(pidof systemd) -m -p";

/// The unit's user and groups, and a drop-in that keeps it from waiting for the units of a boot.
const FILES: [(&str, &str); 3] = [
    (
        "/etc/passwd",
        "root:x:0:0::/:/bin/sh\nlrng:x:900:900::/:/bin/false",
    ),
    ("/etc/group", "root:x:0:\nlrng:x:900:\nkvm:x:901:"),
    (
        "/etc/systemd/system/lrng-egd.service.d/test.conf",
        "[Unit]\nDefaultDependencies=no",
    ),
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if bench.skips_on_small_kernel("the unit under systemd") {
        return Ok(());
    }
    let mut guest = Guest::boot(bench.image, &Extras::default())?;
    bench.check_in(
        &mut guest,
        "the unit starts confined, with no privilege",
        start,
    );
    bench.check_in(
        &mut guest,
        "it serves, reloads, and keeps attachments over a restart",
        manage,
    );
    Ok(())
}

fn write(guest: &mut Guest, path: &str, text: &str) -> Result<()> {
    let text = hex::encode(text);
    guest
        .run(&format!(
            "mkdir -p $(dirname {path}) && echo {text} | xxd -r -p >{path}"
        ))
        .map(drop)
}

fn start(guest: &mut Guest) -> Result<()> {
    let dist = |name| host::read(&host::checkout().join("dist").join(name));
    write(
        guest,
        "/etc/systemd/system/lrng-egd.service",
        &dist("systemd/lrng-egd.service")?,
    )?;
    let config = dist("egd.toml")?
        .replace("# owner", "owner")
        .replace("# metrics", "metrics");
    write(guest, "/etc/lrng/egd.toml", &config)?;
    for (path, text) in FILES {
        write(guest, path, text)?;
    }
    guest.run("mkdir -p /usr/bin /run /var/tmp && cp /bin/lrng /usr/bin && ip link set lo up")?;
    guest.run("container=test unshare -p -f -m --mount-proc systemd --unit lrng-egd.service >/tmp/systemd 2>&1 &")?;
    guest
        .wait_until("lrng pool list --control /proc/$(pidof systemd)/root/run/lrng/control.sock")?;
    guest.expect(
        "awk '/^(Uid|CapBnd|NoNewPrivs|Seccomp):/ { print $2 }' /proc/$(pidof lrng)/status",
        "900\n0000000000000000\n1\n2",
    )?;
    guest.expect(
        &format!("{INSIDE} stat -c '%U:%G %a' /run/lrng/web1.sock"),
        "lrng:kvm 660",
    )
}

fn manage(guest: &mut Guest) -> Result<()> {
    guest.run(&format!(
        "{INSIDE} lrng pool attach vm --listen tcp:127.0.0.1:8000"
    ))?;
    let draw = r"printf '\003\000\000\001x\002\100' | nc 127.0.0.1 8000 | wc -c";
    guest.expect(draw, "64")?;
    guest.run(
        "printf '[[pool]]\\nname = \"new\"\\nprofile = \"independent\"' >>/etc/lrng/egd.toml",
    )?;
    guest.run(&format!("{INSIDE} systemctl reload lrng-egd"))?;
    guest.run("wget -q -O - http://127.0.0.1:9708/metrics | grep 'source_up{pool=\"new\"} 1'")?;
    let show = format!("{INSIDE} systemctl show lrng-egd --value -p NRestarts -p Result");
    guest.expect(&show, "success\n0")?;
    guest.run(&format!("{INSIDE} systemctl restart lrng-egd"))?;
    guest.expect(draw, "64")?;
    guest.run(&format!("{INSIDE} systemctl stop lrng-egd"))?;
    guest.expect(&show, "success\n0")
}
