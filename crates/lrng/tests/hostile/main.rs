//! The process's generator under real forks, signals, sandboxes and memory searches, on Linux.
//!
//! The runner has one thread and never draws. Each test runs in a child of it, and so begins with
//! a generator that nothing has touched.

#![allow(unsafe_code, reason = "these tests make system calls")]

#[path = "../fakes/mod.rs"]
mod fakes;

/// Lists each function as a test under its own name.
#[cfg(target_os = "linux")]
macro_rules! tests {
    ($($test:ident),+ $(,)?) => {
        pub const TESTS: &[crate::process::Test] =
            &[$((concat!(module_path!(), "::", stringify!($test)), $test)),+];
    };
}

#[cfg(target_os = "linux")]
mod copies;
#[cfg(target_os = "linux")]
mod cpu_word;
#[cfg(target_os = "linux")]
mod crowds;
#[cfg(target_os = "linux")]
mod erasure;
#[cfg(target_os = "linux")]
mod fork;
#[cfg(target_os = "linux")]
mod kernel_reseeds;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod reentry;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod secret;
#[cfg(target_os = "linux")]
mod snapshot;
#[cfg(target_os = "linux")]
mod stack;
#[cfg(target_os = "linux")]
mod system;
#[cfg(target_os = "linux")]
mod threads;

#[cfg(target_os = "linux")]
fn main() {
    process::run_all(&[
        cpu_word::TESTS,
        crowds::TESTS,
        erasure::TESTS,
        fork::TESTS,
        kernel_reseeds::TESTS,
        reentry::TESTS,
        sandbox::TESTS,
        secret::TESTS,
        snapshot::TESTS,
        stack::TESTS,
        threads::TESTS,
    ]);
}

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("skipped: these tests need Linux");
}
