//! Runs `lrng serve` for a long time with 1,000 guests, and fails if it grows.
//!
//! In each round, two outside sources hang, disappear and recover, and one fails its health tests.
//! All the while, clients are killed and the configuration is reloaded. A round ends with the daemon
//! in the same state as the round before, and its memory, descriptors and threads are then counted.

mod clients;
mod daemon;
mod sources;
mod usage;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::tools;
use clients::Clients;
use daemon::Daemon;
use sources::Sources;
use usage::Usage;

const GUESTS: usize = 1000;

/// The time between two disturbances: a killed client process, two reloads, an attach and a scrape.
const DISTURBANCE_INTERVAL: Duration = Duration::from_secs(5);

/// This many disturbances come before the first round without a pause, so that the heap of even a
/// short run has reached its working size.
const WARM_UP: usize = 100;

/// The run fails if what it waits for has not happened by then.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// How long to run. There are always at least four rounds, of about a minute each
    #[arg(long, default_value_t = 60)]
    minutes: u32,
    /// The command to test [default: a release build]
    #[arg(long, value_name = "PATH")]
    lrng: Option<PathBuf>,
    /// Be the client process of this number
    #[arg(long, hide = true)]
    client: Option<usize>,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(number) = args.client {
        return clients::run(number);
    }
    let lrng = match args.lrng {
        Some(path) => path.canonicalize()?,
        None => {
            tools::cargo("build --release -p lrng-cli").run()?;
            tools::target_dir()?.join("release/lrng")
        }
    };
    let dir = TempDir::new()?;
    let mut soak = Soak::start(&lrng, dir.path())?;
    (0..WARM_UP).try_for_each(|_| soak.disturb())?;
    let (started, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < usage::MIN_ROUNDS || started.elapsed().as_secs() / 60 < args.minutes.into()
    {
        let usage = soak.round().inspect_err(|_| soak.daemon.print_log())?;
        rounds.push(usage);
        let seconds = started.elapsed().as_secs();
        println!("round {:>3}, {seconds:>5} s: {usage}", rounds.len());
    }
    println!(
        "{GUESTS} guests, {} reloads, {} killed clients; a hang was reported after at most {:.0?}",
        2 * soak.disturbances,
        clients::CONNECTIONS * soak.disturbances,
        soak.slowest_report,
    );
    usage::judge(&rounds)?;
    println!("passed: memory, descriptors and threads have not grown");
    Ok(())
}

/// A child process that is killed when it is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = (self.0.kill(), self.0.wait());
    }
}

struct Soak {
    clients: Clients,
    daemon: Daemon,
    sources: Sources,
    disturbances: usize,
    disturbed_at: Instant,
    slowest_report: Duration,
    /// Each guest's bytes at the end of the last round.
    served: HashMap<String, u64>,
}

impl Soak {
    fn start(lrng: &Path, dir: &Path) -> Result<Self> {
        let sources = Sources::start(lrng, dir)?;
        let daemon = Daemon::start(lrng, dir, &config(false))?;
        Ok(Self {
            clients: Clients::start(dir)?,
            daemon,
            sources,
            disturbances: 0,
            disturbed_at: Instant::now(),
            slowest_report: Duration::ZERO,
            served: HashMap::new(),
        })
    }

    fn round(&mut self) -> Result<Usage> {
        let work = |problems: [&str; 2]| problems == ["", ""];
        self.disturb_until("the sources work", work)?;

        self.sources.hang()?;
        let hung_at = Instant::now();
        self.disturb_until("the hangs are reported", |problems| {
            problems.iter().all(|p| p.contains("given nothing"))
        })?;
        self.slowest_report = self.slowest_report.max(hung_at.elapsed());
        self.sources.recover()?;
        self.disturb_until("the sources recover from a hang", work)?;

        self.sources.kill();
        self.disturb_until("the dead sources are reported", |p| !p.contains(&""))?;
        self.sources.recover()?;
        self.disturb_until("the sources are opened again", work)?;

        self.sources.write_zeros()?;
        self.disturb_until("the zeros are reported", |[_, p]| p.contains("permanent"))?;
        self.daemon.pool("stop passed")?;
        self.sources.recover()?;
        self.daemon.pool("start passed")?;

        self.await_service()?;
        Usage::of(self.daemon.id())
    }

    /// Goes on until `holds` accepts the problems of the pools `fed` and `passed`.
    fn disturb_until(&mut self, what: &str, holds: impl Fn([&str; 2]) -> bool) -> Result<()> {
        wait_until(what, || {
            if self.disturbed_at.elapsed() >= DISTURBANCE_INTERVAL {
                self.disturb()?;
            }
            let pools = self.daemon.pools()?;
            Ok(holds(
                [1, 2].map(|at| pools[at]["problem"].as_str().unwrap_or("")),
            ))
        })
    }

    fn disturb(&mut self) -> Result<()> {
        self.disturbances += 1;
        self.disturbed_at = Instant::now();
        self.daemon.reload(&config(true))?;
        self.clients.replace_one()?;
        let guest = format!("attached{}", self.disturbances);
        self.daemon.pool(&format!("attach {guest} --pool fed"))?;
        self.daemon.scrape()?;
        self.daemon.pool(&format!("detach {guest}"))?;
        self.daemon.reload(&config(false))
    }

    /// Waits until every guest has one connection, and has had bytes since the last round.
    fn await_service(&mut self) -> Result<()> {
        wait_until("every guest is served on one connection", || {
            let pools = self.daemon.pools()?;
            let guests = pools.iter().filter_map(|pool| pool["guests"].as_array());
            let progress = |guest: &Value| {
                let (name, bytes) = (guest["name"].as_str()?, guest["served_bytes"].as_u64()?);
                let before = self.served.get(name).copied().unwrap_or(0);
                (guest["connections"] == 1 && bytes > before).then(|| (name.to_owned(), bytes))
            };
            let served: HashMap<_, _> = guests.flatten().filter_map(progress).collect();
            let is_done = served.len() == GUESTS;
            if is_done {
                self.served = served;
            }
            Ok(is_done)
        })
    }
}

fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !holds()? {
        ensure!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}

/// Three pools share the guests. Their rates are too low for the clients, so requests are queued.
/// The `altered` file has other rates, and one more pool with a source and a guest of its own.
fn config(altered: bool) -> String {
    let rate = if altered { 6000 } else { 8000 };
    let sources = [
        "name = 'own'",
        "name = 'fed'\nsource = 'unix:upstream/egd'",
        "name = 'passed'\nsource = './fifo'\npassthrough = true",
    ];
    let mut text = String::from("metrics = 'unix:metrics'\n");
    for (pool, source) in sources.iter().enumerate() {
        text += &format!("[[pool]]\n{source}\nrate = {rate}\n");
        text += "class = [{name = 'c0', rate = 3000}, {name = 'c1', rate = 2000}]\n";
        for guest in (pool..GUESTS).step_by(sources.len()) {
            let class = guest % 2;
            text += &format!(
                "[[pool.guest]]\nname = 'g{guest}'\nclass = 'c{class}'\nlisten = 'unix:g{guest}'\n"
            );
        }
    }
    if altered {
        text += "[[pool]]\nname = 'extra'\nsource = '/dev/urandom'\n\
                 guest = [{name = 'extra', listen = 'unix:extra'}]\n";
    }
    text
}
