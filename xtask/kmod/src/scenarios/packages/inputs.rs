//! What the guest gets from the host: the packages, programs that link with them, and its client.

use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use duct::cmd;
use tempfile::TempDir;
use xtask_tools::deb::Options;

use super::{DOMAIN, OLD_FILE, PLAIN_DOMAIN};
use crate::kernel::Kernel;
use crate::{deb, host};

/// One C example, linked through CMake with each library, and through pkg-config.
pub(super) const PROGRAMS: [&str; 3] = ["dice", "dice-static", "dice-pkg-config"];

/// Fills `dir`. The packages have revision 2, and `old.deb` is the command's at revision 1.
pub(super) fn make(kernel: &Kernel, dir: &Path) -> Result<()> {
    let job = cmd!(env::current_exe()?, "deb", "--revision=2", "--out", dir);
    let (out, revision) = (dir.into(), 2);
    let (listed, module) = thread::scope(|scope| {
        let module = scope.spawn(|| deb::build(kernel, &Options { out, revision }));
        (host::quietly(job), module.join())
    });
    module.expect("packaging does not panic")?;
    let packages: Vec<_> = listed?.lines().map(PathBuf::from).collect();

    let named = |start: &str| {
        let mut all = packages.iter();
        all.find(|file| {
            file.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(start))
        })
        .with_context(|| format!("no {start}*.deb among {packages:?}"))
    };
    earlier_revision(named("lrng_")?, &dir.join("old.deb"))?;
    kernel_package(&kernel.release, &dir.join("kernel.deb"))?;
    programs([named("liblrng0_")?, named("liblrng-dev_")?], dir)?;
    for (name, text) in [
        ("client.pl", include_str!("client.pl")),
        ("hooked.xml", DOMAIN),
        ("old.json", OLD_FILE),
        ("plain.xml", PLAIN_DOMAIN),
    ] {
        fs::write(dir.join(name), text)?;
    }
    Ok(())
}

fn pack(tree: &Path, package: &Path) -> Result<()> {
    cmd!("chmod", "-R", "a+rX,go-w", tree).run()?;
    let build = cmd!(
        "dpkg-deb",
        "--root-owner-group",
        "-Znone",
        "-b",
        tree,
        package
    );
    host::quietly(build).map(drop)
}

/// Lowers the revision of a package, which is much quicker than building another.
fn earlier_revision(new: &Path, old: &Path) -> Result<()> {
    let scratch = TempDir::new()?;
    let tree = scratch.path().join("tree");
    cmd!("dpkg-deb", "--raw-extract", new, &tree).run()?;
    cmd!(
        "sed",
        "-i",
        "/^Version:/s/-2$/-1/",
        tree.join("DEBIAN/control")
    )
    .run()?;
    pack(&tree, old)
}

/// The module's package depends on that of the kernel's own modules. Those are slow to unpack and
/// the guest needs none of them, so it gets a package of that name with an empty list.
fn kernel_package(release: &str, package: &Path) -> Result<()> {
    let tree = TempDir::new()?;
    let [control, modules] =
        ["DEBIAN", &format!("usr/lib/modules/{release}")].map(|dir| tree.path().join(dir));
    fs::create_dir_all(&control)?;
    fs::create_dir_all(&modules)?;
    let fields = format!(
        "Package: linux-modules-{release}\nVersion: 1\nArchitecture: amd64\n\
         Maintainer: none\nDescription: no modules\n"
    );
    fs::write(control.join("control"), fields)?;
    for list in ["order", "builtin", "builtin.modinfo"] {
        fs::write(modules.join(format!("modules.{list}")), "")?;
    }
    pack(tree.path(), package)
}

/// Builds [`PROGRAMS`] in `dir`, against the unpacked `libraries`.
fn programs(libraries: [&PathBuf; 2], dir: &Path) -> Result<()> {
    let scratch = TempDir::new()?;
    for package in libraries {
        cmd!("dpkg-deb", "--extract", package, scratch.path()).run()?;
    }
    let script = r#"
        cmake -S "$1/tests/cmake" -B build -DCMAKE_PREFIX_PATH="$PWD/usr" -DCMAKE_SKIP_RPATH=ON
        cmake --build build
        cp build/dice build/dice-static "$2"
        export PKG_CONFIG_SYSROOT_DIR=. PKG_CONFIG_LIBDIR=$(echo usr/lib/*/pkgconfig)
        cc "$1/examples/dice.c" $(pkg-config --cflags --libs lrng) -o "$2/dice-pkg-config"
    "#;
    let source = host::checkout().join("crates/lrng-capi");
    host::quietly(cmd!("sh", "-ec", script, "sh", source, dir).dir(scratch.path())).map(drop)
}
