//! Parameters and sysctls, and switching the DRNG and the hash.

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{DRNGS, PARAMETERS, STARVED, SYSCTLS, WELL_FED};

/// Prints how many different first bytes 16 reads of a file have, and the first of them.
const FIRST_BYTES: &str =
    "bs=16 count=16 2>/dev/null | xxd -p -c 16 | cut -c 1-2 | sort -u | xargs";

const INVALID: &str = "Invalid argument";
const DENIED: &str = "Permission denied";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check("parameters read back as they were given", parameters);
    bench.check(
        "a bad parameter stops the load, and the log says why",
        bad_parameters,
    );
    bench.check("sysctls", sysctls);
    bench.check("a user can read every control and change none", as_user);
    bench.check(
        "every DRNG and hash can be switched to, and keeps the seed",
        switches,
    );
    bench.check(
        "a generator of the crypto API serves, and fails closed",
        crypto_api,
    );
    bench.check("the self-tests run again on request", |guest| {
        guest.load_seeded(WELL_FED)?;
        let file = format!("{PARAMETERS}/selftest_status");
        guest.expect(&format!("cat {file}; echo 1 >{file} && cat {file}"), "0\n0")?;
        guest.expect_status("self-tests", "passed")?;
        guest.expect("head -c 16 /dev/lrng | wc -c", "16")
    });
    Ok(())
}

/// The different first bytes of 16 reads of `device`, in hex. `lrng_neighbour` makes each `a5`.
pub fn first_bytes(guest: &mut Guest, device: &str) -> Result<String> {
    guest.run(&format!("dd if={device} {FIRST_BYTES}"))
}

fn parameters(guest: &mut Guest) -> Result<()> {
    let names =
        "profile drng hash event_rate credit_timers jitter_rate jitter_credit cpu_credit os_credit";
    let show = format!("cd {PARAMETERS}; cat {names} | xargs");
    guest.load("")?;
    guest.expect(&show, "kernel chacha20 sha256 1 0 1/3 full-then-16 8 0")?;
    guest.unload()?;
    guest.load(
        "profile=Independent drng=HMAC-SHA256 hash=SHA512 event_rate=2/8 credit_timers=Y \
         jitter_rate=1/5 jitter_credit=Full-Then-32 cpu_credit=3 os_credit=4",
    )?;
    guest.expect(
        &show,
        "independent hmac-sha256 sha512 1/4 1 1/5 full-then-32 3 4",
    )
}

fn bad_parameters(guest: &mut Guest) -> Result<()> {
    for (parameters, cause) in [
        ("profile=fast", "profile must be kernel,"),
        ("drng=rc4", "drng must be chacha20,"),
        ("hash=sha1", "hash must be sha256 or"),
        ("event_rate=9", "event_rate must be 0, or from"),
        ("event_rate=1/0", "event_rate must be 0, or from"),
        ("cpu_credit=257", "cpu_credit must be from 0 to 256"),
        ("os_credit=-1", "os_credit must be from 0 to 256"),
        ("profile=sp800-90c drng=chacha20", "does not allow chacha20"),
        (
            "profile=sp800-90c hash=sha256",
            "cannot hold the first seed",
        ),
        ("record_first=1", "needs a build with CONFIG_LRNG_DEBUGFS"),
    ] {
        let load = format!("insmod /modules/lrng.ko {parameters} || {{ dmesg -c; false; }}");
        guest.expect_refusal(&load, cause)?;
    }
    Ok(())
}

fn sysctls(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    // Three pools of 256 bits, and 100 seconds more for the second node.
    let numbers = "poolsize entropy_avail write_wakeup_threshold urandom_min_reseed_secs";
    guest.expect(
        &format!("cd {SYSCTLS}; cat {numbers} | xargs"),
        "768 0 0 700",
    )?;
    for (name, good, bad) in [
        ("write_wakeup_threshold", "768", "769"),
        ("urandom_min_reseed_secs", "5", "-1"),
    ] {
        let file = format!("{SYSCTLS}/{name}");
        guest.run(&format!("echo {good} >{file}"))?;
        guest.expect_refusal(&format!("echo {bad} >{file}"), INVALID)?;
        guest.expect_refusal(&format!("echo many >{file}"), INVALID)?;
        guest.expect(&format!("cat {file}"), good)?;
    }
    for name in ["poolsize", "entropy_avail", "uuid", "boot_id"] {
        guest.expect_refusal(&format!("echo 1 >{SYSCTLS}/{name}"), DENIED)?;
    }
    let version_4 = "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$";
    for (name, different) in [("uuid", "3"), ("boot_id", "1")] {
        let read = format!("cd {SYSCTLS}; cat {name} {name} {name}");
        guest.expect(
            &format!("{read} | sort -u | grep -cE '{version_4}'"),
            different,
        )?;
    }
    Ok(())
}

