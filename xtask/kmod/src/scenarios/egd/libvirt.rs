//! A real libvirt domain with an unprivileged QEMU, attached and detached by the hook of `dist/`.
//!
//! It takes root and libvirt, so it runs only when it is named.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::libvirt_host::Host;
use super::{HEAD_START, HWRNG, RATE, expect_rate, lrng, pool};
use crate::bench::Bench;
use crate::guest::poll;
use crate::host::{self, Need};

const NEEDS: &[Need] = &[
    ("libvirtd", "libvirt-daemon"),
    ("virsh", "libvirt-clients"),
    ("xmllint", "libxml2-utils"),
];

/// The guest prints its uptime after each second's worth of bytes.
const MEASURED_LINES: usize = 5;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    host::require(&[NEEDS])?;
    ensure!(
        rustix::process::geteuid().is_root(),
        "the libvirt scenario takes root"
    );
    let scratch = tempfile::tempdir()?;
    let dir = scratch.path();
    fs::set_permissions(dir, Permissions::from_mode(0o755))?;
    host::copy(&lrng(bench.image), &dir.join("lrng"))?;
    host::copy(&bench.image.kernel, &dir.join("kernel"))?;
    host::copy(&bench.image.initramfs, &dir.join("initramfs"))?;
    fs::write(dir.join("egd.toml"), pool("owner = ':kvm'\nmode = '0660'"))?;
    let (first, second) = (Host::start(dir, 1)?, Host::start(dir, 2)?);

    bench.check_alone("libvirt takes the element of `lrng pool xml`", || {
        define(&first, dir)
    });
    bench.check_alone("virsh shows why the hook refuses a start", || {
        second.run("sed s/metered/absent/ ../vm.xml >bad.xml")?;
        let said = second.run("! virsh create bad.xml 2>&1")?;
        ensure!(said.contains("has no class \"absent\""), said);
        Ok(())
    });
    bench.check_alone(
        "a domain is attached as it starts, and gets its class's rate",
        || {
            first.run("virsh start vm")?;
            first.run("[ $(stat -c %U /proc/$(cat /run/libvirt/qemu/vm.pid)) = libvirt-qemu ]")?;
            rate(&first)
        },
    );
    bench.check_alone("and again after the daemon is killed", || {
        first.kill("lrng")?;
        first.start_lrng()?;
        rate(&first)
    });
    bench.check_alone(
        "the domain outlives a restart of libvirt without the daemon",
        || {
            first.kill("lrng").and(first.kill("libvirtd"))?;
            first.start_libvirt()?;
            first.run("virsh qemu-monitor-command vm --hmp info status | grep running")?;
            first.start_lrng()?;
            rate(&first)
        },
    );
    bench.check_alone("a migration moves the attachment", || {
        first.run(&format!(
            "virsh migrate vm --live --p2p --tunnelled --unsafe '{}'",
            second.uri()
        ))?;
        await_detachment(&first)?;
        rate(&second)
    });
    bench.check_alone("a domain is detached as it ends", || {
        second.run("virsh destroy vm")?;
        await_detachment(&second)
    });
    Ok(())
}

fn define(host: &Host, dir: &Path) -> Result<()> {
    let mut rng = String::new();
    for side in [
        "--connect tcp:127.0.0.1:8000",
        "--listen 'unix:<a&b>\"'",
        "",
    ] {
        rng = host.run(&format!(
            "lrng pool attach vm --qemu {side} >/dev/null && lrng pool xml vm"
        ))?;
        fs::write(dir.join("vm.xml"), domain(dir, &rng))?;
        host.run("virt-xml-validate ../vm.xml && lrng pool detach vm")?;
    }
    ensure!(rng.contains("path='/run/lrng/vm.sock'"), rng);
    host.run("virsh define ../vm.xml").map(drop)
}

fn domain(dir: &Path, rng: &str) -> String {
    let dir = dir.display();
    let script = format!(
        "/bin/busybox --install -s /bin; mount -t proc p /proc; mount -t sysfs s /sys; \
         mount -t devtmpfs d /dev; ls /drivers/* | xargs -n 1 insmod; \
         echo virtio_rng.0 > {HWRNG}/rng_current; \
         while dd if=/dev/hwrng of=/dev/null bs={RATE} count=1 iflag=fullblock status=none; \
         do echo uptime $(cat /proc/uptime); done"
    );
    format!(
        r#"<domain type='qemu'>
  <name>vm</name>
  <metadata><lrng:guest xmlns:lrng='urn:lrng:egd:1' pool='default' class='metered'/></metadata>
  <memory unit='MiB'>256</memory>
  <os>
    <type arch='x86_64' machine='q35'>hvm</type>
    <kernel>{dir}/kernel</kernel>
    <initrd>{dir}/initramfs</initrd>
    <cmdline>console=ttyS0 quiet no_timer_check rdinit=/bin/busybox -- sh -c "{script}"</cmdline>
  </os>
  <features><acpi/></features>
  <devices>
    <serial type='file'><source path='/run/console'/></serial>
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
    {rng}
  </devices>
</domain>"#
    )
}

fn guests(host: &Host) -> Result<Value> {
    Ok(
        serde_json::from_str::<Value>(&host.run("lrng pool show default --json")?)?["guests"]
            .take(),
    )
}

fn await_detachment(host: &Host) -> Result<()> {
    poll(|| Ok(guests(host)?[0].is_null().then_some(())))?;
    host.run("[ ! -e /run/lrng/vm.sock ]").map(drop)
}

fn rate(host: &Host) -> Result<String> {
    let guests = guests(host)?;
    ensure!(
        guests[0]["name"] == "vm" && guests[0]["class"] == "metered",
        guests
    );
    let uptimes = || -> Result<Vec<f64>> {
        let console = host.run("cat /run/console")?;
        let uptime = |line: &str| {
            line.strip_prefix("uptime ")?
                .split_once(' ')?
                .0
                .parse()
                .ok()
        };
        Ok(console.lines().filter_map(uptime).collect())
    };
    // Both the old connection and the new one gave it a head start.
    let first = uptimes()?.len() + 2 * (HEAD_START / RATE) as usize;
    let times = poll(|| {
        Ok(uptimes()?
            .get(first..=first + MEASURED_LINES)
            .map(<[_]>::to_vec))
    })?;
    expect_rate(
        MEASURED_LINES as u32 * RATE,
        times[MEASURED_LINES] - times[0],
    )
}
