//! The life of the Debian packages, in a guest under systemd: from `dpkg --install` to `--purge`.
//!
//! Each step starts from what the one before it left, so the first failure ends the scenario.

mod inputs;
mod machine;

use std::thread;

use anyhow::{Context, Result};

use crate::bench::Bench;
use crate::guest::Guest;
use crate::host::{self, Need};
use crate::loaded::STARVED;

const NEEDS: &[Need] = &[
    ("cc", "gcc"),
    ("cmake", "cmake"),
    ("mke2fs", "e2fsprogs"),
    ("pkg-config", "pkgconf"),
];

/// An EGD client with the rights of libvirt's QEMU.
const CLIENT: &str = "setpriv --reuid nobody --regid kvm --clear-groups perl client.pl";

const HOOK: &str = "/etc/libvirt/hooks/qemu.d/lrng";
const PLAIN_DOMAIN: &str = "<domain><name>plain</name></domain>";
const DOMAIN: &str = r#"<domain><name>hooked</name>
<metadata><lrng:guest xmlns:lrng="urn:lrng:egd:1"/></metadata>
<devices><rng model="virtio"><backend model="egd" type="unix">
<source mode="connect" path="/run/lrng/hooked.sock"/></backend></rng></devices></domain>"#;

/// What a daemon without a state directory keeps beside its control socket.
const OLD_FILE: &str =
    r#"{"guests": [{"name": "old", "pool": null, "class": null, "endpoint": null, "qemu": true}]}"#;

/// The guests that come from that file, from `lrng pool attach` and from libvirt's hook.
const GUESTS: [&str; 3] = ["old", "manual", "hooked"];

const SEED: &str = "/var/lib/lrng-feed/seed";

type Step = fn(&mut Guest) -> Result<()>;

#[rustfmt::skip]
const STEPS: &[(&str, Step)] = &[
    ("installing starts nothing, and leaves OpenSSL and libvirt's domains alone", install),
    ("C programs and OpenSSL find the libraries", libraries),
    ("the daemon serves its guests, those from the old file too", serve),
    ("an upgrade restarts only what ran, and a connected client is served again", upgrade),
    ("the feeder takes /dev/hwrng and saves a seed, and stays down with a dead source", feed),
    ("attached guests survive a reboot", reboot),
    ("at that boot the feeder used its seed file, and seeded the packaged module", fed_at_boot),
    ("removing stops the services, and keeps configuration and state", remove),
    ("purging leaves no file", purge),
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (kernel, image) = (bench.kernel, bench.image);
    let Some(modules) = &kernel.modules else {
        println!("skipped: the packages are for Debian's kernel");
        return Ok(());
    };
    host::require(&[NEEDS, xtask_tools::deb::NEEDS])?;
    let files = tempfile::tempdir()?;
    let mut disk = None;
    bench.check_alone("the packages build, and C programs link with them", || {
        thread::scope(|scope| {
            let making = scope.spawn(machine::disk);
            inputs::make(kernel, files.path())?;
            disk = Some(making.join().expect("making the disk does not panic")?);
            Ok(())
        })
    });
    let Some(disk) = disk else { return Ok(()) };

    let mut guest = None;
    bench.check_alone("Debian boots", || {
        let mut booted = machine::boot(image, modules, &disk, files.path())?;
        expect_no_failed_unit(&mut booted)?;
        guest = Some(booted);
        Ok(())
    });
    for (name, step) in STEPS {
        let Some(mut running) = guest.take() else {
            println!("skipped: {name}");
            continue;
        };
        bench.check_alone(name, || {
            let result = step(&mut running).with_context(|| journal(&mut running));
            running.expect_quiet_console().and(result)?;
            guest = Some(running);
            Ok(())
        });
    }
    Ok(())
}

fn journal(guest: &mut Guest) -> String {
    let tail = guest.run("journalctl --boot --lines=30 --output=cat");
    tail.unwrap_or_default() + "\n"
}

