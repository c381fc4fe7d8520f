//! Checks that our configuration changes nothing but the generator, and that `lrng-openssl-check`
//! tells what is really in use.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::cmd;

use super::Setup;
use crate::install::openssl::{CHECK, CONFIG, MODULE, SEED_CONFIG, System};

/// A system's file with a section name, providers, a generator and ciphers of its own.
const PARTICULAR: &str = "\
openssl_conf = site
[site]
providers = site_providers
random = site_random
ssl_conf = site_ssl
[site_providers]
base = active
default = active
[active]
activate = 1
[site_random]
random = HASH-DRBG
digest = SHA256
properties = provider=default
[site_ssl]
system_default = site_tls
[site_tls]
CipherString = ECDHE-ECDSA-AES256-GCM-SHA384
";

/// One that does without the default provider.
const BASE_ONLY: &str = "\
openssl_conf = site
[site]
providers = site_providers
[site_providers]
base = active
[active]
activate = 1
";

/// One that loads `tests/bypass.c` under the name `NAME`, after the lines `MORE`.
const WITH_BYPASS: &str = "\
openssl_conf = site
[site]
MORE
providers = site_providers
[site_providers]
default = active
NAME = bypass
[active]
activate = 1
[bypass]
module = MODULE
activate = 1
";

/// One that hands `RAND_bytes` to an engine.
const WITH_ENGINE: &str = "\
openssl_conf = site
[site]
engines = site_engines
[site_engines]
rdrand = rdrand
[rdrand]
default_algorithms = RAND
";

const SERVES: (i32, &str) = (0, "lrng serves RAND_bytes");
const SEEDS: (i32, &str) = (3, "no protection against copies");
const UNUSED: (i32, &str) = (1, "neither serves nor seeds");
const BYPASSED: (i32, &str) = (1, "an engine or another provider serves");

pub fn check(setup: &Setup<'_>) -> Result<()> {
    let checks = Checks {
        setup,
        libcrypto: setup.libcrypto()?,
    };
    checks.system_is_kept()?;
    checks.other_systems_are_kept()?;
    checks.verdicts()?;
    checks.bypasses()
}

struct Checks<'a> {
    setup: &'a Setup<'a>,
    libcrypto: PathBuf,
}

