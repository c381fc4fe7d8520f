//! Debian's prebuilt kernel and its source, fetched with an apt that has a state of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duct::{Expression, cmd};

use super::cache::Cache;
use super::host::{self, KEYRING};

/// The suite whose compiler built the kernels in its backports.
pub const SUITE: &str = "trixie";

const IMAGE_PACKAGE: &str = "linux-binary-unsigned-";

/// The unpacked packages of one kernel.
pub struct Packages {
    dir: PathBuf,
    /// What `uname -r` says in that kernel.
    pub release: String,
}

impl Packages {
    /// Fetches the newest kernel of `series` (such as 7.3), unless the cache has one of that series.
    pub fn fetch(cache: &Cache, series: &str) -> Result<Self> {
        let dir = cache.stage(&format!("linux-{series}"), SUITE, |dir, log| {
            download(dir, series, log)
        })?;
        let release = host::read(&dir.join("release"))?;
        Ok(Self { dir, release })
    }

    /// The source tree.
    pub fn source(&self) -> PathBuf {
        self.dir.join("source")
    }

    /// The directory with the shipped `.config` and `Module.symvers`.
    pub fn headers(&self) -> PathBuf {
        let name = format!("usr/src/linux-headers-{}", self.release);
        self.dir.join(name)
    }

    /// The directory with the image and, under `kernel`, the modules.
    pub fn binaries(&self) -> PathBuf {
        self.dir.join("usr/lib/modules").join(&self.release)
    }
}

/// The Debian mirror that this machine uses, or else Debian's own.
fn mirror() -> Result<String> {
    let mirrors = cmd!(
        "apt-get",
        "indextargets",
        "--format",
        "$(REPO_URI)",
        "Label: Debian"
    )
    .read()?;
    let first = mirrors.lines().next();
    Ok(first.unwrap_or("https://deb.debian.org/debian").into())
}

/// A command that writes a Debian system with these `packages` to its output, as a tar file.
/// The `options` are those of `mmdebstrap`.
pub fn bootstrap(options: &[&str], packages: &str) -> Result<Expression> {
    let fixed = [
        "--format=tar",
        "--dpkgopt=force-unsafe-io",
        "--aptopt=Acquire::Retries \"3\"",
        &format!("--keyring={KEYRING}"),
        &format!("--include={packages}"),
        SUITE,
        "-",
        &format!("deb {} {SUITE} main", mirror()?),
    ];
    Ok(cmd("mmdebstrap", [options, &fixed].concat()))
}

fn download(dir: &Path, series: &str, log: &File) -> Result<()> {
    let apt = Apt::new(dir.join("apt"), log)?;
    let (release, version) = apt.newest_kernel(series)?;
    let source = format!("linux-source-{series}");
    let packages = [
        source.clone(),
        format!("{IMAGE_PACKAGE}{release}"),
        format!("linux-headers-{release}"),
        format!("linux-modules-{release}"),
    ];
    let packages = packages.map(|name| format!("{name}={version}")).join(" ");
    host::logged(apt.command("apt-get", &format!("download {packages}")), log)?;
    for entry in fs::read_dir(&apt.dir)? {
        let file = entry?.path();
        if file.extension().is_some_and(|kind| kind == "deb") {
            host::logged(cmd!("dpkg-deb", "-x", file, dir), log)?;
        }
    }

    let tarball = dir.join(format!("usr/src/{source}.tar.xz"));
    fs::create_dir(dir.join("source"))?;
    // Register definitions that are a quarter of the tree, and that nothing here compiles.
    let exclude = "--exclude=*/drivers/gpu/drm/amd/include";
    let unpack = cmd!(
        "tar",
        exclude,
        "--strip-components=1",
        "--no-same-owner",
        "-xf",
        &tarball
    );
    host::logged(unpack.dir(dir.join("source")), log)?;
    fs::remove_file(tarball)?;
    fs::remove_dir_all(&apt.dir)?;
    Ok(fs::write(dir.join("release"), release)?)
}

/// An apt that sees only the backports, and leaves the host's lists and packages alone.
struct Apt {
    dir: PathBuf,
}

impl Apt {
    fn new(dir: PathBuf, log: &File) -> Result<Self> {
        fs::create_dir_all(dir.join("lists/partial"))?;
        let line = format!(
            "deb [signed-by={KEYRING}] {} {SUITE}-backports main\n",
            mirror()?
        );
        fs::write(dir.join("sources.list"), line)?;
        let apt = Self { dir };
        host::logged(apt.command("apt-get", "update --error-on=any"), log)?;
        Ok(apt)
    }

    /// `program` with the words of `line` as arguments.
    fn command(&self, program: &str, line: &str) -> Expression {
        let dir = self.dir.display();
        let options = [
            &format!("-oDir::Etc::SourceList={dir}/sources.list"),
            &format!("-oDir::State::Lists={dir}/lists"),
            &format!("-oDir::Cache={dir}"),
            "-oDir::Etc::SourceParts=-",
            "-oDir::State::Status=/dev/null",
            "-oAPT::Architecture=amd64",
            "-oAPT::Sandbox::User=root",
            "-oAcquire::Retries=3",
        ];
        cmd(program, options.into_iter().chain(line.split(' ')))
            .dir(&self.dir)
            .env("LC_ALL", "C")
    }

    /// The release and package version of the newest image that has its source beside it.
    fn newest_kernel(&self, series: &str) -> Result<(String, String)> {
        let names = self
            .command("apt-cache", &format!("pkgnames {IMAGE_PACKAGE}"))
            .read()?;
        let releases = plain_releases(&names);
        let sources = self.versions(&format!("linux-source-{series}"))?;
        for release in releases
            .iter()
            .filter(|r| r.starts_with(&format!("{series}.")))
        {
            let images = self.versions(&format!("{IMAGE_PACKAGE}{release}"))?;
            if let Some(version) = images.into_iter().find(|v| sources.contains(v)) {
                return Ok((release.to_string(), version));
            }
        }
        None.with_context(|| {
            format!(
                "{SUITE}-backports has no {series} kernel with its source; \
                 choose among these with --series: {}",
                releases.join(", ")
            )
        })
    }

    fn versions(&self, package: &str) -> Result<Vec<String>> {
        let table = host::quietly(self.command("apt-cache", &format!("madison {package}")))?;
        let versions = table.lines().filter_map(|row| row.split('|').nth(1));
        Ok(versions.map(|version| version.trim().into()).collect())
    }
}

/// The releases of the plain amd64 flavour among the image packages `names`, newest first.
fn plain_releases(names: &str) -> Vec<&str> {
    let mut releases: Vec<_> = names
        .lines()
        .filter_map(|name| name.strip_prefix(IMAGE_PACKAGE))
        .filter(|release| {
            release
                .split_once('-')
                .is_some_and(|(_, flavour)| flavour == "amd64")
        })
        .collect();
    releases.sort_by_key(|release| {
        let numbers = release
            .split(['.', '+'])
            .map_while(|part| part.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u32>>())
    });
    releases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_sort_by_number_and_leave_out_other_flavours() {
        let names = [
            "7.3.8+deb13-amd64",
            "7.3.11+deb13-rt-amd64",
            "7.3.10+deb13-amd64",
        ]
        .map(|release| format!("{IMAGE_PACKAGE}{release}\n"))
        .concat();
        assert_eq!(
            plain_releases(&names),
            ["7.3.10+deb13-amd64", "7.3.8+deb13-amd64"]
        );
    }
}
