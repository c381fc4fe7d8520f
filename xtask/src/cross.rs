//! Runs the core's and the library's tests on other CPUs under qemu-user, runs the library's on
//! musl, type-checks the library for other systems, and counts the AArch64 kernel's instructions.
//! The host is x86-64 Linux.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use duct::Expression;

use crate::musl;
use crate::tools::{Need, cargo, require, target_dir};

const TEST: &str = "test --locked --no-fail-fast --tests -p lrng-core -p lrng-simd -p lrng";
const BUILD_REQUESTS: &str = "build --locked --release -p lrng-simd --example requests";
const CHECK: &str = "check --locked --all-features -p lrng -p lrng-capi";

/// A CPU that is not the host's, and the programs that build and run for it.
struct Foreign {
    cpu: &'static str,
    qemu: &'static str,
    gcc: Need,
    libc: Need,
}

const AARCH64: Foreign = Foreign {
    cpu: "aarch64",
    qemu: "qemu-aarch64",
    gcc: ("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"),
    libc: ("/usr/aarch64-linux-gnu/lib/crt1.o", "libc6-dev-arm64-cross"),
};
const I686: Foreign = Foreign {
    cpu: "i686",
    qemu: "qemu-i386",
    gcc: ("i686-linux-gnu-gcc", "gcc-i686-linux-gnu"),
    libc: ("/usr/i686-linux-gnu/lib/crt1.o", "libc6-dev-i386-cross"),
};
const S390X: Foreign = Foreign {
    cpu: "s390x",
    qemu: "qemu-s390x",
    gcc: ("s390x-linux-gnu-gcc", "gcc-s390x-linux-gnu"),
    libc: ("/usr/s390x-linux-gnu/lib/crt1.o", "libc6-dev-s390x-cross"),
};

impl Foreign {
    fn target(&self) -> String {
        format!("{}-unknown-linux-gnu", self.cpu)
    }

    /// QEMU's options for finding its loader and its C library. The host may have a C library for
    /// this CPU too, with which that loader hangs.
    fn library_options(&self) -> String {
        let root = format!("/usr/{}-linux-gnu", self.cpu);
        format!("-L {root} -E LD_LIBRARY_PATH={root}/lib")
    }

