//! A kernel to build the module for and to boot: Debian's own, or a small one from the same source.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, ensure};
use duct::Expression;

use super::cache::Cache;
use super::debian::Packages;
use super::host;
use super::toolchain::Toolchain;

const SMALL_CONFIG: &str = include_str!("configs/small.config");
const LOCKDEP_CONFIG: &str = include_str!("configs/lockdep.config");
const PLAIN_CONFIG: &str = include_str!("configs/plain.config");

/// The C compiler, by the name that Debian's configuration records.
const CC: &str = "CC=x86_64-linux-gnu-gcc-14";

/// Where a build tree has the image that QEMU boots.
pub const IMAGE: &str = "arch/x86/boot/bzImage";

/// Which kernel to use.
#[derive(clap::Args)]
pub struct Choice {
    /// The series of Debian's backported kernel
    #[arg(long, global = true, default_value = "7.3", value_parser = series)]
    series: String,
    /// Use a small kernel with lock debugging, built from the same source (16 CPU minutes, once)
    #[arg(long, global = true)]
    pub lockdep: bool,
    /// Compile with this many jobs [default: one for each CPU]
    #[arg(long, short, global = true)]
    jobs: Option<NonZero<usize>>,
}

fn series(text: &str) -> Result<String, &'static str> {
    match text.split_once('.') {
        Some((major, minor)) if major.parse::<u8>().and(minor.parse::<u8>()).is_ok() => {
            Ok(text.into())
        }
        _ => Err("a series is two numbers, such as 7.3"),
    }
}

/// The configurations of a series.
#[derive(Clone, Copy)]
pub enum Flavour {
    /// The kernel that Debian ships.
    Debian,
    /// A small kernel with lock and memory debugging.
    Lockdep,
    /// The small kernel without debugging.
    Plain,
}

impl Choice {
    /// The flavour that the command line asks for.
    pub fn flavour(&self) -> Flavour {
        match self.lockdep {
            true => Flavour::Lockdep,
            false => Flavour::Debian,
        }
    }
}

/// A kernel that is ready for `make M=...`.
#[derive(Clone)]
pub struct Kernel {
    /// What `uname -r` says in it.
    pub release: String,
    /// Its source.
    pub source: PathBuf,
    /// Whether the LRNG has the place of its generator.
    pub built_in: bool,
    /// The build tree, for `KDIR`.
    pub tree: PathBuf,
    /// What QEMU boots.
    pub image: PathBuf,
    /// Where its own modules are, unless it has everything built in.
    pub modules: Option<PathBuf>,
    /// The compilers that built it.
    pub toolchain: Toolchain,
    /// How many jobs `make` runs at once.
    pub jobs: NonZero<usize>,
}

impl Kernel {
    /// Does whatever the cache still lacks for this `flavour` of the chosen series.
    pub fn prepare(choice: &Choice, flavour: Flavour) -> Result<Self> {
        let cache = Cache::open()?;
        let (packages, toolchain) = thread::scope(|scope| {
            let toolchain = scope.spawn(|| Toolchain::install(&cache));
            let packages = Packages::fetch(&cache, &choice.series);
            (
                packages,
                toolchain.join().expect("installing does not panic"),
            )
        });
        let (packages, toolchain) = (packages?, toolchain?);
        let jobs = choice.jobs.map_or_else(thread::available_parallelism, Ok)?;

        let (suffix, options) = match flavour {
            Flavour::Debian => ("-amd64", None),
            Flavour::Lockdep => ("-lockdep", Some([SMALL_CONFIG, LOCKDEP_CONFIG].concat())),
            Flavour::Plain => ("-plain", Some([SMALL_CONFIG, PLAIN_CONFIG].concat())),
        };
        let release = packages.release.replace("-amd64", suffix);
        let tree = cache.root().join(&release);
        let (image, modules) = match options {
            Some(_) => (tree.join(IMAGE), None),
            None => (
                packages.binaries().join("vmlinuz.unsigned"),
                Some(packages.binaries().join("kernel")),
            ),
        };
        let kernel = Self {
            release,
            source: packages.source(),
            built_in: false,
            tree,
            image,
            modules,
            toolchain,
            jobs,
        };

        // The source is part of the recipe: a tree is stale once its series has been fetched anew.
        let recipe = format!("{}\n{CC}\n", kernel.source.display());
        if let Some(options) = &options {
            cache.stage(&kernel.release, &(recipe + options), |_, log| {
                kernel.build_small(options, log)
            })?;
        } else {
            cache.stage(&kernel.release, &recipe, |_, log| {
                kernel.regenerate_metadata(&packages, log)
            })?;
        }
        Ok(kernel)
    }