fn expect_no_failed_unit(guest: &mut Guest) -> Result<()> {
    guest.expect("systemctl --failed --no-legend", "")
}

/// Fails unless the daemon and the feeder are in these states, such as `active enabled`.
fn expect_services(guest: &mut Guest, daemon: &str, feeder: &str) -> Result<()> {
    let show = "systemctl show --value -p ActiveState -p UnitFileState lrng-egd lrng-feed";
    guest.expect(&format!("echo $({show})"), &format!("{daemon} {feeder}"))
}

/// Calls the hook as libvirt does before it starts `domain`, whose XML is in `{domain}.xml`.
fn start_domain(guest: &mut Guest, domain: &str) -> Result<()> {
    guest.expect(
        &format!("{HOOK} {domain} prepare begin - <{domain}.xml"),
        "",
    )
}

fn expect_served(guest: &mut Guest) -> Result<()> {
    (GUESTS.iter())
        .try_for_each(|name| guest.expect(&format!("{CLIENT} /run/lrng/{name}.sock once"), "1"))
}

fn install(guest: &mut Guest) -> Result<()> {
    guest.run("dpkg --install kernel.deb old.deb lib*.deb lrng-modules-*.deb")?;
    expect_services(guest, "inactive disabled", "inactive disabled")?;
    // The first boot of a disk image applies the presets.
    guest.run("systemctl preset --no-reload lrng-egd lrng-feed")?;
    expect_services(guest, "inactive disabled", "inactive disabled")?;
    start_domain(guest, "plain")?;
    guest.expect_refusal("lrng-openssl-check", "NOT in use")?;
    guest.run("[ ! -e /sys/module/lrng ]")?;
    // With an alias, udev could load the module unasked.
    guest.expect("sed -n /lrng/p /lib/modules/*/modules.alias", "")?;
    guest.run("udevadm verify /usr/lib/udev/rules.d/60-lrng.rules")?;
    let shipped = "man/man1/lrng-serve.1.gz man/man3/lrng_fill.3.gz lrng/lrng-alerts.yml \
        bash-completion/completions/lrng zsh/vendor-completions/_lrng \
        fish/vendor_completions.d/lrng.fish doc/lrng/docs/install.md";
    guest
        .run(&format!("cd /usr/share && ls -L {shipped}"))
        .map(drop)
}

fn libraries(guest: &mut Guest) -> Result<()> {
    for program in inputs::PROGRAMS {
        guest.run(&format!("./{program} | grep 'made a key'"))?;
    }
    guest.run("LD_PRELOAD=liblrng-preload.so grep liblrng-preload /proc/self/maps")?;
    (guest.run("OPENSSL_CONF=/usr/share/lrng/openssl.cnf lrng-openssl-check")).map(drop)
}

fn serve(guest: &mut Guest) -> Result<()> {
    guest.run("install -d -o lrng -g lrng /run/lrng")?;
    guest.run("install -o lrng -g lrng -m 600 old.json /run/lrng/control.attached.json")?;
    guest.run("systemctl enable --no-reload lrng-egd && systemctl start lrng-egd")?;
    guest.run("lrng pool attach manual")?;
    start_domain(guest, "hooked")?;
    expect_served(guest)
}

fn upgrade(guest: &mut Guest) -> Result<()> {
    let await_draw = |guest: &mut Guest, connection| {
        guest.run(": >/tmp/draws")?;
        guest.wait_until("sleep 0.3; [ -s /tmp/draws ]")?;
        guest.expect("tail -n 1 /tmp/draws", connection)
    };
    let program = "readlink /proc/$(systemctl show --value -p MainPID lrng-egd)/exe";
    guest.run("echo '# Edited.' >>/etc/lrng/egd.toml")?;
    guest.run(&format!(
        "{CLIENT} /run/lrng/manual.sock >>/tmp/draws 2>&1 &"
    ))?;
    await_draw(guest, "1")?;

    guest.run("dpkg --unpack lrng_*-2_*.deb")?;
    guest.expect(program, "/usr/bin/lrng (deleted)")?;
    await_draw(guest, "1")?;
    guest.run("dpkg --configure lrng")?;
    guest.expect(program, "/usr/bin/lrng")?;
    await_draw(guest, "2")?;
    expect_served(guest)?;

    guest.expect("tail -n 1 /etc/lrng/egd.toml", "# Edited.")?;
    expect_services(guest, "active enabled", "inactive disabled")
}

