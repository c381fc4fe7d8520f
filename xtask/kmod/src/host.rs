//! The machine that runs the xtask: the packages it needs, and running its programs.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::Expression;
use xtask_tools::target_dir;
pub use xtask_tools::{Need, checkout, find, require};

/// The keys that sign Debian's archive.
pub const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// What preparing a kernel and building the module take.
pub const TO_BUILD: &[Need] = &[
    ("apt-get", "apt"),
    ("mmdebstrap", "mmdebstrap"),
    ("xz", "xz-utils"),
    (KEYRING, "debian-archive-keyring"),
];

/// What booting a guest takes besides.
pub const TO_BOOT: &[Need] = &[
    ("qemu-system-x86_64", "qemu-system-x86"),
    ("cpio", "cpio"),
    ("busybox", "busybox-static"),
    ("strip", "binutils"),
];

/// The directory `name` among Cargo's build products, created if need be.
pub fn work_dir(name: &str) -> Result<PathBuf> {
    let dir = target_dir()?.join("kmod").join(name);
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(dir)
}

/// Replaces `dir` by an empty directory.
pub fn empty_dir(dir: &Path) -> Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir).with_context(|| format!("cannot remove {}", dir.display()))?;
    }
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))
}

/// Copies a file, naming it if that fails.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    Ok(())
}

/// Reads a text file, naming it if that fails.
pub fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Runs `command` with its output appended to `log`.
pub fn logged(command: Expression, log: &File) -> Result<()> {
    command
        .stderr_to_stdout()
        .stdout_file(log.try_clone()?)
        .run()?;
    Ok(())
}

/// The output of `command`. What it says of errors appears only if it fails, and then in the result.
pub fn quietly(command: Expression) -> Result<String> {
    let output = command
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}: {}",
        output.status,
        errors.trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}
