//! Restoring a guest with TLS servers again and again, with and without the OpenSSL provider.
//!
//! Each copy sends every server the same ClientHello. A server whose generator knows nothing of
//! the restore gives the same random and the same key share in every copy. The guest has no
//! `vmgenid` device and none of our modules, so nothing tells it of the restore.

use anyhow::{Context, Result, ensure};

use super::snapshots::{Seen, expect_different};
use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::initramfs::Image;

const LEAST_RESTORES: u32 = 50;

/// Each server's name, its settings for OpenSSL's `random` module, and what
/// `lrng-openssl-check` must say of those.
const SERVERS: [(&str, Option<&str>, &str); 3] = [
    ("provider", Some("random = LRNG"), "lrng serves"),
    ("seed-source", Some("seed = LRNG-SEED"), "lrng only seeds"),
    ("stock", None, "lrng is NOT in use"),
];
const FIRST_PORT: usize = 4430;

/// A ClientHello as in section 4.1.2 of RFC 8446, in hex.
const CLIENT_HELLO: &str = concat!(
    "1603010070",   // A handshake record of 112 bytes
    "0100006c0303", // ClientHello, of 108 bytes
    "0000000000000000000000000000000000000000000000000000000000000000", // Its random
    "00000213010100", // No session, TLS_AES_128_GCM_SHA256, no compression
    "0041",         // 65 bytes of extensions:
    "002b0003020304", // TLS 1.3,
    "000a00040002001d", // X25519,
    "000d000400020807", // Ed25519,
    "003300260024001d0020", // and a key share, which is the curve's base point
    "0900000000000000000000000000000000000000000000000000000000000000",
);

/// What stands before the 32 bytes of a ServerHello's random, and of its X25519 key share.
const FIELDS: [(&str, &str); 2] = [
    ("random", "020000560303"),
    ("key share", "00330024001d0020"),
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (image, restores) = (bench.image, bench.restores.max(LEAST_RESTORES));
    let name = format!("{restores} restores of TLS servers, different values in the ServerHello");
    if !bench.skips_on_small_kernel(&name) {
        bench.check_alone(&name, || restore(image, restores));
    }
    Ok(())
}

fn restore(image: &Image, restores: u32) -> Result<String> {
    let (extras, snapshot) = (Extras::default(), tempfile::NamedTempFile::new()?);
    let mut guest = Guest::boot(image, &extras)?;
    start_servers(&mut guest)?;
    // The generators are seeded at their first use, which must come before the snapshot.
    greet(&mut guest, &mut Seen::new())?;
    guest.save(snapshot.path())?;

    let mut seen = Seen::new();
    for _ in 0..restores {
        let mut copy = Guest::restore(image, &extras, snapshot.path())?;
        greet(&mut copy, &mut seen)?;
    }
    // The repeats show that the copies are real, and that this test would see a failure.
    for (server, ..) in SERVERS {
        let count = if server == "provider" { restores } else { 1 };
        for (field, _) in FIELDS {
            expect_different(&seen, &[&format!("{server} {field}")], count)?;
        }
    }
    expect_different(&seen, &[], 0)
}

fn start_servers(guest: &mut Guest) -> Result<()> {
    guest.run("ip link set lo up")?;
    guest.run(&format!("echo {CLIENT_HELLO} | xxd -r -p >/tmp/hello"))?;
    guest.run(
        "OPENSSL_CONF=/dev/null openssl req -x509 -newkey ed25519 -noenc -subj /CN=guest \
         -keyout /tmp/key -out /tmp/certificate",
    )?;
    for (port, (name, random, verdict)) in (FIRST_PORT..).zip(SERVERS) {
        let config = hex::encode(random.map(config).unwrap_or_default());
        guest.run(&format!("echo {config} | xxd -r -p >/tmp/{name}.cnf"))?;
        let under = format!("OPENSSL_CONF=/tmp/{name}.cnf");
        let said = guest
            .try_run(&format!("{under} lrng-openssl-check"))?
            .output;
        ensure!(said.contains(verdict), "for {name}, the check said\n{said}");
        guest.run(&format!(
            "{under} openssl s_server -www -accept 127.0.0.1:{port} -cert /tmp/certificate \
             -key /tmp/key >/tmp/{name}.log 2>&1 &"
        ))?;
        guest.wait_until(&format!("grep -qi 'ACCEPT\\|error' /tmp/{name}.log"))?;
    }
    Ok(())
}

/// The file that `cargo xtask install` writes, for a system that has none of its own.
fn config(random: &str) -> String {
    let fill = |piece| match piece {
        "INIT" => "openssl_init",
        "SYSTEM" => "/dev/null",
        "MODULE" => "/bin/liblrng_openssl.so",
        "RANDOM" => random,
        "PURPOSE" | "DEFAULT" => "",
        text => text,
    };
    let template = include_str!("../../../../dist/openssl/openssl.cnf.in");
    template.split('@').map(fill).collect()
}

/// Sends each server the ClientHello, and adds the fields of its answer to `seen`.
fn greet(guest: &mut Guest, seen: &mut Seen) -> Result<()> {
    let ask = |port| format!("nc 127.0.0.1 {port} </tmp/hello | xxd -p -c 95 -l 95");
    let asks: Vec<_> = (FIRST_PORT..).take(SERVERS.len()).map(ask).collect();
    let answers = guest.run(&asks.join("; "))?;
    let mut lines = answers.lines();
    for (server, ..) in SERVERS {
        let hello = lines.next().unwrap_or_default();
        for (field, before) in FIELDS {
            let value = (hello
                .split_once(before)
                .and_then(|(_, rest)| rest.get(..64)))
            .with_context(|| format!("{server} sent no {field}:\n{answers}"))?;
            let values = seen.entry(format!("{server} {field}")).or_default();
            values.insert(value.into());
        }
    }
    Ok(())
}
