//! What other modules call, by way of `kmod/tests/lrng_caller.c`.

use anyhow::Result;

use crate::bench::Bench;
use crate::guest::Guest;
use crate::loaded::{PARAMETERS, STARVED, WELL_FED};

const CALLER: &str = "/sys/module/lrng_caller/parameters";

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.check(
        "bytes and words come in every context, seeded or not",
        contexts,
    );
    bench.check(
        "waiting and the ready callback follow a hardware generator's credit",
        waiting,
    );
    bench.check("the atomic DRNG outlasts a broken selected one", broken);
    Ok(())
}

/// The line of shell that has `lrng_caller` carry out `command`.
pub fn call(command: &str) -> String {
    format!("echo {command} >{CALLER}/run")
}

fn contexts(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    guest.insert("lrng_caller.ko")?;
    let draw = format!("{} && {}", call("atomic"), call("full"));
    guest.run(&draw)?;
    guest.expect_status("atomic drng", "unseeded")?;
    guest.run("lrng-guest credit 256")?;
    guest.run(&draw)?;
    guest.expect_refusal("rmmod lrng", "temporarily unavailable")
}

fn waiting(guest: &mut Guest) -> Result<()> {
    guest.load(STARVED)?;
    guest.insert("lrng_caller.ko")?;
    let calls = format!("cat {CALLER}/ready_calls");
    guest.run(&call("credit 255"))?;
    guest.await_log("node 0: seed level minimal")?;
    // 143 is the end by SIGTERM.
    let wait = format!("timeout 1 sh -c '{}'", call("wait"));
    guest.expect(&format!("exec 2>/dev/null; {wait}; echo $?"), "143")?;
    guest.expect(&calls, "0")?;

    guest.run(&call("credit 256"))?;
    guest.run(&call("wait"))?;
    guest.expect_status("atomic drng", "full")?;
    guest.wait_until(&format!("[ $({calls}) = 1 ]"))?;

    // A module that comes late is called at once.
    guest.run("rmmod lrng_caller")?;
    guest.insert("lrng_caller.ko")?;
    guest.expect(&calls, "1")
}

fn broken(guest: &mut Guest) -> Result<()> {
    guest.load_seeded(WELL_FED)?;
    guest.insert("lrng_neighbour.ko")?;
    guest.insert("lrng_caller.ko")?;
    guest.run(&format!("echo crypto:marked >{PARAMETERS}/drng"))?;
    guest.run("echo 1 >/sys/module/lrng_neighbour/parameters/broken")?;
    guest.expect_refusal(&call("full"), "Input/output error")?;
    guest.run(&call("atomic")).map(drop)
}