    /// `make` in `dir` with this kernel's compilers, with `environment` set, and with these
    /// variables for `paths` ahead of the other `words`.
    pub fn make(
        &self,
        dir: &Path,
        environment: &[OsString],
        paths: &[(&str, &Path)],
        words: &[&str],
    ) -> Expression {
        let (jobs, release) = (
            format!("-j{}", self.jobs),
            format!("KERNELRELEASE={}", self.release),
        );
        let mut all = environment.to_vec();
        all.extend(["make", "--no-print-directory", &jobs, CC, &release, "-C"].map(Into::into));
        all.push(dir.into());
        all.extend(paths.iter().map(|(name, path)| variable(name, path)));
        all.extend(words.iter().map(Into::into));
        self.toolchain.command(all)
    }

    /// Makes `targets` of the kernel's own in its build tree.
    pub fn make_in_source(&self, targets: &[&str], log: &File) -> Result<()> {
        let output = [("O", &*self.tree)];
        host::logged(self.make(&self.source, &[], &output, targets), log)
    }

    /// Debian ships no Rust metadata. The same source, configuration and compiler give the same
    /// again, which the names of the exported symbols confirm.
    fn regenerate_metadata(&self, packages: &Packages, log: &File) -> Result<()> {
        let headers = packages.headers();
        host::copy(&headers.join(".config"), &self.tree.join(".config"))?;
        self.make_in_source(&["olddefconfig"], log)?;
        let shipped = host::read(&headers.join(".config"))?;
        let ours = host::read(&self.tree.join(".config"))?;
        for option in ["CONFIG_RUSTC_VERSION_TEXT=", "CONFIG_RUST="] {
            let line = shipped.lines().find(|line| line.starts_with(option));
            let line = line.with_context(|| format!("{} has no Rust support", self.release))?;
            ensure!(
                ours.lines().any(|our_line| our_line == line),
                "the chroot's compilers do not give {line}; --lockdep works with any"
            );
        }

        self.make_in_source(&["modules_prepare"], log)?;
        let symvers = host::read(&headers.join("Module.symvers"))?;
        let exported: HashSet<_> = symvers
            .lines()
            .filter_map(|row| row.split('\t').nth(1))
            .collect();
        for name in ["core", "kernel", "bindings"] {
            let exports = host::read(&self.tree.join(format!("rust/exports_{name}_generated.h")))?;
            for symbol in exports
                .split(['(', ')'])
                .filter(|word| word.starts_with("_R"))
            {
                ensure!(
                    exported.contains(symbol),
                    "the shipped kernel lacks {symbol}"
                );
            }
        }
        Ok(fs::write(self.tree.join("Module.symvers"), symvers)?)
    }

    fn build_small(&self, options: &str, log: &File) -> Result<()> {
        self.make_in_source(&["tinyconfig"], log)?;
        self.configure(options, log)?;
        self.make_in_source(&["bzImage", "modules"], log)
    }

    /// Adds `options` to the configuration, and fails if the kernel does not take them all.
    pub fn configure(&self, options: &str, log: &File) -> Result<()> {
        let config = self.tree.join(".config");
        // Of two lines for one option, the later holds.
        fs::write(&config, host::read(&config)? + options)?;
        self.make_in_source(&["olddefconfig"], log)?;
        let result = host::read(&config)?;
        let dropped: Vec<_> = options
            .lines()
            .filter(|line| line.starts_with("CONFIG_") && !result.lines().any(|kept| kept == *line))
            .collect();
        ensure!(
            dropped.is_empty(),
            "this kernel does not take {}",
            dropped.join(", ")
        );
        Ok(())
    }
}

/// `name=path`, for `make` or `env`.
pub fn variable(name: &str, path: &Path) -> OsString {
    let mut text = OsString::from(format!("{name}="));
    text.push(path);
    text
}
