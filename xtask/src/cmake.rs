//! Builds a C program against the installed libraries, with CMake's `find_package`.

use std::fs;

use anyhow::{Result, ensure};
use duct::cmd;

use crate::install::{self, SONAME};
use crate::tools::{Need, checkout, require};

const NEEDS: &[Need] = &[("cmake", "cmake"), ("make", "make"), ("cc", "gcc")];
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run() -> Result<()> {
    require(&[NEEDS])?;
    let scratch = tempfile::tempdir()?;
    let [first, prefix, build] =
        ["first", "moved here", "build"].map(|dir| scratch.path().join(dir));
    install::libraries(&first, &first)?;
    fs::rename(first, &prefix)?;

    let project = checkout().join("crates/lrng-capi/tests/cmake");
    let configure = |wanted: &str| {
        let wanted = format!("-DWANTED={wanted}");
        (cmd!("cmake", "-S", &project, "-B", &build, wanted).env("CMAKE_PREFIX_PATH", &prefix))
            .stdout_null()
    };
    for wanted in [
        "0.999",
        "999",
        "0.0.1;EXACT",
        "0.0.1...0.0.2",
        &format!("0.0.1...<{VERSION}"),
    ] {
        let said = configure(wanted).stderr_capture().unchecked().run()?.stderr;
        ensure!(
            String::from_utf8_lossy(&said).contains("considered but not accepted"),
            "find_package(lrng {wanted}) did not refuse {VERSION}"
        );
    }
    for wanted in ["", "0.0.1", "0.1...0.999", &format!("{VERSION};EXACT")] {
        configure(wanted).run()?;
    }
    println!("find_package(lrng) finds a tree that was moved, and checks its version");

    cmd!("cmake", "--build", &build).stdout_null().run()?;
    for (program, shared) in [("dice", true), ("dice-static", false)] {
        let printed = cmd!(build.join(program)).read()?;
        ensure!(printed.starts_with("made a key"), "{program}: {printed}");
        let needed = cmd!("ldd", build.join(program)).read()?;
        ensure!(
            needed.contains(SONAME) == shared,
            "{program} needs {needed}"
        );
    }
    println!("programs link with lrng::lrng and with lrng::static, and run");
    Ok(())
}
