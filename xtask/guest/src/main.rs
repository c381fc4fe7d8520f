//! What `cargo xtask kmod test` needs done inside a guest, and a shell cannot do.
//!
//! It credits made-up entropy to the kernel's generators, so it refuses to run anywhere else.

mod accounting;
mod conformance;
mod device;
mod early;
mod restore;
mod seeding;
mod speed;
mod stress;
mod sys;
mod traces;
mod unprivileged;
mod vdso;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Parser;

use device::{Device, LRNG};

/// The ID of the ordinary user and of that user's group.
const USER: u32 = 1000;

/// Checks and helpers for a test guest. A check that fails ends with status 1.
#[derive(Parser)]
enum Job {
    /// Check the behaviour that random(4) and getrandom(2) describe, one line a case
    Conformance(conformance::Subjects),
    /// Check a module with no credited source up to its first full seed
    Unseeded,
    /// Check the same of the built-in kernel, through the system's own interfaces
    Unready,
    /// Check that credit for written data makes that kernel ready at once
    Vouch,
    /// Print the first bytes that this process can get, and its addresses
    FirstBytes,
    /// Print, for each length of read, the speed of a device over that of a yardstick
    Speed {
        device: String,
        yardstick: String,
        lengths: Vec<usize>,
    },
    /// Ask /dev/random for a reseed
    Reseed,
    /// Run a line of shell, and print whether the vDSO's key has outlived it
    VdsoKeyOutlives { line: String },
    /// Check what writes and requests do to the credit of a module with no credited source
    Accounting,
    /// Check O_SYNC reads of a module with no credited source
    Fresh,
    /// Add this much credit, and print how many bytes an O_SYNC read then gets without blocking
    FreshRead { bits: i32 },
    /// Check the mappings of the generation page
    Page,
    /// Cause interrupts until a blocked reader wakes, check that it was due to, and print how many
    Climb,
    /// Switch among DRNGs, and check what readers on all CPUs get meanwhile
    Switch { count: usize, drngs: Vec<String> },
    /// Use each generator, wait for a word in one named pipe, and write their next bytes to another
    AwaitRestore { go: PathBuf, drawn: PathBuf },
    /// The same for `lrng::rng()` alone, where there is no snapshot counter
    AwaitReseed {
        /// Do not watch the kernel's reseeds
        #[arg(long)]
        blind: bool,
        go: PathBuf,
        drawn: PathBuf,
    },
    /// Print, in hex, parts of two reads and a write of which this process keeps no copy
    LeaveTraces,
    /// Read a disk, so that it interrupts this CPU
    Interrupt { cpu: usize, count: usize },
    /// Add made-up data with this much credit
    Credit {
        bits: i32,
        #[arg(long, default_value = LRNG)]
        device: String,
    },
    /// Read /dev/lrng without blocking
    Ready,
    /// Print the counter in the generation page
    Generation,
    /// Print the results of 16 getrandom calls in hex
    Getrandom {
        /// As a 32-bit program makes them
        #[arg(long)]
        ia32: bool,
    },
    /// Run a command as an ordinary user
    AsUser {
        program: String,
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> Result<()> {
    let job = Job::parse();
    let command_line = fs::read_to_string("/proc/cmdline")?;
    ensure!(
        command_line
            .split_whitespace()
            .any(|word| word == "lrng-guest=1"),
        "this runs only in the guests of `cargo xtask kmod`"
    );
    match job {
        Job::Conformance(subjects) => conformance::run(&subjects)?,
        Job::Unseeded => seeding::unseeded()?,
        Job::Unready => early::unready()?,
        Job::Vouch => early::vouch()?,
        Job::FirstBytes => early::first_bytes()?,
        Job::Speed {
            device,
            yardstick,
            lengths,
        } => {
            for len in lengths {
                println!("{}", speed::ratio(&device, &yardstick, len)?);
            }
        }
        Job::Reseed => _ = Device::open("/dev/random", 0)?.request(device::RNDRESEEDCRNG)?,
        Job::VdsoKeyOutlives { line } => println!("{}", vdso::key_outlives(&line)?),
        Job::Accounting => accounting::writes_and_requests()?,
        Job::Fresh => accounting::fresh_reads()?,
        Job::FreshRead { bits } => println!("{}", accounting::fresh_read(bits)?),
        Job::Page => restore::check_page()?,
        Job::Climb => println!("{}", seeding::climb()?),
        Job::Switch { count, drngs } => println!("{} reads", stress::switch(count, &drngs)?),
        Job::AwaitRestore { go, drawn } => restore::await_restore(&go, &drawn)?,
        Job::AwaitReseed { blind, go, drawn } => unprivileged::await_restore(&go, &drawn, blind)?,
        Job::LeaveTraces => traces::leave()?,
        Job::Interrupt { cpu, count } => seeding::NoiseDisk::on(cpu)?.interrupt(count)?,
        Job::Credit { bits, device } => Device::open(&device, 0)?.credit(bits)?,
        Job::Ready => _ = Device::open(LRNG, libc::O_NONBLOCK)?.bytes(1)?,
        Job::Generation => println!("{}", restore::generation_page()?.first_word()),
        Job::Getrandom { ia32 } => {
            for _ in 0..16 {
                let bytes = if ia32 {
                    sys::getrandom_ia32()
                } else {
                    sys::getrandom_bytes()
                };
                println!("{}", hex::encode(bytes?));
            }
        }
        Job::AsUser { program, arguments } => Err(Command::new(program)
            .args(arguments)
            .gid(USER)
            .uid(USER)
            .exec())?,
    }
    Ok(())
}
