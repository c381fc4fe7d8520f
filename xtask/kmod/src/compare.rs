//! `cargo xtask kmod compare` and `intree --compare`: the LRNG beside the stock generator (paper
//! 4.2, 4.3).
//!
//! Emulation distorts times, so only ratios are printed.

use anyhow::{Context, Result, ensure};

use super::guest::{Extras, Guest};
use super::initramfs::Image;
use super::loaded::{DRNGS, PARAMETERS};

const READ_LENGTHS: [u32; 5] = [16, 64, 256, 1024, 4096];

/// Each generator's best round counts, so that a busy host slows neither.
const INTERRUPT_ROUNDS: usize = 9;

const STOCK_CYCLES: &str = "cat /sys/module/lrng_stock_cost/parameters/stock_irq_cycles";

/// Prints the comparisons for the module, as Markdown.
pub fn run(image: &Image) -> Result<()> {
    let mut guest = Guest::boot(image, &Extras::default())?;
    guest.load_seeded("")?;
    print_reads(&mut guest, |guest| {
        speeds(guest, "/dev/lrng", "/dev/random")
    })?;
    guest.unload()?;

    // The same 500 timer interrupts for both, which the module treats as a device's.
    guest.insert("lrng-debugfs.ko credit_timers=1")?;
    guest.await_full_seed()?;
    guest.insert("lrng_stock_cost.ko")?;
    let round = format!(
        "exec 3</sys/kernel/debug/lrng/irq_cycles; {STOCK_CYCLES}; \
         head -n 500 <&3 | sort -n | sed -n 250p"
    );
    print_interrupts(&mut guest, |guest| {
        let medians = guest.run(&round)?;
        let (stock, ours) = medians.split_once('\n').context("a median is missing")?;
        Ok([stock.parse()?, ours.parse()?])
    })?;
    guest.expect_quiet_console()
}

/// The same for the built-in kernel. It has no stock generator, so that runs in a second guest,
/// and each is set against its own `/dev/zero`.
pub fn run_built_in(image: &Image, stock_image: &Image) -> Result<()> {
    let extras = Extras::default();
    let mut stock = Guest::boot(stock_image, &extras)?;
    let mut guest = Guest::boot(image, &extras)?;
    guest.await_full_seed()?;
    let of_random = |guest: &mut Guest| speeds(guest, "/dev/random", "/dev/zero");
    let theirs = of_random(&mut stock)?;
    print_reads(&mut guest, |guest| {
        let pairs = of_random(guest)?.into_iter().zip(&theirs);
        Ok(pairs.map(|(ours, theirs)| ours / theirs).collect())
    })?;

    stock.insert("lrng_stock_cost.ko")?;
    print_interrupts(&mut guest, |guest| {
        let theirs = stock.run(STOCK_CYCLES)?.parse()?;
        Ok([theirs, guest.median_interrupt_cycles()?])
    })?;
    stock.expect_quiet_console()?;
    guest.expect_quiet_console()
}

/// The speed of `device` over that of `yardstick`, for each of [`READ_LENGTHS`].
fn speeds(guest: &mut Guest, device: &str, yardstick: &str) -> Result<Vec<f64>> {
    let lengths = READ_LENGTHS.map(|len| len.to_string()).join(" ");
    let ratios = guest.run(&format!("lrng-guest speed {device} {yardstick} {lengths}"))?;
    ratios.lines().map(|ratio| Ok(ratio.parse()?)).collect()
}

fn print_reads(guest: &mut Guest, ratios: impl Fn(&mut Guest) -> Result<Vec<f64>>) -> Result<()> {
    let lengths = READ_LENGTHS.map(|len| len.to_string());
    println!("Read speed, as a multiple of the stock generator's:\n");
    println!("| Bytes a read | {} |", lengths.join(" | "));
    println!("|{}", " --- |".repeat(lengths.len() + 1));
    let mut drngs = DRNGS;
    drngs.sort_unstable();
    for drng in drngs {
        guest.run(&format!("echo {drng} >{PARAMETERS}/drng"))?;
        let cells: Vec<_> = ratios(guest)?.iter().map(|r| format!("{r:.2}")).collect();
        println!("| `{drng}` | {} |", cells.join(" | "));
    }
    Ok(())
}

/// A `round` gives the median cycles of the stock generator and of the LRNG.
fn print_interrupts(
    guest: &mut Guest,
    mut round: impl FnMut(&mut Guest) -> Result<[u64; 2]>,
) -> Result<()> {
    let (mut stock, mut ours) = (u64::MAX, u64::MAX);
    for _ in 0..INTERRUPT_ROUNDS {
        let medians = round(guest)?;
        (stock, ours) = (stock.min(medians[0]), ours.min(medians[1]));
    }
    for cpu in ["cpu 0", "cpu 1"] {
        let failed = guest.status(cpu)?.starts_with("failed");
        ensure!(!failed, "{cpu} has failed its health tests");
    }
    let ratio = ours as f64 / stock as f64;
    println!(
        "\nAn interrupt's handler costs {ratio:.1} times what it does in the stock generator."
    );
    Ok(())
}
