//! What the jobs share: the checkout, Cargo, and the host's programs.

pub mod deb;

use std::env;
use std::os::unix;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::Expression;
use serde_json::Value;

/// A program (or, with a leading slash, a file) and the Debian package that has it.
pub type Need = (&'static str, &'static str);

/// Fails with one message that names every missing package.
pub fn require(needs: &[&[Need]]) -> Result<()> {
    let missing: Vec<_> = needs
        .concat()
        .into_iter()
        .filter(|(file, _)| find(file).is_none())
        .map(|(_, package)| package)
        .collect();
    ensure!(
        missing.is_empty(),
        "host packages are missing; install them with\n  \
         sudo apt-get install --no-install-recommends {}",
        missing.join(" ")
    );
    Ok(())
}

/// Where a program is, among those for root too.
pub fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let dirs = env::split_paths(&path).chain(["/usr/sbin".into()]);
    dirs.map(|dir| dir.join(program)).find(|file| file.exists())
}

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this crate is in xtask/tools")
}

/// Cargo with the words of `line` as arguments, in the checkout.
pub fn cargo(line: &str) -> Expression {
    cargo_in(checkout(), line)
}

/// The same in `dir`. A stable toolchain is made to accept `-Zbuild-std`.
pub fn cargo_in(dir: &Path, line: &str) -> Expression {
    let cargo = duct::cmd(env!("CARGO"), line.split_whitespace()).dir(dir);
    match line.contains("-Zbuild-std") {
        true => cargo.env("RUSTC_BOOTSTRAP", "1"),
        false => cargo,
    }
}

/// Cargo in the directory of the example `name`.
pub fn cargo_in_example(name: &str, line: &str) -> Result<Expression> {
    let dir = checkout().join("examples").join(name);
    Ok(cargo_in(&dir, line)
        .env("CARGO_TARGET_DIR", target_dir()?.join("examples"))
        // It would replace the example's own flags.
        .env_remove("RUSTFLAGS"))
}

/// Makes `link` a symbolic link to `target`, in place of whatever file it was.
pub fn symlink(target: impl AsRef<Path>, link: &Path) -> Result<()> {
    let replace = || {
        let dir = link.parent().context("it is in no directory")?;
        let new = tempfile::Builder::new().make_in(dir, |new| unix::fs::symlink(&target, new))?;
        anyhow::Ok(new.persist(link)?)
    };
    replace().with_context(|| format!("cannot link {}", link.display()))
}

/// What Cargo says of the workspace's own packages.
pub fn metadata() -> Result<Value> {
    let json = cargo("metadata --no-deps --format-version=1").read()?;
    Ok(serde_json::from_str(&json)?)
}

/// Where Cargo puts what it builds.
pub fn target_dir() -> Result<PathBuf> {
    let dir = metadata()?["target_directory"].as_str().map(PathBuf::from);
    dir.context("Cargo names no target directory")
}