impl Checks<'_> {
    fn system_is_kept(&self) -> Result<()> {
        let dir = self.setup.openssl("info -configdir").read()?;
        let system = Path::new(&dir).join("openssl.cnf");
        let request = "req -x509 -newkey ed25519 -noenc -subj /CN=test -keyout key.pem";
        for config in [CONFIG, SEED_CONFIG].map(|file| self.setup.ours.join(file)) {
            self.expect_same_settings(&system, &config)?;
            let certificate = self.setup.openssl(request).env("OPENSSL_CONF", &config);
            let show = self.setup.openssl("x509 -noout -ext basicConstraints");
            let shown = certificate.stderr_null().pipe(show).read()?;
            ensure!(shown.contains("CA:TRUE"), "req -x509 lost CA:TRUE");
        }
        println!("  the system's ciphers, algorithms and CA:TRUE are kept");
        Ok(())
    }

    fn other_systems_are_kept(&self) -> Result<()> {
        let crlf = PARTICULAR.replace('\n', "\r\n");
        for text in [PARTICULAR, &crlf, BASE_ONLY, "", "[req]\nprompt = no"] {
            let (system, root) = self.install_for(text)?;
            self.expect_same_settings(&system, &root.join(CONFIG))?;
            self.expect(&root.join(CONFIG), SERVES)?;
        }
        let (_, root) = self.install_for(PARTICULAR)?;
        self.expect(&root.join(SEED_CONFIG), SEEDS)?;
        self.expect(&root.join(SEED_CONFIG), (SEEDS.0, "HASH-DRBG @ default"))?;
        let missing = self.setup.dir.join("missing.cnf");
        ensure!(System::ask(&self.setup.command(), Some(&missing)).is_err());
        println!("  so are those of systems with other sections, providers and generators");
        Ok(())
    }

    fn verdicts(&self) -> Result<()> {
        let setup = self.setup;
        self.expect(&setup.ours.join(SEED_CONFIG), SEEDS)?;
        self.expect(&setup.write("empty.cnf", "")?, UNUSED)?;
        self.expect(&setup.dir.join("missing.cnf"), UNUSED)?;
        for (old, new, verdict) in [
            (
                "= standard",
                "= SP800-90C",
                (0, "profile           sp800-90c"),
            ),
            ("= standard", "= kernel", (1, "profile is \"kernel\"")),
            (
                "counter = auto",
                "counter = none",
                (0, "snapshot_counter  none"),
            ),
            ("word = auto", "word = never", (0, "switched-off")),
            (MODULE, "missing.so", (1, "RAND_bytes FAILS")),
        ] {
            self.expect(&setup.edited("edited.cnf", CONFIG, old, new)?, verdict)?;
        }

        let required =
            setup.edited("edited.cnf", CONFIG, "counter = auto", "counter = required")?;
        let report = self.expect(&setup.ours.join(CONFIG), SERVES)?;
        match report.contains("snapshot_counter  none") {
            true => self.expect(&required, (1, "no valid snapshot counter"))?,
            false => self.expect(&required, SERVES)?,
        };

        // Some releases refuse a missing seed source. The others draw as if nothing were wrong.
        for (old, new) in [(MODULE, "missing.so"), ("= LRNG-SEED", "= LRNG-SLIP")] {
            let config = setup.edited("edited.cnf", SEED_CONFIG, old, new)?;
            let draw = setup.openssl("rand 1").env("OPENSSL_CONF", &config);
            let silent = draw.stdout_null().stderr_null().run().is_ok();
            self.expect(&config, if silent { UNUSED } else { (1, "FAILS") })?;
            let how = if silent { "silent fallback" } else { "refusal" };
            println!("  lrng-openssl-check reports OpenSSL's {how}, given {new}");
        }
        Ok(())
    }

    /// In each case here, OpenSSL lists `LRNG` as its generator though something else serves.
    fn bypasses(&self) -> Result<()> {
        let engines = self.setup.openssl("engine").stderr_null().unchecked();
        if engines.read()?.contains("(rdrand)") {
            self.expect(&self.install_for(WITH_ENGINE)?.1.join(CONFIG), BYPASSED)?;
            println!("  lrng-openssl-check notices an engine that serves RAND_bytes");
        } else {
            println!("  skipped: an engine that serves RAND_bytes; there is no rdrand engine");
        }

        let module = self.setup.build("tests/bypass.c", "-shared -fPIC")?;
        let system = WITH_BYPASS.replace("MODULE", module.to_str().context("a strange path")?);
        let fips = system.replace("NAME", "fips").replace("MORE", "");
        self.expect(
            &self.install_for(&fips)?.1.join(CONFIG),
            (1, "nothing is claimed"),
        )?;
        println!("  lrng-openssl-check claims nothing beside a provider named fips");

        let header = self.setup.openssl.join("include/openssl/rand.h");
        if fs::read_to_string(header)?.contains("RAND_set1_random_provider") {
            let more = "random = site_random\nsite_random::random_provider = other";
            let other = system.replace("NAME", "other").replace("MORE", more);
            self.expect(&self.install_for(&other)?.1.join(CONFIG), BYPASSED)?;
            println!("  lrng-openssl-check notices a provider that serves RAND_bytes");
        }
        Ok(())
    }

    /// Makes our files for a system whose own is `text`. Returns that file, and the root of ours.
    fn install_for(&self, text: &str) -> Result<(PathBuf, PathBuf)> {
        let (system, root) = (
            self.setup.write("site.cnf", text)?,
            self.setup.dir.join("site"),
        );
        System::ask(&self.setup.command(), Some(&system))?.put_configs(self.setup.ours, &root)?;
        Ok((system, root))
    }

    fn expect_same_settings(&self, system: &Path, ours: &Path) -> Result<()> {
        for line in ["ciphers -s", "list -digest-algorithms -encoders"] {
            let [before, after] = [system, ours].map(|config| {
                let listing = self.setup.openssl(line).env("OPENSSL_CONF", config);
                listing.stderr_null().unchecked().read()
            });
            let sorted = |text: String| {
                let mut lines: Vec<_> = text.lines().map(String::from).collect();
                lines.sort();
                lines
            };
            ensure!(
                sorted(before?) == sorted(after?),
                "`openssl {line}` differs between {} and ours",
                system.display()
            );
        }
        Ok(())
    }

    /// Runs `lrng-openssl-check` under `config`, and expects this exit status and these words.
    /// Returns all that it printed.
    fn expect(&self, config: &Path, (status, words): (i32, &str)) -> Result<String> {
        let check = cmd!(self.setup.ours.join(CHECK), &self.libcrypto).env("OPENSSL_CONF", config);
        let output = check.stdout_capture().unchecked().run()?;
        let said = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.code() == Some(status) && said.contains(words),
            "expected status {status} and {words:?}, but got {} and\n{said}\nunder\n{}",
            output.status,
            fs::read_to_string(config).unwrap_or_default()
        );
        Ok(said.into())
    }
}

impl Setup<'_> {
    /// The library that the `openssl` command loads.
    fn libcrypto(&self) -> Result<PathBuf> {
        let needed = cmd!("ldd", self.command()).read()?;
        let is_it = |word: &&str| word.contains("/libcrypto.so");
        let path = needed.split_whitespace().find(is_it);
        Ok(path.context("openssl does not load libcrypto")?.into())
    }
}
