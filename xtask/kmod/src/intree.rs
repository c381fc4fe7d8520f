//! `cargo xtask kmod intree`: a small kernel again, with the LRNG in the place of its generator.
//!
//! The cache stays as it is. Copies of its build tree and of the source directories that the patch
//! touches are mounted over the originals, so `make` sees the same paths and rebuilds only what the
//! patch has changed.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use duct::cmd;

use super::cache::{self, Cache};
use super::host::{self, Need};
use super::kernel::{IMAGE, Kernel};
use super::module;

/// What this takes beyond any other build.
pub const TO_PATCH: &[Need] = &[("patch", "patch")];

const PATCHED_DIRS: [&str; 2] = ["drivers/char", "kernel/irq"];

/// What to do with the kernel.
#[derive(clap::Args)]
pub struct Options {
    /// Boot it and check it, beside the same kernel with the stock generator
    #[arg(long)]
    pub test: bool,
    /// Time it beside the same kernel with the stock generator, both without debugging
    #[arg(long, conflicts_with = "test")]
    pub compare: bool,
    /// Build Debian's configuration by the manual's steps instead, and check that (40 CPU minutes, once)
    #[arg(long, conflicts_with_all = ["test", "compare"])]
    pub distribution: bool,
    /// Compare the first output of this many boots
    #[arg(long, requires = "test", default_value_t = 50, value_parser = clap::value_parser!(u32).range(2..))]
    pub boots: u32,
    /// Restore a snapshot this often
    #[arg(long, requires = "test", default_value_t = 50, value_parser = clap::value_parser!(u32).range(2..))]
    pub restores: u32,
}

/// What a kernel has besides the LRNG.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The debugfs files.
    Trying,
    /// Those, and the hooks and modules of the tests.
    Testing,
    /// The hooks and modules only, since the debugfs files cost instructions in each interrupt.
    Counting,
}

/// The patch that adds the LRNG to a kernel's source.
pub fn patch() -> PathBuf {
    host::checkout().join("kmod/builtin/linux.patch")
}

/// Builds on `stock`, one of the small kernels.
pub fn build(stock: &Kernel, purpose: Purpose) -> Result<Kernel> {
    let cache = Cache::at(host::work_dir(&stock.release)?)?;
    let (name, options) = match purpose {
        Purpose::Counting => ("intree-counting", "CONFIG_LRNG=y\n"),
        _ => ("intree", "CONFIG_LRNG=y\nCONFIG_LRNG_DEBUGFS=y\n"),
    };
    let config = host::read(&stock.tree.join(".config"))? + options;
    let dir = cache.stage(name, &(host::read(&patch())? + &config), |dir, log| {
        copy_and_patch(stock, dir, log)?;
        Ok(fs::write(dir.join("tree/.config"), &config)?)
    })?;

    let tree = dir.join("tree");
    let mut kernel = stock.clone();
    kernel.toolchain.overlay(&tree, &stock.tree);
    for patched in PATCHED_DIRS {
        (kernel.toolchain).overlay(&dir.join(patched), &stock.source.join(patched));
    }

    let _one_build = cache::lock(&cache.root().join("intree.lock"))?;
    let environment = module::cargo_environment(&dir.join("cargo"))?;
    let hooks = (purpose != Purpose::Trying).then_some(module::WITH_TEST_MODULES);
    for targets in [&["olddefconfig"][..], &["bzImage", "modules"]] {
        let words = [&["--silent"], hooks.as_slice(), targets].concat();
        kernel
            .make(&stock.source, &environment, &[("O", &stock.tree)], &words)
            .run()?;
    }
    kernel.image = tree.join(IMAGE);
    (kernel.tree, kernel.built_in) = (tree, true);
    Ok(kernel)
}

fn copy_and_patch(stock: &Kernel, dir: &Path, log: &File) -> Result<()> {
    let copy = |from: &Path, to: &Path| host::logged(cmd!("cp", "-aT", from, to), log);
    for patched in PATCHED_DIRS {
        fs::create_dir_all(dir.join(patched))?;
        copy(&stock.source.join(patched), &dir.join(patched))?;
    }
    let apply = cmd!("patch", "--batch", "--strip=1", "--input", patch());
    host::logged(apply.dir(dir), log)?;
    symlink(host::checkout().join("kmod"), dir.join("drivers/char/lrng"))?;
    copy(&stock.tree, &dir.join("tree"))
}
