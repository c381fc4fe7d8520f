//! `lrng pool hook`: attaches and detaches libvirt's domains as they come and go.
//!
//! libvirt calls `prepare` before every start of QEMU, for a restore and an incoming migration
//! too, and `release` after every end. It waits for the hook, which so must never call it back, and
//! at a restore or a migration it takes anything that a hook prints for the domain's new XML.

use std::io::{self, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use lrng_egd::control::Command;
use lrng_egd::libvirt;
use lrng_egd::report::Report;

use crate::console;

/// Four times what libvirt accepts as a domain's XML.
const MAX_XML: u64 = 16 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The domain's name
    #[arg(allow_hyphen_values = true)]
    domain: String,
    /// prepare, reconnect and attach add the guest, and release removes it. Others do nothing
    operation: String,
    /// libvirt's further arguments, which are ignored
    #[arg(allow_hyphen_values = true)]
    rest: Vec<String>,
}

pub(super) fn run(args: &Args, send: impl Fn(Command) -> Result<Report>) -> Result<ExitCode> {
    let domain = read_domain();
    let tell = |command: fn(_) -> Command| -> Result<()> {
        let attachment = libvirt::attachment(&domain?)?;
        attachment.map_or(Ok(()), |attachment| send(command(attachment)).map(drop))
    };
    match args.operation.as_str() {
        // An error stops the start, which is better than a guest without entropy.
        "prepare" => tell(Command::Replace)?,
        // libvirt has found the guest running, and would kill it over an error.
        "reconnect" | "attach" => drop(tell(Command::Replace)),
        // An attachment that stays is harmless, and the next start takes it over.
        "release" => drop(tell(|attachment| Command::Detach(attachment.name))),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn read_domain() -> Result<String> {
    let (mut input, mut xml) = (console::Blocking(io::stdin()).take(MAX_XML + 1), Vec::new());
    (input.read_to_end(&mut xml)).context("cannot read the domain's XML")?;
    ensure!(input.limit() > 0, "the domain's XML is larger than 16 MiB");
    Ok(String::from_utf8_lossy(&xml).into_owned())
}
