//! Development jobs that plain Cargo does not cover: one module a job.

mod api;
mod bench;
mod capi;
mod cmake;
mod cross;
mod deb;
mod examples;
mod firmware;
mod install;
mod musl;
mod openssl;
mod package;
mod preloaded;
mod quick_start;
mod soak;
mod stats;
mod versions;

use clap::Parser;
use {xtask_kmod as kmod, xtask_tools as tools};

/// Development jobs of the lrng workspace.
#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Job {
    /// Install the C libraries, their headers and their manual page, and the OpenSSL provider
    Install(install::Args),
    /// Build Debian packages of the command, the libraries and the headers
    Deb(tools::deb::Options),
    /// Test the C library and the preload library as installed, or time them
    Capi(capi::Args),
    /// Build a C program against the installed libraries, with CMake
    Cmake,
    /// Test the OpenSSL provider as installed, or time it
    Openssl(openssl::Args),
    /// Run CPython's tests with and without the preload library, and compare the results
    Preloaded(preloaded::Args),
    /// Compare the public API with the listings in api/, or rewrite them
    Api(api::Args),
    /// Build and run the README's quick start and the Rust examples
    Examples(examples::Args),
    /// Package the crates, and add and install them as a user would
    Package,
    /// Run the tests on other CPUs under qemu-user and on musl, and type-check for other systems
    Cross(cross::Args),
    /// Run the known-answer tests on the newest ciphers and hashes
    Versions(versions::Args),
    /// Run the Cortex-M example in QEMU, and report its size
    Firmware(firmware::Args),
    /// Build the kernel module, and boot it in QEMU
    Kmod(kmod::Args),
    /// Test the output with dieharder, rngtest and ent
    Stats(stats::Args),
    /// Run the daemon for an hour with 1,000 guests and failing sources, and fail if it grows
    Soak(soak::Args),
    /// Run the benchmarks, and print each speed target beside what was reached
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match Job::parse() {
        Job::Install(args) => install::run(args),
        Job::Deb(options) => deb::run(options),
        Job::Capi(args) => capi::run(args),
        Job::Cmake => cmake::run(),
        Job::Openssl(args) => openssl::run(args),
        Job::Preloaded(args) => preloaded::run(args),
        Job::Api(args) => api::run(args),
        Job::Examples(args) => examples::run(args),
        Job::Package => package::run(),
        Job::Cross(args) => cross::run(args),
        Job::Versions(args) => versions::run(args),
        Job::Firmware(args) => firmware::run(args),
        Job::Kmod(args) => kmod::run(args),
        Job::Stats(args) => stats::run(args),
        Job::Soak(args) => soak::run(args),
        Job::Bench(args) => bench::run(args),
    }
}
