//! Makes Debian packages of files that are already built.
//!
//! A recipe in `dist/` is the `debian` directory of a source tree. debhelper follows it, and so
//! writes the dependencies, the lists of configuration files and most of the maintainer scripts.
//! Nothing here needs root. `cargo-deb` would not do: it makes packages from one crate's manifest,
//! and ours join several crates or hold a kernel module.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use duct::cmd;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Need, cargo_in, checkout, require, symlink};

/// What making a package takes.
pub const NEEDS: &[Need] = &[("dh", "debhelper"), ("dpkg-buildpackage", "dpkg-dev")];

/// How the names of a crate's licence files begin, in capitals.
const NOTICES: [&str; 4] = ["COPY", "LICEN", "NOTICE", "UNLICENSE"];

/// What every job that makes packages is told.
#[derive(clap::Args)]
pub struct Options {
    /// The directory that gets the packages
    #[arg(long, value_name = "DIR", default_value = "target/debian")]
    pub out: PathBuf,
    /// Raise this for a new build of the same release, so that it counts as an upgrade
    #[arg(long, value_name = "NUMBER", default_value_t = 1)]
    pub revision: u32,
}

/// A source tree, in which [`Tree::stage`] waits for the files.
pub struct Tree {
    /// Holds the tree, and beside it the packages as they are made.
    scratch: TempDir,
    out: PathBuf,
}

impl Tree {
    /// Lays out `dist/{recipe}`, with the kernel's `release` for `@RELEASE@`. What can be refused
    /// is refused here, before a long build.
    pub fn new(recipe: &str, release: &str, options: &Options) -> Result<Self> {
        require(&[NEEDS])?;
        // debhelper gives this path to a shell without quotes.
        let temporary = env::temp_dir();
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+".contains(c);
        ensure!(
            temporary.to_string_lossy().chars().all(is_plain),
            "debhelper cannot work in {temporary:?}: set TMPDIR to a path without special characters"
        );
        let out = options.out.clone();
        (fs::create_dir_all(&out).and_then(|()| tempfile::tempfile_in(&out)))
            .with_context(|| format!("cannot write in {}", out.display()))?;
        let tree = Self {
            scratch: tempfile::tempdir()?,
            out,
        };
        let (debian, maintainer) = (tree.dir().join("debian"), maintainer());
        fs::create_dir_all(&debian)?;
        symlink(checkout(), &tree.dir().join("checkout"))?;
        for entry in fs::read_dir(checkout().join("dist").join(recipe))? {
            let entry = entry?;
            let copy = debian.join(entry.file_name());
            let text = (fs::read_to_string(entry.path())?.replace("@RELEASE@", release))
                .replace("@MAINTAINER@", &maintainer);
            fs::write(&copy, text)?;
            fs::set_permissions(&copy, fs::metadata(entry.path())?.permissions())?;
        }

        let control = fs::read_to_string(debian.join("control"))?;
        let source = (control.lines().find_map(|l| l.strip_prefix("Source: ")))
            .context("the recipe names no source package")?;
        // In Debian's order of versions, a tilde puts a pre-release before its release.
        let version = env!("CARGO_PKG_VERSION").replace('-', "~");
        let (revision, date) = (options.revision, cmd!("date", "-R").read()?);
        let changelog = format!(
            "{source} ({version}-{revision}) unstable; urgency=medium\n\n  \
             * Package lrng {version}.\n\n -- {maintainer}  {date}\n"
        );
        fs::write(debian.join("changelog"), changelog)?;
        Ok(tree)
    }

    fn dir(&self) -> PathBuf {
        self.scratch.path().join("source")
    }

    /// The directory that stands for the root of the installed system.
    pub fn stage(&self) -> PathBuf {
        self.dir().join("stage")
    }

    /// Gives `package` the licences of all that is linked into `crates`, of the workspace in `dir`.
    pub fn add_notices(&self, package: &str, dir: &Path, crates: &[&str]) -> Result<()> {
        let doc = self.stage().join("usr/share/doc").join(package);
        fs::create_dir_all(&doc)?;
        let notices = notices(dir, crates)?;
        Ok(fs::write(doc.join("third-party-licenses"), notices)?)
    }

    /// Makes the packages, and returns where they are.
    pub fn build(self) -> Result<Vec<PathBuf>> {
        // Everything is compiled already, so the package build-essential need not be installed.
        let options = ["--rules-target=binary", "--ignore-builtin-builddeps"];
        let build = cmd("dpkg-buildpackage", options).dir(self.dir());
        let output = (build.stderr_to_stdout().stdout_capture().unchecked()).run()?;
        ensure!(
            output.status.success(),
            "{}debhelper cannot make the packages",
            String::from_utf8_lossy(&output.stdout)
        );
        let mut packages = Vec::new();
        for entry in fs::read_dir(&self.scratch)? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|kind| kind == "deb") {
                // A package that is cut short must not take the place of an earlier one.
                let package = self.out.join(entry.file_name());
                let write = || -> Result<()> {
                    let new = tempfile::NamedTempFile::new_in(&self.out)?;
                    fs::copy(entry.path(), &new)?;
                    Ok(new.persist(&package)?.sync_all()?)
                };
                write().with_context(|| format!("cannot write {}", package.display()))?;
                packages.push(package);
            }
        }
        packages.sort();
        Ok(packages)
    }
}

/// Whoever builds the packages, if Debian's two variables name them. The project has no address.
fn maintainer() -> String {
    let name = env::var("DEBFULLNAME").unwrap_or_else(|_| "The lrng developers".into());
    match env::var("DEBEMAIL").unwrap_or_default() {
        whole if whole.contains('<') => whole,
        address => format!("{name} <{address}>"),
    }
}

/// Lists the outside crates that `crates` link, and then each of their licence texts once.
fn notices(dir: &Path, crates: &[&str]) -> Result<String> {
    let tree = "tree --locked --edges=normal,no-proc-macro --prefix=none --package";
    let tree = cargo_in(dir, &format!("{tree} {}", crates.join(" --package "))).read()?;
    let linked: HashSet<_> = (tree.lines().map(|line| line.trim_end_matches(" (*)"))).collect();
    let host = cmd!("rustc", "--print=host-tuple").read()?;
    let metadata = format!("metadata --locked --format-version=1 --filter-platform={host}");
    let metadata: Value = serde_json::from_str(&cargo_in(dir, &metadata).read()?)?;

    let mut list = String::new();
    let mut texts = BTreeMap::<_, Vec<_>>::new();
    for package in metadata["packages"].as_array().context("no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        // Our own crates are listed with their paths, and so do not match.
        let name = format!("{} v{}", field("name"), field("version"));
        if !linked.contains(&*name) {
            continue;
        }
        writeln!(list, "{name}: {} {}", field("license"), field("repository"))?;
        for entry in fs::read_dir(Path::new(field("manifest_path")).with_file_name(""))? {
            let entry = entry?;
            let file = entry.file_name().to_string_lossy().to_uppercase();
            if NOTICES.iter().any(|start| file.starts_with(start)) && entry.path().is_file() {
                let text = String::from_utf8_lossy(&fs::read(entry.path())?).into_owned();
                texts.entry(text).or_default().push(name.clone());
            }
        }
    }
    for (text, names) in texts {
        write!(list, "\n==== {}\n\n{text}", names.join(", "))?;
    }
    Ok(list)
}
