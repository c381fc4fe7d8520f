//! A guest that boots a small Debian from a disk, under systemd, and that can reboot.
//!
//! The disk is made once and kept in the cache. QEMU keeps what a guest writes in a temporary file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duct::cmd;
use tempfile::TempDir;

use crate::cache::Cache;
use crate::debian::{self, SUITE};
use crate::guest::{Extras, Guest};
use crate::host;
use crate::initramfs::Image;

/// What the disk has beyond Debian's essential packages.
const PACKAGES: &str = "kmod,libc6-dev,openssl,systemd,udev";

/// The kernel's modules for `/dev/hwrng` and the disk, in the order of loading.
const DRIVERS: [&str; 6] = [
    "drivers/char/hw_random/virtio-rng",
    "drivers/block/virtio_blk",
    "lib/crc/crc16",
    "fs/mbcache",
    "fs/jbd2/jbd2",
    "fs/ext4/ext4",
];

/// A panic halts this guest, which would otherwise start again. The last three words save time:
/// without random addresses, for one, QEMU need not translate the C library for each process.
const KERNEL_ARGUMENTS: &str = "panic=0 systemd.unit=shell.service systemd.show_status=no \
    norandmaps nr_cpus=1 init_on_alloc=0";

/// Returns the disk, which it makes unless the cache has it.
pub(super) fn disk() -> Result<PathBuf> {
    let dir = Cache::open()?.stage(&format!("{SUITE}-disk"), PACKAGES, |dir, log| {
        let root = TempDir::new_in(dir)?;
        let unpack = cmd!("tar", "-xp", "--no-same-owner", "--exclude=./dev/*").dir(root.path());
        let bootstrap = debian::bootstrap(&["--variant=essential"], PACKAGES)?;
        host::logged(bootstrap.pipe(unpack), log)?;
        // In the namespace the user's files are root's, and so they are on the disk.
        let mke2fs = host::find("mke2fs").context("mke2fs is missing")?;
        let (root, disk) = (root.path(), dir.join("disk"));
        let format = cmd!(
            "unshare", "-r", mke2fs, "-t", "ext4", "-d", root, disk, "512M"
        );
        host::logged(format, log)
    })?;
    Ok(dir.join("disk"))
}

/// Boots the kernel of `image`, whose modules are in `modules`, from `disk`. Commands run in
/// `/srv/test`, which gets what is in `files`.
pub(super) fn boot(image: &Image, modules: &Path, disk: &Path, files: &Path) -> Result<Guest> {
    let scratch = TempDir::new()?;
    let root = scratch.path().join("root");
    for name in ["dev", "disk", "drivers"] {
        fs::create_dir_all(root.join(name))?;
    }
    cmd!("cp", "-r", files, root.join("test")).run()?;
    // It takes commands by the same loop as every other guest.
    let init = include_str!("../../init.sh");
    let start = init.find("exec <>/dev/ttyS1");
    let shell = &init[start.context("init.sh does not open the serial port")?..];
    fs::write(root.join("test/shell.sh"), shell)?;
    let unit = include_str!("shell.service");
    fs::write(root.join("test/shell.service"), unit)?;
    fs::write(root.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(root.join("init"), Permissions::from_mode(0o755))?;
    let busybox = host::find("busybox").context("busybox is missing")?;
    host::copy(&busybox, &root.join("busybox"))?;
    for (index, driver) in DRIVERS.iter().enumerate() {
        let unpack = cmd!("xz", "-dc", modules.join(format!("{driver}.ko.xz")));
        (unpack.stdout_path(root.join(format!("drivers/{index}.ko")))).run()?;
    }
    cmd!("chmod", "-R", "a+rX", &root).run()?;

    // QEMU reads this file once, and keeps it for a reboot.
    let mut image = image.clone();
    image.initramfs = scratch.path().join("initramfs.cpio");
    cmd!("find", ".")
        .pipe(cmd!("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"))
        .stdout_path(&image.initramfs)
        .dir(&root)
        .run()?;
    // In QEMU's options a comma is written twice.
    let disk = disk.display().to_string().replace(',', ",,");
    let qemu = [
        "-drive",
        &format!("if=none,id=root,format=raw,snapshot=on,file={disk}"),
        "-device",
        "virtio-blk-pci,drive=root",
        "-device",
        "virtio-rng-pci",
        // This replaces the usual CPU by one without the string copies that are slow to emulate.
        "-cpu",
        "max,la57=off,vaes=off,erms=off,fsrm=off",
        "-action",
        "reboot=reset",
    ];
    let extras = Extras {
        qemu: qemu.map(String::from).into(),
        kernel: KERNEL_ARGUMENTS,
        ..Extras::default()
    };
    Guest::boot(&image, &extras)
}

/// Shuts the guest down in order, and waits until it takes commands again.
pub(super) fn reboot(guest: &mut Guest) -> Result<()> {
    let boot_id = "cat /proc/sys/kernel/random/boot_id";
    let before = guest.run(boot_id)?;
    // This ends the shell that would answer, so the answer is the greeting of the next boot.
    guest.run("trap '' HUP TERM; kill -KILL $PPID; systemctl reboot")?;
    guest
        .run(&format!("[ $({boot_id}) != {before} ]"))
        .map(drop)
}
