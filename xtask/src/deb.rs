//! Builds the Debian packages of the command, the libraries and the headers, by `dist/debian`.

use std::path::Path;

use anyhow::Result;

use crate::install::{self, openssl};
use crate::tools::checkout;
use crate::tools::deb::{Options, Tree};

/// Each package, and the crates that are built into it.
const PACKAGES: [(&str, &[&str]); 3] = [
    ("lrng", &["lrng-cli"]),
    ("liblrng0", &["lrng-capi", "lrng-openssl", "lrng-preload"]),
    ("liblrng-dev", &["lrng-capi"]),
];

pub fn run(options: Options) -> Result<()> {
    let tree = Tree::new("debian", "", &options)?;
    let (prefix, root) = (Path::new("/usr"), tree.stage().join("usr"));
    install::libraries(prefix, &root)?;
    openssl::provider(&root)?;
    openssl::System::debian().put_configs(prefix, &root)?;
    install::command(&install::build_command()?, &root)?;
    for (package, crates) in PACKAGES {
        tree.add_notices(package, checkout(), crates)?;
    }
    for package in tree.build()? {
        println!("{}", package.display());
    }
    Ok(())
}
