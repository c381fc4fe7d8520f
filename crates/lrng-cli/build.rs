//! Tells the command how it was built, for its reports.

use std::env;
use std::process::Command;

fn main() {
    let variable = |name| env::var(name).expect("Cargo sets it");
    let compiler = Command::new(variable("RUSTC")).arg("--version").output();
    let compiler = compiler.expect("the compiler runs").stdout;
    let compiler = String::from_utf8_lossy(&compiler);
    println!("cargo::rustc-env=LRNG_COMPILER={}", compiler.trim());
    println!("cargo::rustc-env=LRNG_TARGET={}", variable("TARGET"));
    println!("cargo::rustc-env=LRNG_OPT_LEVEL={}", variable("OPT_LEVEL"));
    println!("cargo::rerun-if-changed=build.rs");
}