fn feed(guest: &mut Guest) -> Result<()> {
    let restart = |source| {
        format!(
            "echo 'LRNG_FEED_OPTIONS=\"--source {source}\"' >/etc/default/lrng-feed && \
             systemctl restart lrng-feed"
        )
    };
    guest.expect_refusal(&restart("/dev/zero"), "lrng-feed.service failed")?;
    // A unit that is about to start again is in the state `auto-restart`.
    guest.expect("systemctl show --value -p SubState lrng-feed", "failed")?;

    guest.run(&restart("/dev/hwrng"))?;
    await_feed(guest, "/dev/hwrng")?;
    guest.wait_until(&format!("[ -e {SEED} ]"))?;
    guest.expect(&format!("stat -c '%U %a %s' {SEED}"), "root 600 64")?;
    // The next boot uses the default source.
    guest.run(": >/etc/default/lrng-feed && systemctl enable --no-reload lrng-feed")?;
    guest.run(&format!("cp {SEED} seed")).map(drop)
}

fn await_feed(guest: &mut Guest, source: &str) -> Result<()> {
    let log = "journalctl --boot --unit lrng-feed";
    guest.wait_until(&format!("{log} | grep 'fed /dev/random from .*{source}'"))
}

fn reboot(guest: &mut Guest) -> Result<()> {
    // With these parameters, only the feeder can seed the module.
    guest.run("echo lrng >/etc/modules-load.d/test.conf")?;
    guest.run(&format!(
        "echo options lrng {STARVED} >/etc/modprobe.d/test.conf"
    ))?;
    machine::reboot(guest)?;
    expect_served(guest)?;
    expect_no_failed_unit(guest)
}

fn fed_at_boot(guest: &mut Guest) -> Result<()> {
    guest.wait_until("sleep 0.3; grep -q '^node .: full' /proc/lrng_type")?;
    await_feed(guest, "the seed file")?;
    await_feed(guest, "jitter")?;
    guest.run(&format!("! cmp -s {SEED} seed"))?;
    guest.expect("systemctl show --value -p NRestarts lrng-feed", "0")
}

fn remove(guest: &mut Guest) -> Result<()> {
    // OpenSSL would fail in every program if its configuration named a provider that is gone.
    let system = "/etc/ssl/openssl.cnf";
    guest.run(&format!(
        "cp {system} system.cnf && grep lrng.so /usr/share/lrng/openssl.cnf >>{system}"
    ))?;
    guest.expect_refusal("dpkg --remove liblrng-dev liblrng0", "still uses")?;
    guest.run(&format!("cp system.cnf {system}"))?;

    guest.run("dpkg --remove lrng liblrng0 liblrng-dev lrng-modules-$(uname -r)")?;
    guest.run("! cat /proc/[0-9]*/comm | grep -x lrng")?;
    guest.run(&format!(
        "ls /etc/lrng/egd.toml /var/lib/lrng-egd/control.attached.json {SEED}"
    ))?;
    guest.expect("cat /lib/modules/*/modules.dep", "")?;
    // The hook is a configuration file, so it is still there.
    start_domain(guest, "plain")?;
    expect_no_failed_unit(guest)
}

fn purge(guest: &mut Guest) -> Result<()> {
    guest.run("dpkg --purge lrng liblrng0 liblrng-dev lrng-modules-$(uname -r)")?;
    guest.expect("find /etc /run /usr /var -xdev -name '*lrng*'", "")
}
