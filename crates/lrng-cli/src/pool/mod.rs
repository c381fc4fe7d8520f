//! `lrng pool`: manages a running daemon over its control socket.

mod check;
mod hook;
mod tables;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use lrng_egd::control::{self, Attachment, Command};
use lrng_egd::report::{Guest, Pool, Report, UnservedGuest};
use lrng_egd::{Address, Endpoint, libvirt};
use serde::Serialize;

use crate::console;

/// Manage a running `lrng serve`
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # The daemon of the systemd unit
  lrng pool list
  # One that was started in this directory
  lrng pool show --control control.sock")]
pub struct Args {
    /// The daemon's control socket
    #[arg(long, global = true, value_name = "PATH")]
    #[arg(env = "LRNG_CONTROL", default_value = "/run/lrng/control.sock")]
    control: PathBuf,
    /// Print JSON in place of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the pools
    #[command(after_help = "Example:\n  lrng pool list --json")]
    List,
    /// Show a pool with its classes and guests, or every pool
    #[command(after_help = "Example:\n  lrng pool show default")]
    Show {
        /// The pool's name
        pool: Option<String>,
    },
    /// Check the daemon's health, for monitoring
    ///
    /// The exit code is 0 if all is well, 1 if there are problems, and 2 if the daemon does not
    /// answer. A problem is a stopped pool, a failed source, a guest that is not served or a
    /// refused reload.
    #[command(after_help = "Example:\n  lrng pool check")]
    Check,
    /// Open a stopped pool's source afresh
    #[command(after_help = "Example:\n  lrng pool start default")]
    Start {
        /// The pool's name
        pool: String,
    },
    /// Close a pool's source. Its guests stay connected, and wait
    #[command(after_help = "Example:\n  lrng pool stop default")]
    Stop {
        /// The pool's name
        pool: String,
    },
    /// Read the configuration file again, keeping connections
    #[command(after_help = "Example:\n  lrng pool reload")]
    Reload,
    /// Add a guest that is not in the configuration file
    #[command(after_help = "Example:\n  lrng pool attach db1 --class gold --qemu")]
    Attach(Attach),
    /// Remove an attached guest
    #[command(after_help = "Example:\n  lrng pool detach db1")]
    Detach {
        /// The guest's name
        guest: String,
    },
    /// Print libvirt's <rng> element for a guest
    #[command(after_help = "Example:\n  lrng pool xml db1")]
    Xml {
        /// The guest's name
        guest: String,
    },
    /// Print the metrics in Prometheus's text format
    #[command(after_help = "Example:\n  lrng pool metrics > lrng.prom")]
    Metrics,
    /// Act as libvirt's QEMU hook, with the domain's XML on standard input
    #[command(after_help = "Example:\n  lrng pool hook db1 prepare begin - < db1.xml")]
    Hook(hook::Args),
}

#[derive(clap::Args)]
struct Attach {
    /// A name that no other guest has
    guest: String,
    /// The pool that serves it [default: the only pool, or the one named `default`]
    #[arg(long)]
    pool: Option<String>,
    /// A class of that pool
    #[arg(long)]
    class: Option<String>,
    /// Listen at unix:PATH or tcp:IP:PORT [default: unix:GUEST.sock]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,
    /// Connect to a socket that QEMU owns, at such an address
    #[arg(long, value_name = "ADDRESS", conflicts_with = "listen")]
    connect: Option<Address>,
    /// The guest is QEMU: send it bytes as it connects, which it needs to outlast a restart of the
    /// daemon
    #[arg(long)]
    qemu: bool,
    /// Replace the settings of a guest that is attached already
    #[arg(long)]
    replace: bool,
}

impl From<Attach> for Attachment {
    fn from(
        Attach {
            guest: name,
            pool,
            class,
            listen,
            connect,
            qemu,
            replace: _,
        }: Attach,
    ) -> Self {
        let endpoint = listen
            .map(Endpoint::Listen)
            .or(connect.map(Endpoint::Connect));
        Self {
            name,
            pool,
            class,
            endpoint,
            qemu,
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args {
        control,
        json,
        action,
    } = args;
    let has_tables = !matches!(
        action,
        Action::Xml { .. } | Action::Metrics | Action::Hook(_)
    );
    ensure!(has_tables || !json, "this command has no --json");
    let send = |command| control::send(&control, &command);
    let list = |report: Report| {
        render(json, &report, |report| {
            tables::join([tables::list(&report.pools), tables::problems(report)])
        })
    };
    let mut code = ExitCode::SUCCESS;
    let text = match action {
        Action::List => list(send(Command::Report)?)?,
        Action::Check => {
            let verdict = check::Verdict::of(&send(Command::Report)?);
            code = ExitCode::from(u8::from(!verdict.healthy));
            render(json, &verdict, check::Verdict::text)?
        }
        Action::Start { pool } => list(send(Command::Start(pool))?)?,
        Action::Stop { pool } => list(send(Command::Stop(pool))?)?,
        Action::Reload => list(send(Command::Reload)?)?,
        Action::Detach { guest } => list(send(Command::Detach(guest))?)?,
        Action::Show { pool: None } => render(json, &send(Command::Report)?, |report| {
            tables::join((report.pools.iter().map(tables::show)).chain([tables::problems(report)]))
        })?,
        Action::Show { pool: Some(name) } => {
            let mut report = send(Command::Report)?;
            report.pools.retain(|pool| pool.name == name);
            (report.unserved_guests)
                .retain(|guest| guest.pool.as_ref().is_none_or(|it| *it == name));
            let pool = report.pools.first();
            let shown = ShownPool {
                pool: pool.with_context(|| format!("there is no pool {name:?}"))?,
                unserved_guests: &report.unserved_guests,
            };
            render(json, &shown, |shown| {
                tables::join([tables::show(shown.pool), tables::problems(&report)])
            })?
        }
        Action::Attach(attach) => {
            let name = attach.guest.clone();
            let report = send(match attach.replace {
                true => Command::Replace(attach.into()),
                false => Command::Attach(attach.into()),
            })?;
            let table = |guest: &Guest| tables::guests(std::slice::from_ref(guest));
            render(json, guest_named(&report, &name)?, table)?
        }
        Action::Xml { guest: name } => {
            let report = send(Command::Report)?;
            let guest = guest_named(&report, &name)?;
            if !guest.qemu {
                console::warn(format_args!(
                    "guest {name:?} is not marked `qemu`, so it will hang if the \
                     daemon restarts while it waits"
                ));
            }
            libvirt::rng_element(&guest.endpoint)?
        }
        Action::Metrics => send(Command::Report)?.metrics()?,
        Action::Hook(hook) => return hook::run(&hook, send),
    };
    console::out().write_all(text.as_bytes())?;
    Ok(code)
}

/// A pool, with the unserved guests that asked for it or for no pool in particular.
#[derive(Serialize)]
struct ShownPool<'a> {
    #[serde(flatten)]
    pool: &'a Pool,
    unserved_guests: &'a [UnservedGuest],
}

fn render<T: Serialize>(json: bool, value: &T, table: impl Fn(&T) -> String) -> Result<String> {
    Ok(match json {
        true => serde_json::to_string_pretty(value)? + "\n",
        false => table(value),
    })
}

fn guest_named<'a>(report: &'a Report, name: &str) -> Result<&'a Guest> {
    let guest = report.guest(name);
    let mut unserved = report.unserved_guests.iter();
    if let (None, Some(unserved)) = (guest, unserved.find(|guest| guest.name == name)) {
        bail!("guest {name:?} is not served: {}", unserved.problem);
    }
    guest.with_context(|| format!("there is no guest {name:?}"))
}
