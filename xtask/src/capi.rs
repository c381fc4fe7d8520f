//! Installs the C libraries in a scratch directory, and uses them as their users would.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::{Expression, cmd};
use serde_json::Value;

use crate::install;
use crate::tools::{Need, checkout, require};

pub const TO_BUILD: &[Need] = &[("cc", "gcc"), ("pkg-config", "pkgconf")];
const TO_TEST: &[Need] = &[
    ("c++", "g++"),
    ("readelf", "binutils"),
    ("mandoc", "mandoc"),
    ("python3", "python3"),
    ("openssl", "openssl"),
    ("ssh-keygen", "openssh-client"),
    ("qemu-x86_64", "qemu-user"),
];

/// How a program links the shared library.
const SHARED: &str = "$(pkg-config --libs lrng)";

/// Compiles a test of the preload library, which may stand in for functions of the C library.
const WITH_CHECK_H: &str = "cc -pthread -fPIE -pie -rdynamic -iquote lrng-capi/tests";

const ARCHIVE: &str = "liblrng.a";
const BENCH: &str = "lrng-capi/benches/arc4random.c";
pub const PRELOAD: &str = "liblrng-preload.so";
const REPLACED: [&str; 5] = [
    "arc4random",
    "arc4random_buf",
    "arc4random_uniform",
    "getentropy",
    "getrandom",
];

/// The process's first draw, in a thread with the smallest stack that Python allows.
const SMALL_PYTHON_THREAD: &str = "
import os, threading
threading.stack_size(32 << 10)
threading.Thread(target=lambda: print(os.urandom(32).hex())).start()
";

#[derive(clap::Args)]
pub struct Args {
    /// Time liblrng and the preload library beside glibc (2.36 or later), and test nothing
    #[arg(long)]
    bench: bool,
}

pub fn run(args: Args) -> Result<()> {
    require(&[TO_BUILD, if args.bench { &[] } else { TO_TEST }])?;
    let scratch = tempfile::tempdir()?;
    install::libraries(scratch.path(), scratch.path())?;
    let prefix = Prefix(scratch.path());
    if args.bench {
        return prefix.build_and_run("cc", BENCH, SHARED);
    }
    prefix.build("cc", BENCH, SHARED)?;
    prefix.check_library()?;
    prefix.check_static("cc", "")?;
    prefix.check_beside_rust()?;
    prefix.check_preload()?;
    prefix.check_wrong_vaes()
}

/// A directory that the libraries were installed in.
pub struct Prefix<'a>(pub &'a Path);

