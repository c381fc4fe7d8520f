//! Installs the OpenSSL provider in a scratch directory, and uses it with each OpenSSL it is given.

mod configuration;
mod speed;

use std::ffi::OsStr;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::{Expression, cmd};

use crate::install::openssl::{self as installed, CONFIG, MODULE, SEED_CONFIG, System};
use crate::tools::{Need, checkout, require};

const NEEDS: &[Need] = &[("cc", "gcc"), ("nm", "binutils"), ("python3", "python3")];

#[derive(clap::Args)]
pub struct Args {
    /// Where an OpenSSL is installed, with its headers. Its curl, nginx and python3 are tried too
    #[arg(value_name = "PREFIX", default_value = "/usr")]
    prefixes: Vec<PathBuf>,
    /// Time RAND_bytes beside OpenSSL's own generator, and test nothing
    #[arg(long)]
    bench: bool,
}

pub fn run(args: Args) -> Result<()> {
    require(&[NEEDS])?;
    for prefix in &args.prefixes {
        for file in ["bin/openssl", "include/openssl/provider.h"] {
            ensure!(
                prefix.join(file).exists(),
                "{} has no {file}; Debian's packages are openssl and libssl-dev",
                prefix.display()
            );
        }
    }
    let scratch = tempfile::tempdir()?;
    // Each of these characters means something in OpenSSL's configuration or in our template.
    let ours = scratch.path().join(r#"a "$b" #c\n @INIT@"#);
    installed::provider(&ours)?;
    let exports = cmd!("nm", "-Dj", "--defined-only", ours.join(MODULE)).read()?;
    ensure!(exports == "OSSL_provider_init", "lrng.so exports {exports}");
    if args.bench {
        speed::add_slow_provider(&ours)?;
    }

    for prefix in &args.prefixes {
        let setup = Setup {
            openssl: path::absolute(prefix)?,
            ours: &ours,
            dir: scratch.path(),
        };
        println!("{}", setup.openssl("version").read()?);
        let system = System::ask(&setup.command(), None)?;
        system.put_configs(&ours, &ours)?;
        let bench = setup.build("benches/rand_bytes.c", "")?;
        if args.bench {
            speed::measure(&setup, &bench)?;
            continue;
        }
        setup.check_calls()?;
        setup.check_programs()?;
        configuration::check(&setup)?;
    }
    Ok(())
}

/// One OpenSSL, and the provider with configuration files that were made for it.
struct Setup<'a> {
    /// The prefix of OpenSSL.
    openssl: PathBuf,
    /// The prefix of the provider.
    ours: &'a Path,
    /// For the tests' files.
    dir: &'a Path,
}

impl Setup<'_> {
    fn command(&self) -> PathBuf {
        self.openssl.join("bin/openssl")
    }

    /// The `openssl` command, with the words of `line` as arguments.
    fn openssl(&self, line: &str) -> Expression {
        cmd(self.command(), line.split_whitespace()).dir(self.dir)
    }

    /// Writes a file for the tests, and returns its path.
    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        fs::write(self.dir.join(name), text)?;
        Ok(self.dir.join(name))
    }

    /// Writes a copy of the installed file `config`, in which a user has changed `old` to `new`.
    fn edited(&self, name: &str, config: &str, old: &str, new: &str) -> Result<PathBuf> {
        let text = fs::read_to_string(self.ours.join(config))?;
        ensure!(text.contains(old), "{config} does not have {old:?}");
        self.write(name, &text.replace(old, new))
    }

    /// Compiles a file of the provider's crate against this OpenSSL.
    fn build(&self, source: &str, flags: &str) -> Result<PathBuf> {
        let script = format!(
            "cc -O1 -Wall -Wextra -Werror -pthread -iquote ../lrng-capi/tests {flags} {source} \
             -o \"$0\" -isystem \"$1/include\" -L\"$1/lib\" -Wl,-rpath,\"$1/lib\" -lcrypto"
        );
        let output = self.dir.join(source.replace(['/', '.'], "-"));
        (cmd!("sh", "-c", script, &output, &self.openssl))
            .dir(checkout().join("crates/lrng-openssl"))
            .run()?;
        Ok(output)
    }

    fn check_calls(&self) -> Result<()> {
        let standard = "profile = standard";
        let (independent, bad) = ("profile = independent", "profile = %s%n");
        let configs = [
            self.ours.join(CONFIG),
            self.ours.join(SEED_CONFIG),
            self.edited("independent.cnf", CONFIG, standard, independent)?,
            self.edited("bad.cnf", CONFIG, standard, bad)?,
            self.edited("bad-seed.cnf", SEED_CONFIG, standard, bad)?,
        ];
        let tests = cmd(self.build("tests/calls.c", "")?, configs);
        tests.run().context("tests/calls.c failed")?;
        Ok(())
    }

    fn check_programs(&self) -> Result<()> {
        let script = checkout().join("crates/lrng-openssl/tests/programs.py");
        let bad = self.edited("bad.cnf", CONFIG, "profile = standard", "profile = wrong")?;
        let config = self.ours.join(CONFIG);
        let tests = cmd!(OsStr::new("python3"), script, &self.openssl, config, bad);
        tests.run().context("tests/programs.py failed")?;
        Ok(())
    }
}
