//! Installs the C libraries, the OpenSSL provider and on request the command, as a distribution
//! would lay them out.

pub mod openssl;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::cmd;

use crate::tools::{Need, cargo, checkout, find, require, symlink, target_dir};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Its number changes when a program that was linked before would break.
pub const SONAME: &str = "liblrng.so.0";

const BINUTILS: &[Need] = &[
    ("ld", "binutils"),
    ("objcopy", "binutils"),
    ("ar", "binutils"),
];

/// Where each shell looks for completions, under the prefix.
pub const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/lrng"),
    ("zsh", "share/zsh/site-functions/_lrng"),
    ("fish", "share/fish/vendor_completions.d/lrng.fish"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The directory that gets bin/, lib/, include/ and share/
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Put the files under this directory, to be moved to the prefix later
    #[arg(long, value_name = "DIR")]
    destdir: Option<PathBuf>,
    /// Also install the lrng command, with its manual pages and completions
    #[arg(long)]
    cli: bool,
    /// The OpenSSL configuration that ours includes [default: that of the openssl on PATH]
    #[arg(long, value_name = "FILE")]
    openssl_conf: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let prefix = path::absolute(&args.prefix)?;
    let root = match &args.destdir {
        Some(destdir) => destdir.join(prefix.strip_prefix("/")?),
        None => prefix.clone(),
    };
    let system = (find("openssl").filter(|command| openssl::has_providers(command)))
        .map(|command| openssl::System::ask(&command, args.openssl_conf.as_deref()))
        .transpose()?;
    ensure!(
        system.is_some() || args.openssl_conf.is_none(),
        "--openssl-conf needs the command of OpenSSL 3.0 or later on PATH, to read that file"
    );
    libraries(&prefix, &root)?;
    openssl::provider(&root)?;
    match system {
        Some(system) => system.put_configs(&prefix, &root)?,
        None => println!(
            "skipped {}: it is made with OpenSSL 3.0 or later, and PATH has no such command",
            openssl::CONFIG
        ),
    }
    if args.cli {
        command(&build_command()?, &root)?;
    }
    println!("installed under {}", root.display());
    Ok(())
}

/// Builds the libraries, and puts them under `root` for use under `prefix`.
pub fn libraries(prefix: &Path, root: &Path) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "this lays out a Linux system; elsewhere use `cargo build --release -p lrng-capi`"
    );
    // What can be refused is refused before the long build.
    pkg_config(prefix)?;
    require(&[BINUTILS])?;
    let build = "rustc --locked --profile=dist --package";
    // A short draw that straddles a third cache line takes a tenth longer.
    let aligned = "-Cllvm-args=-align-all-functions=6";
    let named = format!("-Clink-arg=-Wl,-soname,{SONAME}");
    for library in [
        &*format!("lrng-capi --crate-type=cdylib --features=static-tls -- {aligned} {named}"),
        // The feature would bind every thread-local of a plugin that links the archive.
        &*format!("lrng-capi --crate-type=staticlib -- {aligned}"),
        "lrng-preload",
    ] {
        cargo(&format!("{build} {library}")).run()?;
    }

    let (built, source) = (
        target_dir()?.join("dist"),
        checkout().join("crates/lrng-capi"),
    );
    static_library(&built.join("liblrng.a"), prefix, root)?;
    let page = "share/man/man3/lrng.3";
    for (from, to, mode) in [
        (built.join("liblrng.so"), &*format!("lib/{SONAME}"), 0o755),
        (
            built.join("liblrng_preload.so"),
            "lib/liblrng-preload.so",
            0o755,
        ),
        (source.join("man/lrng.3"), page, 0o644),
    ] {
        put(&root.join(to), &fs::read(from)?, mode)?;
    }
    symlink(SONAME, &root.join("lib/liblrng.so"))?;
    for function in functions()? {
        symlink("lrng.3", &root.join(page).with_file_name(function + ".3"))?;
    }
    cmake_package(root)
}

/// Puts under `root` what CMake's `find_package(lrng)` reads.
fn cmake_package(root: &Path) -> Result<()> {
    for name in ["lrng-config.cmake", "lrng-config-version.cmake"] {
        let text = fs::read_to_string(checkout().join(format!("dist/cmake/{name}.in")))?
            .replace("@VERSION@", VERSION)
            .replace("@SONAME@", SONAME)
            .replace("@POINTER_SIZE@", &size_of::<usize>().to_string());
        put(
            &root.join("lib/cmake/lrng").join(name),
            text.as_bytes(),
            0o644,
        )?;
    }
    Ok(())
}

