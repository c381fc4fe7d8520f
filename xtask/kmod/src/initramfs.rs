//! The guest's root file system: busybox, the modules, the `lrng` command and the checks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use duct::cmd;
use serde_json::Value;
use tempfile::TempDir;
use xtask_tools::{cargo, cargo_in_example};

use super::host::{self, Need};
use super::kernel::Kernel;
use super::module::{self, Variant};

const INIT: &str = include_str!("init.sh");

/// The packages whose programs and libraries go to `/bin`.
const PACKAGES: [&str; 4] = ["lrng-cli", "lrng-guest", "lrng-openssl", "lrng-preload"];

/// What the lockdep kernel has built in and Debian's has as modules, in the order of loading.
const DRIVERS: [&str; 8] = [
    "drivers/block/virtio_blk",
    "drivers/char/hw_random/virtio-rng",
    "fs/fat/fat",
    "fs/fat/vfat",
    "fs/nls/nls_ascii",
    "fs/nls/nls_cp437",
    "lib/crypto/libsha3",
    "crypto/jitterentropy_rng",
];

/// What QEMU boots.
#[derive(Clone)]
pub struct Image {
    /// The kernel.
    pub kernel: PathBuf,
    /// Its root file system.
    pub initramfs: PathBuf,
    /// Holds that, and `root` with the same unpacked. Each run has its own.
    dir: Arc<TempDir>,
}

impl Image {
    /// The same files under another kernel.
    pub fn with_kernel(&self, kernel: &Kernel) -> Self {
        Self {
            kernel: kernel.image.clone(),
            ..self.clone()
        }
    }

    /// The guest's `lrng` command, to run on the host.
    pub fn lrng(&self) -> PathBuf {
        self.dir.path().join("root/bin/lrng")
    }
}

/// Builds everything that the guest holds, and packs it with these `programs` of the host's.
pub fn pack(kernel: &Kernel, programs: &[Need]) -> Result<Image> {
    host::require(&[programs])?;
    let dir = TempDir::with_prefix_in("image-", host::work_dir(&kernel.release)?)?;
    let root = dir.path().join("root");
    for name in [
        "bin", "dev", "drivers", "mnt", "modules", "proc", "sys", "tmp",
    ] {
        fs::create_dir_all(root.join(name))?;
    }
    fs::write(root.join("init"), INIT)?;
    add_modules(kernel, &root)?;
    let names = programs.iter().map(|(name, _)| *name).chain(["busybox"]);
    for program in names.filter_map(host::find).chain(build_programs()?) {
        add_program(&program, &root)?;
    }
    // The checks also run as an ordinary user, whatever the umask was here.
    cmd!("chmod", "-R", "a+rX", &root).run()?;
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;

    let initramfs = dir.path().join("initramfs.cpio");
    cmd!("find", ".")
        .pipe(cmd!("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"))
        .stdout_path(&initramfs)
        .dir(&root)
        .run()?;
    Ok(Image {
        kernel: kernel.image.clone(),
        initramfs,
        dir: dir.into(),
    })
}

fn add_modules(kernel: &Kernel, root: &Path) -> Result<()> {
    let add = |built: PathBuf, name: &str| {
        let stripped = root.join("modules").join(name);
        cmd!("strip", "--strip-debug", "-o", stripped, built)
            .run()
            .map(drop)
    };
    let testing = if kernel.built_in {
        kernel.tree.clone()
    } else {
        add(
            module::build(kernel, Variant::Default)?.join("lrng.ko"),
            "lrng.ko",
        )?;
        module::build(kernel, Variant::Testing)?
    };
    for object in host::read(&testing.join("modules.order"))?.lines() {
        let built = testing.join(object).with_extension("ko");
        match built
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default()
        {
            "lrng.ko" => add(built, "lrng-debugfs.ko")?,
            name => add(built.clone(), name)?,
        }
    }
    if let Some(shipped) = &kernel.modules {
        for (index, driver) in DRIVERS.iter().enumerate() {
            let unpacked = root.join(format!("drivers/{index:02}.ko"));
            let packed = shipped.join(format!("{driver}.ko.xz"));
            cmd!("xz", "-dc", packed).stdout_path(unpacked).run()?;
        }
    }
    Ok(())
}

/// Builds the workspace's programs as Cargo would for any other use, so that it is done only once.
fn build_programs() -> Result<Vec<PathBuf>> {
    let build = "build --quiet --message-format=json-render-diagnostics";
    let messages = cargo(&format!("{build} -p {}", PACKAGES.join(" -p "))).read()?;
    let drop_ins = cargo_in_example("getrandom", &format!("{build} --bin=drop-ins"))?.read()?;
    let messages = (messages.lines().chain(drop_ins.lines()))
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    Ok(messages
        .filter(|message| {
            matches!(
                message["target"]["kind"][0].as_str(),
                Some("bin" | "cdylib")
            )
        })
        .filter_map(|message| message["filenames"][0].as_str().map(PathBuf::from))
        .collect())
}

/// Puts `program` in `/bin`, and its shared libraries where they are on the host.
fn add_program(program: &Path, root: &Path) -> Result<()> {
    let name = program.file_name().context("a program has a name")?;
    cmd!("strip", "-o", root.join("bin").join(name), program).run()?;
    // It fails on a static program, which needs nothing.
    let libraries = cmd!("ldd", program).stderr_null().unchecked().read()?;
    for line in libraries.lines() {
        let line = line
            .split_once("=>")
            .map_or(line, |(_, found)| found)
            .trim();
        if let Some((library, _address)) = line.strip_prefix('/').and_then(|l| l.rsplit_once(' ')) {
            let copy = root.join(library);
            fs::create_dir_all(copy.parent().context("a library is in a directory")?)?;
            host::copy(&Path::new("/").join(library), &copy)?;
        }
    }
    Ok(())
}
