//! Installs the OpenSSL provider, and configuration files that add it to the system's settings.
//!
//! OpenSSL reads one file, and in it one section of library settings, whose name that file chooses.
//! Ours must include the system's file and add to that very section. The `openssl` command is
//! asked for both names, so that only OpenSSL's own parser reads the system's file.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use duct::cmd;

use super::put;
use crate::tools::{cargo, target_dir};

/// The arguments of Cargo that build the provider.
pub const BUILD: &str = "build --locked --profile=provider --package=lrng-openssl";

pub const MODULE: &str = "lib/ossl-modules/lrng.so";
pub const CHECK: &str = "bin/lrng-openssl-check";
pub const CONFIG: &str = "share/lrng/openssl.cnf";
pub const SEED_CONFIG: &str = "share/lrng/openssl-seed.cnf";

/// Each file, its first line, and its settings for OpenSSL's `random` module.
const CONFIGS: [(&str, &str, &str); 2] = [
    (
        CONFIG,
        "Makes lrng the generator of OpenSSL, and changes nothing else.",
        "random = LRNG\nproperties = provider=lrng",
    ),
    (
        SEED_CONFIG,
        "Seeds OpenSSL's own DRBG from lrng. This gives NO protection against copies of a process.",
        "seed = LRNG-SEED\nseed_properties = provider=lrng",
    ),
];

/// The section that is used if the system's file names none.
const OWN_SECTION: &str = "openssl_init";

/// What our files must know of the system's.
pub struct System {
    file: PathBuf,
    /// The value of its `openssl_conf`.
    section: String,
    has_default_provider: bool,
}

impl System {
    /// Debian's file as shipped. A package must not depend on the settings of the host that built it.
    pub fn debian() -> Self {
        Self {
            file: "/etc/ssl/openssl.cnf".into(),
            section: "openssl_init".into(),
            has_default_provider: true,
        }
    }

    /// Asks the command `openssl` about `file`, or else about the file that it reads by default.
    pub fn ask(openssl: &Path, file: Option<&Path>) -> Result<Self> {
        let file = match file {
            // OpenSSL passes over an included file that is missing, so a slip would go unnoticed.
            Some(file) => (fs::File::open(file).and_then(|_| path::absolute(file)))
                .with_context(|| format!("cannot read {}", file.display()))?,
            None => {
                let dir = cmd!(openssl, "info", "-configdir").env("OPENSSL_CONF", "");
                Path::new(&dir.read()?).join("openssl.cnf")
            }
        };
        // `asn1parse` prints a value that a configuration file describes, here one of its variables.
        let question = tempfile::NamedTempFile::new()?;
        let lines = format!(
            "openssl_conf = {OWN_SECTION}\n.include {}\n[default]\nasn1 = UTF8:${{openssl_conf}}\n",
            quoted(&file)?
        );
        fs::write(&question, lines)?;
        let answer = cmd!(openssl, "asn1parse", "-genconf", question.path());
        let answer = (answer.env("OPENSSL_CONF", "").read())
            .with_context(|| format!("OpenSSL cannot read {}", file.display()))?;
        let (_, section) = answer.rsplit_once(':').context("asn1parse gave no value")?;
        let providers = cmd!(openssl, "list", "-providers").env("OPENSSL_CONF", &file);
        Ok(Self {
            section: section.into(),
            has_default_provider: providers.read()?.lines().any(|line| line == "  default"),
            file,
        })
    }

    /// Puts the configuration files under `root`, for a provider under `prefix`.
    pub fn put_configs(&self, prefix: &Path, root: &Path) -> Result<()> {
        let (system, module) = (quoted(&self.file)?, quoted(&prefix.join(MODULE))?);
        // A system that does without the default provider goes on doing so.
        let default = if self.has_default_provider { "" } else { "# " };
        for (file, purpose, random) in CONFIGS {
            let fill = |piece| match piece {
                "PURPOSE" => purpose,
                "INIT" => &self.section,
                "SYSTEM" => &system,
                "DEFAULT" => default,
                "MODULE" => &module,
                "RANDOM" => random,
                text => text,
            };
            let template = include_str!("../../../dist/openssl/openssl.cnf.in");
            let text: String = template.split('@').map(fill).collect();
            put(&root.join(file), text.as_bytes(), 0o644)?;
        }
        Ok(())
    }
}

/// Whether the command `openssl` is of a release that has providers, as 1.1 and LibreSSL are not.
pub fn has_providers(openssl: &Path) -> bool {
    let list = cmd!(openssl, "list", "-providers").env("OPENSSL_CONF", "");
    list.stdout_null().stderr_null().run().is_ok()
}

/// Builds the provider and its check, and puts them under `root`.
pub fn provider(root: &Path) -> Result<()> {
    cargo(BUILD).run()?;
    let built = target_dir()?.join("provider");
    for (from, to) in [
        ("liblrng_openssl.so", MODULE),
        ("lrng-openssl-check", CHECK),
    ] {
        put(&root.join(to), &fs::read(built.join(from))?, 0o755)?;
    }
    Ok(())
}

/// A path as a value in OpenSSL's configuration.
fn quoted(path: &Path) -> Result<String> {
    let text = (path
        .to_str()
        .filter(|text| !text.contains(char::is_control)))
    .with_context(|| format!("OpenSSL's configuration cannot hold the path {path:?}"))?;
    Ok(format!(
        "\"{}\"",
        text.replace('\\', "\\\\").replace('"', "\\\"")
    ))
}