/// Puts under `root` all that a static program needs. `built` is the archive that Cargo made.
pub fn static_library(built: &Path, prefix: &Path, root: &Path) -> Result<()> {
    let source = checkout().join("crates/lrng-capi");
    for (file, content) in [
        ("lib/liblrng.a", with_only_our_names(built)?),
        ("lib/pkgconfig/lrng.pc", pkg_config(prefix)?.into_bytes()),
        ("include/lrng.h", fs::read(source.join("include/lrng.h"))?),
        ("include/randp.h", fs::read(source.join("include/randp.h"))?),
    ] {
        put(&root.join(file), &content, 0o644)?;
    }
    Ok(())
}

/// Returns an archive like `built`, in which only our functions are global.
///
/// Cargo's archive also exports names of Rust's runtime, which clash with those of any other Rust
/// static library. A name can be made local only if all its users are in one object, so the
/// members are first linked into one. A program that calls any function therefore also gets the
/// `.init_array` entry that makes the thread-exit key.
fn with_only_our_names(built: &Path) -> Result<Vec<u8>> {
    let (scratch, functions) = (tempfile::tempdir()?, functions()?);
    let for_each_function = |option| functions.iter().map(move |name| format!("{option}={name}"));
    let run = |program: &str, fixed: &str, rest: Vec<String>| {
        let arguments = fixed.split_whitespace().map(String::from).chain(rest);
        cmd(program, arguments).dir(scratch.path()).run()
    };
    symlink(built, &scratch.path().join("built.a"))?;

    // Section groups are dissolved. Otherwise the final link would keep one group of each name,
    // ours or another library's, and discard a section that a local name points into.
    let link = "--relocatable --force-group-allocation --gc-sections -o lrng.o built.a";
    run("ld", link, for_each_function("--require-defined").collect())?;
    // Embedded bitcode would show the old names to a linker plugin.
    let hide = "--remove-section=.llvmbc --remove-section=.llvmcmd lrng.o";
    run(
        "objcopy",
        hide,
        for_each_function("--keep-global-symbol").collect(),
    )?;
    run("ar", "rcsD liblrng.a lrng.o", Vec::new())?;
    Ok(fs::read(scratch.path().join("liblrng.a"))?)
}

/// Builds the command `lrng`, and returns where it is. `cargo run --release` shares this build.
pub fn build_command() -> Result<PathBuf> {
    cargo("build --locked --release --bin=lrng").run()?;
    Ok(target_dir()?.join("release/lrng"))
}

/// Puts the command `lrng` under `root`, with the pages and completions that it writes.
pub fn command(lrng: &Path, root: &Path) -> Result<()> {
    put(&root.join("bin/lrng"), &fs::read(lrng)?, 0o755)?;
    for (shell, file) in COMPLETIONS {
        let script = cmd!(lrng, "completions", shell).stdout_capture().run()?;
        put(&root.join(file), &script.stdout, 0o644)?;
    }
    let pages = tempfile::tempdir()?;
    cmd!(lrng, "manual", pages.path()).run()?;
    for page in fs::read_dir(&pages)? {
        let page = page?;
        let file = root.join("share/man/man1").join(page.file_name());
        put(&file, &fs::read(page.path())?, 0o644)?;
    }
    Ok(())
}

/// The functions that the manual page names.
pub fn functions() -> Result<Vec<String>> {
    let page = fs::read_to_string(checkout().join("crates/lrng-capi/man/lrng.3"))?;
    let names = page.lines().filter_map(|line| line.strip_prefix(".Nm "));
    Ok(names
        .map(|name| name.trim_end_matches(" ,").into())
        .collect())
}

fn pkg_config(prefix: &Path) -> Result<String> {
    let special = |c: char| c.is_control() || "$#\\\"'".contains(c);
    let prefix = (prefix.to_str().filter(|text| !text.contains(special)))
        .with_context(|| format!("a pkg-config file cannot hold the prefix {prefix:?}"))?;
    Ok(include_str!("../../crates/lrng-capi/lrng.pc.in")
        .replace("@VERSION@", VERSION)
        .replace("@PREFIX@", &prefix.replace(' ', "\\ ")))
}

/// Writes by renaming, since programs may have the old file mapped.
fn put(file: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || -> Result<()> {
        let dir = file.parent().context("it is in no directory")?;
        fs::create_dir_all(dir)?;
        let new = tempfile::NamedTempFile::new_in(dir)?;
        fs::write(&new, content)?;
        fs::set_permissions(&new, fs::Permissions::from_mode(mode))?;
        new.persist(file)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_stays_text() {
        let file = pkg_config(Path::new("/my libs/@VERSION@")).unwrap();
        assert!(file.starts_with("prefix=/my\\ libs/@VERSION@\n"));
        for prefix in ["/a#b", "/${libdir}", "/a\nLibs: -lother"] {
            assert!(pkg_config(Path::new(prefix)).is_err(), "{prefix}");
        }
    }
}
