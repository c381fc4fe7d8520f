//! `cargo xtask kmod`: builds the kernel module for Debian's kernel, and boots it in QEMU.
//!
//! `kernel` prepares a kernel and its compilers in the `cache`, `module` builds against it,
//! `initramfs` packs the result, and `guest` boots that. The tests are in `scenarios`.
//! Nothing is ever loaded into the host's kernel.

mod bench;
mod cache;
mod compare;
mod deb;
mod debian;
mod guest;
mod host;
mod initramfs;
mod instructions;
mod intree;
mod kernel;
mod loaded;
mod locks;
mod module;
mod qmp;
mod restarts;
mod scenarios;
mod toolchain;

use anyhow::{Result, ensure};
use clap::Subcommand;

use kernel::Kernel;
use module::Variant;

/// The arguments of `cargo xtask kmod`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kernel: kernel::Choice,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Prepare the kernel, build lrng.ko for it, and print where that is
    Build {
        /// With the debugfs files for raw time stamps
        #[arg(long)]
        debugfs: bool,
    },
    /// Build lrng.ko, and package it for that kernel
    Deb(xtask_tools::deb::Options),
    /// Run rustfmt and clippy on kmod/; a warning is an error
    Lint,
    /// Boot guests and check the module in them
    Test(scenarios::Options),
    /// Build the lockdep kernel with the LRNG in the place of its generator, and print where it is
    Intree(intree::Options),
    /// Compare speeds with the stock generator in one guest
    Compare {
        /// Count instructions instead, and fail if a ratio is over its limit
        #[arg(long)]
        check: bool,
    },
    /// Gather rows for the restart test, one boot each
    Restarts(restarts::Options),
    /// Boot a guest with the module loaded, and a shell on this terminal
    Shell {
        /// More arguments for QEMU
        #[arg(last = true)]
        qemu: Vec<String>,
    },
}

/// Runs the job.
pub fn run(mut args: Args) -> Result<()> {
    match args.action {
        Action::Build { .. } | Action::Lint => host::require(&[host::TO_BUILD])?,
        Action::Deb(_) => {
            ensure!(
                !args.kernel.lockdep,
                "the package is for Debian's kernel: leave out --lockdep"
            );
            host::require(&[host::TO_BUILD, xtask_tools::deb::NEEDS])?;
        }
        Action::Intree(_) => {
            args.kernel.lockdep = true;
            host::require(&[host::TO_BUILD, host::TO_BOOT, intree::TO_PATCH])?;
        }
        _ => host::require(&[host::TO_BUILD, host::TO_BOOT])?,
    }
    let kernel = Kernel::prepare(&args.kernel)?;
    match args.action {
        Action::Build { debugfs } => {
            let variant = if debugfs {
                Variant::Testing
            } else {
                Variant::Default
            };
            println!(
                "{}",
                module::build(&kernel, variant)?.join("lrng.ko").display()
            );
            Ok(())
        }
        Action::Deb(options) => {
            println!("{}", deb::build(&kernel, &options)?.display());
            Ok(())
        }
        Action::Lint => module::lint(&kernel),
        Action::Test(options) => conclude(scenarios::run(&kernel, &options)?),
        Action::Intree(options) if options.test => {
            conclude(scenarios::run_built_in(&kernel, options.boots)?)
        }
        Action::Intree(options) if options.compare => {
            let image = initramfs::pack(&intree::build(&kernel, true)?, &[])?;
            compare::run_built_in(&image, &image.with_kernel(&kernel))
        }
        Action::Intree(_) => {
            println!("{}", intree::build(&kernel, false)?.image.display());
            Ok(())
        }
        Action::Compare { check: true } => {
            ensure!(
                !args.kernel.lockdep,
                "the limits are for a kernel without debugging: leave out --lockdep"
            );
            let image = initramfs::pack(&kernel, &[])?;
            let mut bench = bench::Bench::new(&kernel, &image, 0);
            if let Err(error) = instructions::run(&mut bench) {
                bench.check_alone("the comparison runs to its end", || Err::<(), _>(error));
            }
            conclude(bench.finish())
        }
        Action::Compare { check: false } => compare::run(&initramfs::pack(&kernel, &[])?),
        Action::Restarts(options) => restarts::gather(&options, || initramfs::pack(&kernel, &[])),
        Action::Shell { qemu } => guest::shell(&initramfs::pack(&kernel, &[])?, qemu),
    }
}

fn conclude(all_passed: bool) -> Result<()> {
    if !all_passed {
        // Not as an error, whose message would follow the totals.
        std::process::exit(1);
    }
    Ok(())
}