    /// `cargo` with this CPU's linker, once the host is known to have all that is needed.
    fn link(&self, cargo: &Expression) -> Result<Expression> {
        require(&[&[(self.qemu, "qemu-user"), self.gcc, self.libc]])?;
        Ok(cargo.env(setting(&self.target(), "LINKER"), self.gcc.0))
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// All of them, if none is named
    platforms: Vec<Platform>,
    /// Compile `std` from the rust-src component, for a toolchain that lacks the targets
    #[arg(long)]
    build_std: bool,
    /// Test optimised code, which the erasure tests need
    #[arg(long)]
    release: bool,
    /// Arguments for the tests, such as --include-ignored for NIST's vectors in ../shared
    #[arg(last = true)]
    tests: Vec<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Platform {
    Aarch64,
    /// No tests: the instructions that a request takes, on our AES kernel and on the `aes` crate
    Aarch64Instructions,
    I686,
    /// Big-endian
    S390x,
    /// x86-64 with AES-NI and AVX2
    NoVaes,
    /// x86-64 with neither AES-NI nor RDRAND
    NoAes,
    /// x86-64 with musl, and the static C library too. Always compiles `std`
    Musl,
    /// Only type-checked
    Macos,
    /// Only type-checked
    Windows,
    /// Only type-checked
    Freebsd,
}

pub fn run(args: Args) -> Result<()> {
    let platforms = match &args.platforms[..] {
        [] => Platform::value_variants(),
        named => named,
    };
    for &platform in platforms {
        let done = match platform {
            Platform::Aarch64 => args.test_foreign(&AARCH64),
            Platform::Aarch64Instructions => args.count_instructions(&AARCH64, "armv8"),
            Platform::I686 => args.test_foreign(&I686),
            Platform::S390x => args.test_foreign(&S390X),
            Platform::NoVaes => args.test_model("max,vaes=off"),
            Platform::NoAes => args.test_model("Nehalem"),
            Platform::Musl => musl::test(args.release, &args.tests).map(|()| "tests passed"),
            Platform::Macos => args.check("aarch64-apple-darwin"),
            Platform::Windows => args.check("x86_64-pc-windows-msvc"),
            Platform::Freebsd => args.check("x86_64-unknown-freebsd"),
        };
        println!(
            "{platform:?}: {}",
            done.context(format!("{platform:?} failed"))?
        );
    }
    Ok(())
}

impl Args {
    fn test_foreign(&self, foreign: &Foreign) -> Result<&str> {
        let target = foreign.target();
        let cargo = foreign.link(&self.test(&self.flags(&target)))?;
        let runner = format!("{} {}", foreign.qemu, foreign.library_options());
        emulate(&cargo, &target, &runner)
    }

    /// Prints the instructions in one CTR_DRBG request on `kernel` and on the portable code.
    fn count_instructions(&self, foreign: &Foreign, kernel: &str) -> Result<&str> {
        let target = foreign.target();
        let build = cargo(&format!("{BUILD_REQUESTS} {}", self.flags(&target)));
        foreign.link(&build)?.run()?;
        let program = target_dir()?.join(target).join("release/examples/requests");

        println!("| Bytes | Additional input | `{kernel}` | `aes` crate | Ratio |");
        println!("| --- | --- | --- | --- | --- |");
        for (bytes, additional) in [(32, 0), (32, 48), (4096, 0), (4096, 48)] {
            // The difference of two runs leaves out the program's start and end.
            let per_request = |kernel| {
                let run = |requests| format!("{kernel} {requests} {bytes} {additional}");
                let [fewer, more] = [10, 20].map(|n| instructions(foreign, &program, &run(n)));
                anyhow::Ok(more?.saturating_sub(fewer?) / 10)
            };
            let (ours, theirs) = (per_request(kernel)?, per_request("portable")?);
            let ratio = theirs as f64 / ours as f64;
            println!("| {bytes} | {additional} | {ours} | {theirs} | {ratio:.2} |");
        }
        Ok("counted")
    }

    /// The host's own test programs, on a lesser CPU.
    fn test_model(&self, model: &str) -> Result<&str> {
        require(&[&[("qemu-x86_64", "qemu-user")]])?;
        let runner = format!("qemu-x86_64 -cpu {model}");
        emulate(&self.test(""), "x86_64-unknown-linux-gnu", &runner)
    }

    fn test(&self, flags: &str) -> Expression {
        let release = if self.release { "--release" } else { "" };
        let tests = self.tests.join(" ");
        cargo(&format!("{TEST} {release} {flags} -- {tests}"))
    }

    fn check(&self, target: &str) -> Result<&str> {
        cargo(&format!("{CHECK} {}", self.flags(target))).run()?;
        Ok("type-checked")
    }

    fn flags(&self, target: &str) -> String {
        let build_std = if self.build_std { "-Zbuild-std" } else { "" };
        format!("--target={target} {build_std}")
    }
}

fn emulate(tests: &Expression, target: &str, runner: &str) -> Result<&'static str> {
    tests.env(setting(target, "RUNNER"), runner).run()?;
    Ok("tests passed")
}

/// How many instructions `program` runs, from a trace in which each is a block of its own.
fn instructions(foreign: &Foreign, program: &Path, args: &str) -> Result<usize> {
    let options = format!(
        "{} -d exec,nochain -D /dev/stdout",
        foreign.library_options()
    );
    let words = options.split(' ').map(Path::new).chain([program]);
    let trace = duct::cmd(foreign.qemu, words.chain(args.split(' ').map(Path::new)))
        // The setting's names before and since QEMU 8.1.
        .env("QEMU_SINGLESTEP", "1")
        .env("QEMU_ONE_INSN_PER_TB", "1")
        .read()?;
    let count = trace
        .lines()
        .filter(|line| line.starts_with("Trace"))
        .count();
    ensure!(count > 0, "{} wrote no trace", foreign.qemu);
    Ok(count)
}

/// The variable that sets a key of Cargo's `[target.*]`.
fn setting(target: &str, key: &str) -> String {
    format!(
        "CARGO_TARGET_{}_{key}",
        target.to_uppercase().replace('-', "_")
    )
}
