//! `cargo xtask kmod intree`: the lockdep kernel again, with the LRNG in the place of its generator.
//!
//! The cache stays as it is. Copies of its build tree and of the one source directory that the patch
//! touches are mounted over the originals, so `make` sees the same paths and rebuilds only what the
//! patch has changed.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;
use duct::cmd;

use super::cache::{self, Cache};
use super::host::{self, Need};
use super::kernel::Kernel;
use super::module;

/// What this takes beyond any other build.
pub const TO_PATCH: &[Need] = &[("patch", "patch")];

const PATCHED_DIR: &str = "drivers/char";
const OPTIONS: &str = "CONFIG_LRNG=y\nCONFIG_LRNG_DEBUGFS=y\n";

/// What to do with the kernel.
#[derive(clap::Args)]
pub struct Options {
    /// Boot it and check it, beside the same kernel with the stock generator
    #[arg(long)]
    pub test: bool,
    /// Compare its speeds with those of the same kernel with the stock generator
    #[arg(long, conflicts_with = "test")]
    pub compare: bool,
    /// Compare the first output of this many boots
    #[arg(long, requires = "test", default_value_t = 50, value_parser = clap::value_parser!(u32).range(2..))]
    pub boots: u32,
}

/// Builds on `stock`, the lockdep kernel. Only a kernel `for_tests` has their hooks in it.
pub fn build(stock: &Kernel, for_tests: bool) -> Result<Kernel> {
    let cache = Cache::at(host::work_dir(&stock.release)?)?;
    let patch = host::checkout().join("kmod/builtin/linux.patch");
    let recipe = host::read(&stock.tree.join(".config"))? + OPTIONS + &host::read(&patch)?;
    let dir = cache.stage("intree", &recipe, |dir, log| {
        copy_and_patch(stock, &patch, dir, log)
    })?;

    let tree = dir.join("tree");
    let mut kernel = stock.clone();
    kernel.toolchain.overlay(&tree, &stock.tree);
    kernel
        .toolchain
        .overlay(&dir.join(PATCHED_DIR), &stock.source.join(PATCHED_DIR));

    let _one_build = cache::lock(&cache.root().join("intree.lock"))?;
    let environment = module::cargo_environment(&dir.join("cargo"))?;
    let hooks = for_tests.then_some(module::WITH_TEST_MODULES);
    for targets in [&["olddefconfig"][..], &["bzImage", "modules"]] {
        let words = [&["--silent"], hooks.as_slice(), targets].concat();
        kernel
            .make(&stock.source, &environment, &[("O", &stock.tree)], &words)
            .run()?;
    }
    kernel.image = tree.join("arch/x86/boot/bzImage");
    (kernel.tree, kernel.built_in) = (tree, true);
    Ok(kernel)
}

fn copy_and_patch(stock: &Kernel, patch: &Path, dir: &Path, log: &File) -> Result<()> {
    let copy = |from: &Path, to: &Path| host::logged(cmd!("cp", "-aT", from, to), log);
    let patched = dir.join(PATCHED_DIR);
    fs::create_dir_all(&patched)?;
    copy(&stock.source.join(PATCHED_DIR), &patched)?;
    let apply = cmd!("patch", "--batch", "--strip=1", "--input", patch);
    host::logged(apply.dir(dir), log)?;
    symlink(host::checkout().join("kmod"), patched.join("lrng"))?;

    copy(&stock.tree, &dir.join("tree"))?;
    let config = dir.join("tree/.config");
    Ok(fs::write(&config, host::read(&config)? + OPTIONS)?)
}
