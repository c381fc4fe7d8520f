//! The compilers that built Debian's kernel, in a chroot.
//!
//! A Rust module loads only if the very rustc that built the kernel built it too. Commands in the
//! chroot see the cache, the checkout and its build products at their usual paths, through mounts in a private
//! namespace that vanishes with the command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use duct::{Expression, cmd};

use super::cache::Cache;
use super::debian::{self, SUITE};
use super::host;

const PACKAGES: &str = "bc,bindgen,bison,cargo,flex,gcc,libc6-dev,libdw-dev,libelf-dev,libssl-dev,\
    make,pahole,python3-minimal,rust-clippy,rust-src,rustc,rustfmt";

/// Takes the root, pairs of a directory and where to mount it, `--`, and a command.
const ENTER: &str = r#"
root=$1
shift
while [ "$1" != -- ]; do
    mkdir -p "$root$2"
    mount --rbind "$1" "$root$2"
    shift 2
done
shift
PATH=$PATH:/usr/sbin exec chroot "$root" env -i PATH=/usr/bin:/usr/sbin "$@"
"#;

/// The chroot.
#[derive(Clone)]
pub struct Toolchain {
    root: PathBuf,
    /// Directories of the host, and where the chroot sees them.
    mounts: Vec<[PathBuf; 2]>,
}

impl Toolchain {
    /// Installs the chroot, unless the cache has it.
    pub fn install(cache: &Cache) -> Result<Self> {
        let root = cache.stage(SUITE, PACKAGES, |dir, log| {
            // By way of tar, so that the files belong to the user even when that is not root.
            let unpack = cmd!("tar", "-x", "--no-same-owner", "--exclude=./dev/*").dir(dir);
            let options = ["--variant=apt", "--dpkgopt=path-exclude=/usr/share/doc/*"];
            let bootstrap = debian::bootstrap(&options, PACKAGES)?;
            host::logged(bootstrap.pipe(unpack), log)
        })?;
        let shared = [
            Path::new("/dev"),
            Path::new("/proc"),
            cache.root(),
            host::checkout(),
            &host::work_dir("")?,
        ];
        let mounts = shared.map(|dir| [dir.into(), dir.into()]).into();
        Ok(Self { root, mounts })
    }

    /// Has commands see `dir` in the place of `hidden`.
    pub fn overlay(&mut self, dir: &Path, hidden: &Path) {
        self.mounts.push([dir.into(), hidden.into()]);
    }

    /// Runs `words` in the chroot, as `env` would.
    pub fn command(&self, words: impl IntoIterator<Item = OsString>) -> Expression {
        let as_root = (!rustix::process::geteuid().is_root()).then_some("--map-root-user");
        let unshare = as_root
            .into_iter()
            .chain(["--mount", "sh", "-ec", ENTER, "sh"]);
        let mut all: Vec<OsString> = unshare.map(Into::into).collect();
        all.push((&self.root).into());
        all.extend(self.mounts.as_flattened().iter().map(Into::into));
        all.push("--".into());
        all.extend(words);
        cmd("unshare", all)
    }
}