fn as_user(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    let parameters = format!("$(ls {PARAMETERS}/* | grep -v reset_health)");
    guest.run(&format!(
        "lrng-guest as-user cat /proc/lrng_type {SYSCTLS}/* {parameters}"
    ))?;
    guest.expect(
        "lrng-guest as-user grep '^cpu 0' /proc/lrng_type | cut -s -d , -f 2",
        "",
    )?;
    guest.run("grep -q '^cpu 0: .*, 0 input' /proc/lrng_type")?;
    let files = guest.run(&format!("ls /proc/lrng_type {SYSCTLS}/* {PARAMETERS}/*"))?;
    for file in files.lines() {
        guest.expect_refusal(
            &format!("lrng-guest as-user sh -c 'echo 1 >{file}'"),
            DENIED,
        )?;
    }
    Ok(())
}

fn switches(guest: &mut Guest) -> Result<()> {
    // Starved, so that no new seed could hide the loss of the old one.
    guest.load(STARVED)?;
    guest.run("lrng-guest credit 256")?;
    let choices = DRNGS.map(|drng| ("drng", drng));
    for (control, name) in choices
        .into_iter()
        .chain([("hash", "sha512"), ("hash", "sha256")])
    {
        guest.expect(
            &format!("cd {PARAMETERS}; echo {name} >{control} && cat {control}"),
            name,
        )?;
        guest.expect_status(control, name)?;
        guest.expect_status("seed level", "full")?;
        guest.expect(
            "head -c 8192 /dev/lrng | xxd -p -c 1024 | sort -u | wc -l",
            "8",
        )?;
    }
    guest.run(&format!("printf ' Hash-SHA256\\r\\n' >{PARAMETERS}/drng"))?;
    for control in ["drng", "hash"] {
        for bad in [
            "rc4",
            "",
            "crypto:",
            "$(printf '\\377')",
            "$(seq -s '' 1000)",
        ] {
            guest.expect_refusal(
                &format!("echo \"{bad}\" >{PARAMETERS}/{control}"),
                "write error",
            )?;
        }
    }
    guest.expect_status("drng", "hash-sha256")?;
    guest.expect_status("hash", "sha256")
}

fn crypto_api(guest: &mut Guest) -> Result<()> {
    guest.load_seeded(WELL_FED)?;
    guest.insert("lrng_neighbour.ko")?;
    let switch = |name| format!("echo {name} >{PARAMETERS}/drng");
    guest.expect_refusal(&switch("crypto:none"), "No such file")?;
    // It takes no seed, so it is no DRNG.
    guest.expect_refusal(&switch("crypto:jitterentropy_rng"), INVALID)?;
    ensure!(
        first_bytes(guest, "/dev/lrng")? != "a5",
        "the mark is there too early"
    );

    guest.run(&switch("crypto:marked"))?;
    guest.expect_status("drng", "crypto:marked")?;
    ensure!(
        first_bytes(guest, "/dev/lrng")? == "a5",
        "the bytes are not that generator's"
    );
    guest.expect(
        "dd if=/dev/lrng bs=16 count=16 2>/dev/null | xxd -p -c 16 | sort -u | wc -l",
        "16",
    )?;
    guest.expect_refusal("rmmod lrng_neighbour", "temporarily unavailable")?;

    guest.run("echo 1 >/sys/module/lrng_neighbour/parameters/broken")?;
    for device in ["/dev/lrng", "/dev/lrng-urandom"] {
        guest.expect_refusal(
            &format!("dd if={device} bs=16 count=1"),
            "Input/output error",
        )?;
    }
    guest.run(&switch("chacha20"))?;
    guest.expect("head -c 16 /dev/lrng | wc -c", "16")
}
