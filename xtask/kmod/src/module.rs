//! Building and linting `kmod/` through its own Makefile, with the kernel's compilers.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use duct::cmd;

use super::cache;
use super::host;
use super::kernel::{Kernel, variable};

/// Has Kbuild make what is in `kmod/tests`.
pub const WITH_TEST_MODULES: &str = "CONFIG_LRNG_TEST_MODULES=m";

/// The builds of the module, each in a directory of its own.
#[derive(Clone, Copy)]
pub enum Variant {
    /// As users get it.
    Default,
    /// With the debugfs files, and with every module that the tests load beside it.
    Testing,
}

/// Builds `variant`, and returns the directory with `lrng.ko`.
pub fn build(kernel: &Kernel, variant: Variant) -> Result<PathBuf> {
    make(kernel, variant, "", &[])
}

/// Runs the kernel's rustfmt and clippy over every variant; a warning is an error.
pub fn lint(kernel: &Kernel) -> Result<()> {
    let kmod = host::checkout().join("kmod");
    let roots = ["src/lrng.rs", "crates.rs"].map(|root| kmod.join(root).into());
    let rustfmt = ["rustfmt", "--check"].map(OsString::from).into_iter();
    kernel.toolchain.command(rustfmt.chain(roots)).run()?;
    let strictly = ["CLIPPY=1", "W=e", "RUSTFLAGS_MODULE=-Dwarnings"];
    // The code of the built-in kernel compiles without such a kernel, though it cannot be linked.
    let built_in = [
        "CLIPPY=1",
        "W=e",
        "CONFIG_LRNG=y",
        "CFLAGS_KERNEL=-DCONFIG_LRNG -DCONFIG_LRNG_IRQ_HOOK",
        "RUSTFLAGS_KERNEL=-Dwarnings --cfg=CONFIG_LRNG",
        "KBUILD_BUILTIN=y",
        "GOAL=./",
    ];
    for variant in [Variant::Default, Variant::Testing] {
        make(kernel, variant, "-lint", &strictly)?;
        make(kernel, variant, "-lint-built-in", &built_in)?;
    }
    Ok(())
}

fn make(kernel: &Kernel, variant: Variant, suffix: &str, arguments: &[&str]) -> Result<PathBuf> {
    let (name, options): (_, &[_]) = match variant {
        Variant::Default => ("default", &[]),
        Variant::Testing => (
            "testing",
            &[
                "CONFIG_LRNG_DEBUGFS=y",
                "CONFIG_LRNG_LIVEPATCH=m",
                WITH_TEST_MODULES,
            ],
        ),
    };
    let output = host::work_dir(&format!("{}/{name}{suffix}", kernel.release))?;
    let _one_build = cache::lock(&host::work_dir("")?.join("build.lock"))?;
    // The variants differ in the module's own code alone, so they share the crates.
    let environment = cargo_environment(&host::work_dir(&format!("{}/cargo", kernel.release))?)?;
    let paths = [("KDIR", &*kernel.tree), ("MO", &output)];
    // Whoever names another series with `--series` wants to see how it builds.
    let words = [options, arguments, &["--silent", "ANY_SERIES=1"]].concat();
    kernel
        .make(&host::checkout().join("kmod"), &environment, &paths, &words)
        .run()?;
    Ok(output)
}

/// What Cargo needs in the chroot, to build in `target`.
pub fn cargo_environment(target: &Path) -> Result<[OsString; 2]> {
    Ok([
        variable("CARGO_HOME", &vendor()?),
        variable("CARGO_TARGET_DIR", target),
    ])
}

/// Gives the chroot a Cargo home with every crate in it: only the host knows the way to a registry.
fn vendor() -> Result<PathBuf> {
    let home = host::work_dir("cargo-home")?;
    let manifest = host::checkout().join("kmod/Cargo.toml");
    let config = host::quietly(cmd!(
        env!("CARGO"),
        "vendor",
        "--locked",
        "--versioned-dirs",
        "--respect-source-config",
        "--manifest-path",
        manifest,
        home.join("vendor"),
    ))?;
    fs::write(home.join("config.toml"), config)?;
    Ok(home)
}
