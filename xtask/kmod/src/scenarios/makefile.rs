//! `kmod/Makefile` as people run it: its messages, and installing into a staging directory.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::host;
use crate::kernel::Kernel;
use crate::module::{self, Variant};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let kernel = bench.kernel;
    bench.check_alone(
        "an unfit kernel tree gets one message that names the fix",
        || unfit(kernel),
    );
    bench.check_alone("make install installs the module", || install(kernel));
    Ok(())
}

fn unfit(kernel: &Kernel) -> Result<()> {
    let tree = host::work_dir(&kernel.release)?.join("unfit");
    host::empty_dir(&tree)?;
    refused(kernel, &tree, "KDIR=")?;

    let config = host::read(&kernel.tree.join(".config"))?;
    let title = config.lines().find(|line| line.starts_with("# Linux/"));
    let title = title.context("the configuration names no version")?;
    for (old, new, cause) in [
        ("CONFIG_X86_64=y", "CONFIG_ARM64=y", "not for x86-64"),
        ("CONFIG_X86_64=y", "CONFIG_X86_32=y", "not for x86-64"),
        (
            title,
            "# Linux/x86 6.12.9 Kernel Configuration",
            "is Linux 6.12.9",
        ),
        (
            title,
            "# Linux/x86 7.1.0-rc1 Kernel Configuration",
            "is Linux 7.1.0",
        ),
        (
            title,
            "# Linux/x86 7.10.0 Kernel Configuration",
            "make modules_prepare",
        ),
        ("CONFIG_MODULES=y", "", "CONFIG_MODULES=y"),
        ("CONFIG_RUST=y", "", "CONFIG_RUST=y"),
    ] {
        fs::write(tree.join(".config"), config.replace(old, new))?;
        refused(kernel, &tree, cause)?;
    }

    fs::write(
        tree.join(".config"),
        config.replace("VERSION_TEXT=\"rustc ", "VERSION_TEXT=\"rustc 0."),
    )?;
    refused(kernel, &tree, "make modules_prepare")?;

    fs::create_dir(tree.join("rust"))?;
    fs::write(tree.join("rust/libkernel.rmeta"), "")?;
    refused(kernel, &tree, "RUSTC=")
}

fn refused(kernel: &Kernel, tree: &Path, fix: &str) -> Result<()> {
    let output = kernel
        .make(&host::checkout().join("kmod"), &[], &[("KDIR", tree)], &[])
        .stdout_null()
        .stderr_capture()
        .unchecked()
        .run()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let ours: Vec<_> = errors
        .lines()
        .filter(|line| !line.starts_with("make"))
        .collect();
    let named = matches!(ours[..], [message] if message.contains(fix));
    ensure!(
        !output.status.success() && named,
        "expected one message with {fix:?}, got:\n{errors}"
    );
    Ok(())
}

fn install(kernel: &Kernel) -> Result<()> {
    let stage = host::work_dir(&kernel.release)?.join("stage");
    host::empty_dir(&stage)?;
    let built = module::build(kernel, Variant::Default)?;
    let paths = [
        ("KDIR", &*kernel.tree),
        ("MO", &built),
        ("INSTALL_MOD_PATH", &stage),
    ];
    // The chroot has neither Debian's key nor a compressor.
    let words = [
        "CONFIG_MODULE_SIG_ALL=",
        "CONFIG_MODULE_COMPRESS_ALL=",
        "install",
    ];
    host::quietly(kernel.make(&host::checkout().join("kmod"), &[], &paths, &words))?;
    let updates = stage
        .join("lib/modules")
        .join(&kernel.release)
        .join("updates");
    let names = fs::read_dir(updates)?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<Result<Vec<_>>>()?;
    ensure!(names == ["lrng.ko"], "it installed {names:?}");
    Ok(())
}
