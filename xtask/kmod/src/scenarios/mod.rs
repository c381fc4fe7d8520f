//! The checks of `cargo xtask kmod test`, one scenario a file.
//!
//! A scenario has a `run` function and a line in [`ALL`]. Most of its checks share one guest; one
//! that needs devices of its own boots a guest with them, as [`disks`] does. What the shell cannot
//! do in a guest is a command of `lrng-guest`, and every module that `kmod/Kbuild` makes is in
//! `/modules`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::bench::Bench;
use super::host::Need;
use super::intree::{self, Purpose};
use super::kernel::Kernel;
use super::{distribution, initramfs};
use egd::{feed, libvirt, monitor, unit, virtio};

struct Scenario {
    name: &'static str,
    /// Programs of the host's that it runs in the guest.
    programs: &'static [Need],
    /// An error is one more failed check.
    run: fn(&mut Bench<'_>) -> Result<()>,
}

macro_rules! scenarios {
    ($($name:ident $programs:tt),* $(,)?) => {
        const ALL: &[Scenario] =
            &[$(Scenario { name: stringify!($name), programs: &$programs, run: $name::run }),*];
    };
}

mod booting;
mod builtin;
mod controls;
mod debugfs;
mod devices;
mod disks;
mod egd;
mod exports;
mod health;
mod lifecycle;
mod livepatch;
mod makefile;
mod packages;
mod reseeds;
mod residue;
mod seeding;
mod snapshots;
mod stress;
mod tls;
mod unprivileged;

scenarios! {
    seeding [],
    devices [],
    controls [],
    exports [],
    reseeds [],
    residue [],
    health [],
    debugfs [],
    lifecycle [],
    stress [],
    livepatch [],
    snapshots [],
    tls [("openssl", "openssl")],
    unprivileged [],
    disks [],
    virtio [],
    feed [],
    monitor [],
    unit [("/lib/systemd/systemd", "systemd"), ("systemctl", "systemd")],
    packages [],
    libvirt [],
    makefile [],
}

/// How often a snapshot is restored, unless more is asked for.
const RESTORES: u32 = 3;

/// Scenarios that run only when they are named.
const ON_REQUEST: [&str; 1] = ["libvirt"];

/// What to test.
#[derive(clap::Args)]
pub struct Options {
    /// Run only these scenarios
    #[arg(value_parser = PossibleValuesParser::new(ALL.iter().map(|scenario| scenario.name)))]
    only: Vec<String>,
    /// Restore each snapshot this often
    #[arg(long, default_value_t = RESTORES, value_parser = clap::value_parser!(u32).range(2..))]
    restores: u32,
}

/// Runs the chosen scenarios, and returns whether every check passed.
pub fn run(kernel: &Kernel, options: &Options) -> Result<bool> {
    let wanted = |name| match &options.only[..] {
        [] => !ON_REQUEST.contains(&name),
        only => only.iter().any(|only| only == name),
    };
    let chosen = ALL.iter().filter(|scenario| wanted(scenario.name));
    let programs: Vec<_> = chosen
        .clone()
        .flat_map(|scenario| scenario.programs)
        .copied()
        .collect();
    let image = initramfs::pack(kernel, &programs)?;

    println!("Linux {}", kernel.release);
    let mut bench = Bench::new(kernel, &image, options.restores);
    for scenario in chosen {
        println!("-- {}", scenario.name);
        if let Err(error) = (scenario.run)(&mut bench) {
            bench.check_alone("the scenario runs to its end", || Err::<(), _>(error));
        }
    }
    Ok(bench.finish())
}

/// Builds the LRNG into `stock`, checks the result, and returns whether every check passed.
pub fn run_built_in(stock: &Kernel, options: &intree::Options) -> Result<bool> {
    super::host::require(&[builtin::PROGRAMS])?;
    let kernel = intree::build(stock, Purpose::Testing)?;
    let image = initramfs::pack(&kernel, builtin::PROGRAMS)?;
    let stock_image = image.with_kernel(stock);

    println!("Linux {} with the LRNG built in", kernel.release);
    let mut bench = Bench::new(&kernel, &image, options.restores);
    builtin::run(&mut bench, stock, &stock_image);
    booting::run(&mut bench, &stock_image, options.boots);
    Ok(bench.finish())
}

/// Builds the LRNG into the configuration of `debian`, and checks the result beside that kernel.
pub fn run_distribution(debian: &Kernel) -> Result<bool> {
    super::host::require(&[builtin::PROGRAMS])?;
    let kernel = distribution::build(debian)?;
    let image = initramfs::pack(&kernel, builtin::PROGRAMS)?;
    let stock_image = initramfs::pack(debian, &[])?;

    println!(
        "Debian's configuration of {} with the LRNG built in",
        debian.release
    );
    let mut bench = Bench::new(&kernel, &image, RESTORES);
    builtin::run_as_a_user(&mut bench, &stock_image);
    Ok(bench.finish())
}