impl Prefix<'_> {
    fn check_library(&self) -> Result<()> {
        self.check_exports(install::SONAME, install::functions()?)?;
        let page = self.0.join("share/man/man3/lrng_u32.3");
        cmd!("mandoc", "-Tlint", "-Werror", page).run()?;
        for (compiler, source, libraries) in [
            ("cc -std=c99 -pedantic", "examples/dice.c", SHARED),
            ("cc -std=c99 -pedantic", "tests/randp.c", SHARED),
            ("c++ -xc++ -pedantic", "tests/randp.c", SHARED),
            ("cc -pthread", "tests/api.c", SHARED),
            ("cc -pthread", "tests/unload.c", ""),
        ] {
            println!("{compiler} {source}");
            self.build_and_run(compiler, &format!("lrng-capi/{source}"), libraries)?;
        }
        Ok(())
    }

    /// Checks `liblrng.a` in a static program, which gets the `extra` libraries too.
    pub fn check_static(&self, compiler: &str, extra: &str) -> Result<()> {
        self.check_exports(ARCHIVE, install::functions()?)?;
        let compiler = format!("{compiler} -pthread -static");
        println!("{compiler} tests/api.c");
        let libraries = format!("$(pkg-config --libs --static lrng) {extra}");
        self.build_and_run(&compiler, "lrng-capi/tests/api.c", &libraries)
    }

    /// Links `liblrng.a` with another Rust static library, in both orders.
    fn check_beside_rust(&self) -> Result<()> {
        let source = checkout().join("crates/lrng-capi/tests/neighbour/lib.rs");
        for lto in ["-Clto=off", "-Clto=fat"] {
            let (kind, output) = ("--crate-type=staticlib", self.lib("libneighbour.a"));
            cmd!(
                "rustc",
                "--edition=2024",
                "-O",
                lto,
                kind,
                &source,
                "-o",
                output
            )
            .run()?;
            for order in ["-l:liblrng.a -lneighbour", "-lneighbour -l:liblrng.a"] {
                println!("cc tests/neighbour/main.c {order}, the neighbour built with {lto}");
                let libraries = format!("$(pkg-config --libs-only-L lrng) {order} -ldl -lm");
                self.build_and_run(
                    "cc -pthread",
                    "lrng-capi/tests/neighbour/main.c",
                    &libraries,
                )?;
            }
        }
        Ok(())
    }

    fn check_preload(&self) -> Result<()> {
        self.check_exports(PRELOAD, REPLACED.map(String::from))?;
        println!("LD_PRELOAD={PRELOAD}");
        let contract = self.build(WITH_CHECK_H, "lrng-preload/tests/contract.c", "")?;
        let profile = self.build(WITH_CHECK_H, "lrng-preload/tests/profile.c", "")?;
        let preloaded = |program| cmd!(program).env("LD_PRELOAD", self.lib(PRELOAD));
        preloaded(&contract).env_remove("LRNG_PROFILE").run()?;
        println!("LD_PRELOAD={PRELOAD} LRNG_PROFILE=sp800-90c");
        (preloaded(&contract).env("LRNG_PROFILE", "sp800-90c")).run()?;
        preloaded(&profile).run()?;

        let witness = self.witness()?;
        self.check_python(Path::new("python3"), &witness)?;
        // With a fixed seed for its hashes, Python does not draw as it starts.
        let small = cmd!("python3", "-c", SMALL_PYTHON_THREAD).env("PYTHONHASHSEED", "0");
        let (printed, served) = self.trace(&small, &witness, "getrandom")?;
        ensure!(served.contains(&printed), "the thread printed other bytes");
        println!("  so did a Python thread with a stack of 32 KiB");

        let openssl = cmd!("openssl", "genpkey", "-algorithm", "ed25519");
        let (key, _) = self.trace(&openssl, &witness, "getentropy")?;
        let check = cmd!("openssl", "pkey", "-check", "-noout").stdin_bytes(key);
        check.stdout_null().run()?;
        println!("  openssl made a valid key, seeded by our getentropy");

        let keygen = "rm -f id; ssh-keygen -q -t ed25519 -N '' -f id && ssh-keygen -y -f id";
        let keygen = cmd!("sh", "-c", keygen).dir(self.0);
        let (public, _) = self.trace(&keygen, &witness, "arc4random_buf")?;
        ensure!(public.starts_with("ssh-ed25519 "), "no key: {public}");
        println!("  ssh-keygen made a valid key, and drew from our arc4random_buf");
        Ok(())
    }

    /// QEMU 7.2 gets VAES wrong. There a slower AES kernel must serve, except under `sp800-90c`.
    fn check_wrong_vaes(&self) -> Result<()> {
        println!("qemu-x86_64 -cpu max");
        if !cfg!(target_arch = "x86_64") {
            println!("  skipped: the libraries were not built for x86-64");
            return Ok(());
        }
        let emulate = |program: &Path, arguments: &str| {
            let mut line = vec![OsStr::new("-cpu"), OsStr::new("max"), program.as_os_str()];
            line.extend(arguments.split_whitespace().map(OsStr::new));
            cmd("qemu-x86_64", line)
        };
        let vaes = emulate(&self.build("cc", "lrng-preload/tests/vaes.c", "")?, "").read()?;
        if vaes != "wrong" {
            println!("  skipped: this emulator does not have the fault; its VAES is {vaes}");
            return Ok(());
        }

        let program = self.build(WITH_CHECK_H, "lrng-preload/tests/emulated.c", "")?;
        let preload = format!("LD_PRELOAD={}", self.lib(PRELOAD).display());
        emulate(&program, "").env("QEMU_SET_ENV", preload).run()?;
        println!("  lrng served a preloaded arc4random");

        let lrng = install::build_command()?;
        let status: Value = serde_json::from_str(&emulate(&lrng, "status --json").read()?)?;
        let text = emulate(&lrng, "status").read()?;
        ensure!(
            status["failed_aes_kernel"] == "vaes"
                && status["backend"] == "aes-ni"
                && text.contains("vaes failed its self-test")
                && text.contains("on aes-ni"),
            "lrng status does not show the fallback:\n{text}\n{status:#}"
        );
        println!("  lrng status says that vaes failed, and that aes-ni serves");

        let strict = emulate(&lrng, "status --profile sp800-90c").stderr_to_stdout();
        let strict = strict.stdout_capture().unchecked().run()?;
        let said = String::from_utf8_lossy(&strict.stdout);
        ensure!(
            strict.status.code() == Some(1) && said.contains("self-test"),
            "sp800-90c did not stop at the failed self-test:\n{said}"
        );
        println!("  sp800-90c stopped");
        Ok(())
    }

    /// Builds the library that reports each call to the preload library.
    pub fn witness(&self) -> Result<PathBuf> {
        self.build("cc -shared -fPIC", "lrng-preload/tests/witness.c", "")
    }

    /// Checks that the preload library serves this interpreter's `os.urandom`.
    pub fn check_python(&self, python: &Path, witness: &Path) -> Result<()> {
        // As a `Path`, a bare name would not be looked for in `PATH`.
        let draw = "import os; print(os.urandom(32).hex())";
        let program = cmd!(python.as_os_str(), "-c", draw);
        let (printed, served) = self.trace(&program, witness, "getrandom")?;
        ensure!(served.contains(&printed), "Python printed other bytes");
        println!("  {} printed the bytes of our getrandom", python.display());
        Ok(())
    }

    /// Runs `program` preloaded, to see the loader bind `function` to our library, and again
    /// behind the `witness`. Returns that run's output, and the bytes of each call in hex.
    fn trace(
        &self,
        program: &Expression,
        witness: &Path,
        function: &str,
    ) -> Result<(String, Vec<String>)> {
        let ours = self.lib(PRELOAD).display().to_string();
        let program = program.stdin_null().stdout_capture().stderr_capture();
        let alone = program.env("LD_PRELOAD", &ours).env("LD_DEBUG", "bindings");
        let binding = format!("to {ours} [0]: normal symbol `{function}'");
        ensure!(
            String::from_utf8_lossy(&alone.run()?.stderr).contains(&binding),
            "the loader did not bind {function} to {PRELOAD}"
        );

        let both = format!("{}:{ours}", witness.display());
        let output = program.env("LD_PRELOAD", both).run()?;
        let call = format!("witness\t{function}\t{ours}\t");
        let served: Vec<_> = (String::from_utf8(output.stderr)?.lines())
            .filter_map(|line| line.strip_prefix(&call).map(String::from))
            .collect();
        ensure!(!served.is_empty(), "no {function} reached {PRELOAD}");
        Ok((String::from_utf8(output.stdout)?.trim().into(), served))
    }

    /// The library defines these names and no other, so it replaces nothing by accident.
    fn check_exports(&self, name: &str, expected: impl IntoIterator<Item = String>) -> Result<()> {
        // `nm` can skip a member of an archive that has embedded bitcode, and still succeed.
        let table = if name == ARCHIVE {
            "--syms"
        } else {
            "--dyn-syms"
        };
        let listed = cmd!("readelf", "--wide", table, self.lib(name))
            .env("LC_ALL", "C")
            .read()?;
        let found: BTreeSet<_> = listed.lines().filter_map(defined_global).collect();
        ensure!(
            found == expected.into_iter().collect(),
            "{name} exports {found:?}"
        );
        println!("{name} exports {}", Vec::from_iter(found).join(" "));
        Ok(())
    }

    fn build_and_run(&self, compiler: &str, source: &str, libraries: &str) -> Result<()> {
        let program = self.build(compiler, source, libraries)?;
        (cmd!(program)
            .env("LD_LIBRARY_PATH", self.0.join("lib"))
            .run())
        .with_context(|| format!("{source} failed"))?;
        Ok(())
    }

    /// Compiles a file under `crates`, and links it with `libraries`, which a shell expands.
    fn build(&self, compiler: &str, source: &str, libraries: &str) -> Result<PathBuf> {
        let script = format!(
            "{compiler} -O2 -Wall -Wextra -Werror {source} -o \"$0\" \
             $(pkg-config --cflags lrng) {libraries}"
        );
        let output = self.0.join(source.replace(['/', '.'], "-"));
        (cmd!("sh", "-c", script, &output).dir(checkout().join("crates")))
            .env("PKG_CONFIG_PATH", self.lib("pkgconfig"))
            .run()?;
        Ok(output)
    }

    pub fn lib(&self, name: &str) -> PathBuf {
        self.0.join("lib").join(name)
    }
}

/// The name on a line of `readelf --syms`, if the file defines it and other files can see it.
fn defined_global(line: &str) -> Option<String> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [
            _,
            _,
            _,
            _,
            "GLOBAL" | "WEAK" | "UNIQUE",
            _,
            section,
            name,
            ..,
        ] if section != "UND" => Some(name.into()),
        _ => None,
    }
}
