//! Packages the module for the Debian kernel that it was built for, by `dist/debian-module`.
//!
//! DKMS cannot build it on the target, since Debian's kernel headers lack Rust's metadata.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use duct::cmd;
use xtask_tools::deb::{Options, Tree};

use super::host;
use super::kernel::Kernel;
use super::module::{self, Variant};

/// Builds the module and its package, and returns where that is.
pub fn build(kernel: &Kernel, options: &Options) -> Result<PathBuf> {
    let release = &kernel.release;
    let tree = Tree::new("debian-module", release, options)?;
    let built = module::build(kernel, Variant::Default)?.join("lrng.ko");
    let dir = (tree.stage()).join(format!("usr/lib/modules/{release}/updates"));
    fs::create_dir_all(&dir)?;
    cmd!("strip", "--strip-debug", "-o", dir.join("lrng.ko"), built).run()?;

    let (package, kmod) = (
        format!("lrng-modules-{release}"),
        host::checkout().join("kmod"),
    );
    tree.add_notices(&package, &kmod, &["lrng-kmod-crates"])?;
    let mut packages = tree.build()?;
    ensure!(packages.len() == 1, "debhelper made {packages:?}");
    Ok(packages.remove(0))
}
