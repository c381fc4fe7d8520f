//! `lrng serve`: runs the entropy daemon.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use anyhow::{Context, Result};
use lrng_egd::control::Command;
use lrng_egd::{Config, Handle, Mode, Server};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::options::GeneratorArgs;
use crate::{console, service};

/// Share entropy among virtual machines, over the EGD protocol
///
/// It runs until SIGINT or SIGTERM, and reads its file again at SIGHUP.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
#[command(after_help = "\
Examples:
  # One socket, without limits
  lrng serve --socket egd.sock --qemu
  # Is the file valid?
  lrng serve --config egd.toml --check
  # Its pools, classes and guests
  lrng serve --config egd.toml")]
pub struct Args {
    /// Serve every client of this Unix socket, without limits
    #[arg(long, value_name = "PATH", group = "what")]
    socket: Option<PathBuf>,
    /// Serve the pools and guests of this TOML file
    #[arg(long, value_name = "FILE", group = "what")]
    #[arg(conflicts_with_all = ["profile", "drng"])]
    config: Option<PathBuf>,
    /// Check that the daemon could start with these options, and exit
    #[arg(long)]
    check: bool,
    /// Where relative paths in --config start [default: that file's directory]
    #[arg(long, conflicts_with = "socket")]
    dir: Option<PathBuf>,
    /// The socket for `lrng pool` [default with --config: control.sock in --dir]
    #[arg(long, value_name = "PATH")]
    control: Option<PathBuf>,
    /// Keep the attached guests here, so that they survive a reboot [default: beside the control
    /// socket]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The owner of --socket
    #[arg(long, value_name = "USER:GROUP", conflicts_with = "config")]
    owner: Option<String>,
    /// The permissions of --socket, in octal [default: 0600]
    #[arg(long, conflicts_with = "config")]
    mode: Option<Mode>,
    /// The clients of --socket are QEMU: send them bytes as they connect, which a guest needs to
    /// outlast a restart of the daemon
    #[arg(long, conflicts_with = "config")]
    qemu: bool,
    #[command(flatten)]
    generator: GeneratorArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (config, control) = match (&args.config, &args.socket) {
        (Some(file), _) => {
            let config = Config::load(file, args.dir.as_deref())?;
            let control = args
                .control
                .unwrap_or_else(|| config.dir().join("control.sock"));
            (config, Some(control))
        }
        (None, socket) => {
            let socket = socket.as_ref().context("pass --socket or --config")?;
            let config = Config::single(socket, args.owner.as_deref(), args.mode, args.qemu)?;
            let GeneratorArgs { profile, drng } = args.generator;
            (config.with_generator(profile, drng)?, args.control)
        }
    };
    let config = config.with_state_dir(args.state_dir);
    let [pools, classes, guests] = config.counts();
    let summary = format!("pools: {pools}, classes: {classes}, guests: {guests}");
    raise_descriptor_limit();
    if args.check {
        for warning in Server::check(config, control.as_deref())? {
            console::warn(warning);
        }
        writeln!(console::out(), "the configuration is valid ({summary})")?;
        return Ok(ExitCode::SUCCESS);
    }

    let _log = service::start()?;
    // Before there is a socket, so that no signal can leave one behind.
    let signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let server = Server::new(config, control.as_deref())?;
    let handle = server.handle();
    thread::Builder::new()
        .name("signals".into())
        .spawn(move || obey(signals, &handle))?;

    match control {
        Some(control) => log::info!("serving ({summary}), with the control socket {control:?}"),
        None => log::info!("serving ({summary})"),
    }
    service::notify_ready();
    server.run()?;
    Ok(ExitCode::SUCCESS)
}

/// Each guest takes at least two descriptors, and the usual soft limit is 1,024.
fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let limit = Rlimit {
        current: maximum,
        maximum,
    };
    // If the limit stays too low, the server says so.
    _ = setrlimit(Resource::Nofile, limit);
}

fn obey(mut signals: Signals, server: &Handle) {
    for signal in &mut signals {
        // The server logs a refused reload, and one that has ended needs no telling.
        let _ = match signal {
            SIGHUP => server.send(Command::Reload).map(drop),
            _ => server.quit(),
        };
    }
}
