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
mod distribution;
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

use anyhow::{Result, bail, ensure};
use clap::Subcommand;

use intree::Purpose;
use kernel::{Flavour, Kernel};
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
    /// Build a kernel with the LRNG in the place of its generator, and print where it is
    Intree(intree::Options),
    /// Compare speeds with the stock generator in one guest
    Compare {
        /// Count instructions instead, and fail if a ratio is over its limit
        #[arg(long)]
        check: bool,
        /// Leave out the built-in LRNG, which takes a kernel build (12 CPU minutes, once)
        #[arg(long, requires = "check")]
        module_only: bool,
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
pub fn run(args: Args) -> Result<()> {
    match args.action {
        Action::Build { .. } | Action::Lint => host::require(&[host::TO_BUILD])?,
        Action::Deb(_) => {
            ensure!(
                !args.kernel.lockdep,
                "the package is for Debian's kernel: leave out --lockdep"
            );
            host::require(&[host::TO_BUILD, xtask_tools::deb::NEEDS])?;
        }
        Action::Intree(_) | Action::Compare { check: true, .. } => {
            host::require(&[host::TO_BUILD, host::TO_BOOT, intree::TO_PATCH])?;
        }
        _ => host::require(&[host::TO_BUILD, host::TO_BOOT])?,
    }
    let flavour = match &args.action {
        Action::Intree(options) if options.distribution => Flavour::Debian,
        Action::Intree(options) if options.compare => Flavour::Plain,
        Action::Intree(_) => Flavour::Lockdep,
        Action::Compare { check: true, .. } if args.kernel.lockdep => {
            bail!("the limits are for a kernel without debugging: leave out --lockdep")
        }
        _ => args.kernel.flavour(),
    };
    let kernel = Kernel::prepare(&args.kernel, flavour)?;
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
            conclude(scenarios::run_built_in(&kernel, &options)?)
        }
        Action::Intree(options) if options.distribution => {
            conclude(scenarios::run_distribution(&kernel)?)
        }
        Action::Intree(options) if options.compare => {
            let image = initramfs::pack(&intree::build(&kernel, Purpose::Testing)?, &[])?;
            compare::run_built_in(&image, &image.with_kernel(&kernel))
        }
        Action::Intree(_) => {
            println!(
                "{}",
                intree::build(&kernel, Purpose::Trying)?.image.display()
            );
            Ok(())
        }
        Action::Compare {
            check: true,
            module_only,
        } => {
            let plain = (!module_only).then(|| Kernel::prepare(&args.kernel, Flavour::Plain));
            conclude(instructions::run(&kernel, plain.transpose()?.as_ref())?)
        }
        Action::Compare { .. } => compare::run(&initramfs::pack(&kernel, &[])?),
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
