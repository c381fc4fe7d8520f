//! Rows for the restart test of SP 800-90B 3.1.4: the first interrupt stamps of one boot after another.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::guest::{Extras, Guest};
use super::initramfs::Image;

/// The stamps that the module keeps, which are the length of a row.
const ROW_LEN: u32 = 1024;

/// What to gather.
#[derive(clap::Args)]
pub struct Options {
    /// A new file for the stamps, one a line, as `lrng assess --stamps --restart` reads them
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// How often to boot. The restart test takes 1000 rows
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    rows: u32,
}

/// Writes each row as it comes, so that a run that is cut short leaves whole rows.
pub fn gather(options: &Options, pack: impl FnOnce() -> Result<Image>) -> Result<()> {
    let name = options.output.display();
    ensure!(!options.output.exists(), "{name} exists");
    let image = pack()?;
    let mut file =
        File::create_new(&options.output).with_context(|| format!("cannot create {name}"))?;
    for done in 1..=options.rows {
        let mut guest = Guest::boot(&image, &Extras::default())?;
        file.write_all(row(&mut guest)?.as_bytes())?;
        guest.expect_quiet_console()?;
        eprintln!("row {done} of {}", options.rows);
    }
    Ok(())
}

/// Loads the module, has a disk interrupt, and returns the first stamps as lines.
pub fn row(guest: &mut Guest) -> Result<String> {
    // In one command, so that the serial port adds no interrupts.
    let stamps = guest.run(&format!(
        "insmod /modules/lrng-debugfs.ko record_first=1 && lrng-guest interrupt 0 {ROW_LEN} && \
         cat /sys/kernel/debug/lrng/first_stamps"
    ))?;
    let len = stamps.lines().count();
    ensure!(len == ROW_LEN as usize, "the guest gave {len} stamps");
    Ok(stamps + "\n")
}
