//! `cargo xtask kmod intree --distribution`: Debian's configuration with the LRNG built in.
//!
//! The steps are read from `docs/drop-in.md`, and run as a user would run them on a tree of their own.

use std::ffi::OsString;

use anyhow::{Context, Result};
use duct::cmd;

use super::cache::{self, Cache};
use super::kernel::{IMAGE, Kernel, variable};
use super::{host, intree, module};

const OPTIONS: &str = include_str!("configs/distribution.config");

/// The line with which the manual's block of steps begins.
const FIRST_STEP: &str = "cd linux\n";

/// Builds the kernel from the source and configuration of `debian`.
pub fn build(debian: &Kernel) -> Result<Kernel> {
    let manual = host::read(&host::checkout().join("docs/drop-in.md"))?;
    let mut blocks = manual.split("```").filter_map(|b| b.strip_prefix("sh\n"));
    let steps = (blocks.find(|block| block.starts_with(FIRST_STEP)))
        .context("docs/drop-in.md has no steps for a kernel of one's own")?;

    let cache = Cache::at(host::work_dir(&debian.release)?)?;
    let dir = cache.root().join("distribution");
    let mut kernel = debian.clone();
    (kernel.source, kernel.tree) = (dir.join("linux"), dir.join("out"));
    (kernel.image, kernel.modules) = (kernel.tree.join(IMAGE), None);
    kernel.built_in = true;

    let (preparing, building) = (steps.trim_end().rsplit_once('\n')).context("too few steps")?;
    let recipe = [preparing, OPTIONS, &host::read(&intree::patch())?].concat();
    cache.stage("distribution", &recipe, |_, log| {
        host::logged(cmd!("cp", "-aT", &debian.source, &kernel.source), log)?;
        host::empty_dir(&kernel.tree)?;
        host::copy(&debian.tree.join(".config"), &kernel.tree.join(".config"))?;
        // The thousands of modules would take hours, and nothing here would load them.
        kernel.make_in_source(&["mod2noconfig"], log)?;
        kernel.configure(OPTIONS, log)?;
        let shell = cmd!("sh", "-ec", preparing).dir(&dir);
        let shell = shell.env("LRNG", host::checkout()).env("OUT", &kernel.tree);
        host::logged(shell, log)
    })?;

    // The last step is `make`. It needs the chroot's compilers, and it runs every time, to rebuild
    // what has changed in `kmod/`.
    let _one_build = cache::lock(&cache.root().join("distribution.lock"))?;
    let mut words = module::cargo_environment(&dir.join("cargo"))?.to_vec();
    words.extend([
        variable("OUT", &kernel.tree),
        format!("MAKEFLAGS=-s -j{}", kernel.jobs).into(),
    ]);
    let script = format!("cd \"$OUT/..\"\n{FIRST_STEP}{building}");
    words.extend(["sh", "-ec", &script].map(OsString::from));
    kernel.toolchain.command(words).run()?;
    Ok(kernel)
}
