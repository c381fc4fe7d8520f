//! `lrng bytes -o` on block devices, which are files on the host.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::guest::{Extras, Guest};

/// Each disk's name in the guest, its sector size, and a prime number of sectors.
const DISKS: [(&str, usize, usize); 3] =
    [("vdb", 512, 4099), ("vdc", 4096, 521), ("vdd", 512, 8191)];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let mut extras = Extras::default();
    for (name, sector, sectors) in DISKS {
        let file = dir.path().join(name);
        fs::write(&file, vec![0; sector * sectors])?;
        // In QEMU's options a comma is written twice.
        let file = file.display().to_string().replace(',', ",,");
        extras.qemu.extend([
            "-blockdev".into(),
            format!("file,node-name={name},filename={file}"),
            "-device".into(),
            format!("virtio-blk-pci,drive={name},logical_block_size={sector},physical_block_size={sector}"),
        ]);
    }
    let mut guest = Guest::boot(bench.image, &extras)?;
    for (name, sector, sectors) in &DISKS[..2] {
        let title = format!("{sectors} sectors of {sector} bytes are wiped to the last");
        bench.check_in(&mut guest, &title, |guest| {
            wipe(guest, name, &dir.path().join(name))
        });
    }
    bench.check_in(&mut guest, "a mounted disk is refused", |guest| {
        mounted(guest, &dir.path().join("vdd"))
    });
    Ok(())
}

fn wipe(guest: &mut Guest, name: &str, file: &Path) -> Result<()> {
    guest.expect_refusal(&format!("lrng bytes -o /dev/{name}"), "--force")?;
    ensure!(
        fs::read(file)?.iter().all(|&byte| byte == 0),
        "it wrote without --force"
    );
    guest.run(&format!("lrng bytes -o /dev/{name} --force"))?;
    // Seen from the host, so the bytes have also left the guest's cache.
    let disk = fs::read(file)?;
    let mut blocks: Vec<_> = disk.chunks(16).collect();
    ensure!(!blocks.contains(&&[0; 16][..]), "zeros are left");
    blocks.sort_unstable();
    ensure!(
        blocks.windows(2).all(|pair| pair[0] != pair[1]),
        "the bytes repeat"
    );
    Ok(())
}

fn mounted(guest: &mut Guest, file: &Path) -> Result<()> {
    guest.run("mkdosfs /dev/vdd && mount -t vfat /dev/vdd /mnt && echo kept >/mnt/file && sync")?;
    let before = fs::read(file)?;
    guest.expect_refusal("lrng bytes -o /dev/vdd --force", "mounted")?;
    guest.run("sync")?;
    ensure!(fs::read(file)? == before, "it wrote to the disk");
    guest.expect(
        "umount /mnt && mount -t vfat /dev/vdd /mnt && cat /mnt/file",
        "kept",
    )
}
