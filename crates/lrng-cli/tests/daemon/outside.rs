//! Outside sources that hang, die and come back while nothing is drawn from their pools.
//!
//! A hang takes up to 25 s to show, so one daemon has a pool for every case.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode, OFlags, fcntl_setfl, mkfifoat};
use rustix::pty::{self, OpenptFlags};
use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Daemon, draw};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Fifo,
    Serial,
    Unix,
    Tcp,
}

/// A source that gives bytes only while it is pumped.
struct Source {
    kind: Kind,
    path: PathBuf,
    tcp: TcpListener,
    unix: Option<UnixListener>,
    /// The end that this test writes to.
    end: Option<File>,
}

impl Source {
    fn new(kind: Kind, path: PathBuf) -> Self {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        tcp.set_nonblocking(true).unwrap();
        let mut source = Self {
            kind,
            path,
            tcp,
            unix: None,
            end: None,
        };
        source.create();
        source
    }

    fn name(&self) -> String {
        match self.kind {
            Kind::Fifo | Kind::Serial => self.path.display().to_string(),
            Kind::Unix => format!("unix:{}", self.path.display()),
            Kind::Tcp => format!("tcp:{}", self.tcp.local_addr().unwrap()),
        }
    }

    fn create(&mut self) {
        match self.kind {
            Kind::Fifo => mkfifo(&self.path),
            Kind::Serial => {
                let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
                let master = pty::openpt(flags).unwrap();
                pty::unlockpt(&master).unwrap();
                let name = pty::ptsname(&master, Vec::new()).unwrap();
                symlink(OsStr::from_bytes(name.as_bytes()), &self.path).unwrap();
                self.adopt(master);
            }
            Kind::Unix => {
                let listener = self.unix.insert(UnixListener::bind(&self.path).unwrap());
                listener.set_nonblocking(true).unwrap();
            }
            Kind::Tcp => {}
        }
    }

    /// A TCP server keeps its port, which another test might take, and only closes its connection.
    fn destroy(&mut self) {
        if !matches!(self.kind, Kind::Tcp) {
            fs::remove_file(&self.path).unwrap();
        }
        (self.end, self.unix) = (None, None);
    }

    fn adopt(&mut self, end: impl Into<OwnedFd>) {
        let end = end.into();
        fcntl_setfl(&end, OFlags::NONBLOCK).unwrap();
        self.end = Some(end.into());
    }

    /// A server answers the requests that have come. Other sources fill the kernel's buffer.
    fn pump(&mut self) {
        if let Ok((stream, _)) = self.tcp.accept() {
            self.adopt(stream);
        }
        if let Some(Ok((stream, _))) = self.unix.as_ref().map(UnixListener::accept) {
            self.adopt(stream);
        }
        if matches!(self.kind, Kind::Fifo) && self.end.is_none() {
            self.end = open_writer(&self.path).ok();
        }
        let Some(end) = &mut self.end else { return };
        let len = match self.kind {
            Kind::Fifo | Kind::Serial => 64 * 1024,
            Kind::Unix | Kind::Tcp => {
                let mut requests = [0; 128];
                let len = end.read(&mut requests).unwrap_or(0);
                requests[..len].chunks(2).map(|r| usize::from(r[1])).sum()
            }
        };
        // The daemon may not have opened it yet, or may have closed it.
        let _ = end.write(&random(len));
    }
}

fn mkfifo(path: &Path) {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR).unwrap();
}

/// Fails while the FIFO has no reader.
fn open_writer(path: &Path) -> std::io::Result<File> {
    (File::options().write(true).custom_flags(libc::O_NONBLOCK)).open(path)
}

fn random(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    lrng::fill(&mut bytes).unwrap();
    bytes
}

fn problem(pool: &Value) -> &str {
    pool["problem"].as_str().unwrap_or("")
}

/// Pumps `sources` until `holds` for every pool and its number.
#[track_caller]
fn await_pools(daemon: &Daemon, sources: &mut [Source], holds: impl Fn(usize, &Value) -> bool) {
    let started = Instant::now();
    loop {
        let report: Value =
            serde_json::from_str(&daemon.pool(&["list", "--json"]).unwrap()).unwrap();
        let mut pools = report["pools"].as_array().unwrap().iter().enumerate();
        let Some((_, pool)) = pools.find(|(number, pool)| !holds(*number, pool)) else {
            return;
        };
        assert!(started.elapsed() < PATIENCE, "{pool}");
        for _ in 0..20 {
            sources.iter_mut().for_each(Source::pump);
            thread::sleep(Duration::from_millis(10));
        }
    }
}

#[test]
fn every_kind_of_source_is_reported_and_reopened_when_it_hangs_or_dies_in_an_idle_pool() {
    let dir = TempDir::new().unwrap();
    let (mut sources, mut config) = (Vec::new(), String::new());
    // The first eight will hang, and the others die.
    let kinds = [Kind::Fifo, Kind::Serial, Kind::Unix, Kind::Tcp].repeat(4);
    for (number, kind) in kinds.into_iter().enumerate() {
        let source = Source::new(kind, dir.path().join(number.to_string()));
        let (name, passthrough) = (source.name(), number % 8 < 4);
        config += &format!(
            "[[pool]]\nname = '{kind:?}{number}'\nsource = '{name}'\npassthrough = {passthrough}\n"
        );
        sources.push(source);
    }
    let daemon = Daemon::with_config(&config);
    let is_full_and_up = |_, pool: &Value| {
        let count = |name: &str| pool[name].as_u64().unwrap();
        count("ready_bytes") > 96 * 1024 && count("source_bytes") > 1024 && problem(pool).is_empty()
    };
    await_pools(&daemon, &mut sources, is_full_and_up);
    let threads = daemon.status("Threads");

    sources[8..].iter_mut().for_each(Source::destroy);
    await_pools(&daemon, &mut [], |number, pool| match number {
        ..8 => problem(pool).ends_with("it has given nothing for 15 s"),
        _ => !problem(pool).is_empty(),
    });

    // What hangs stays open and silent, so only a source that is opened again can recover.
    let _hung: Vec<_> = sources.iter_mut().map(|source| source.end.take()).collect();
    sources[..8].iter_mut().for_each(Source::destroy);
    sources.iter_mut().for_each(Source::create);
    await_pools(&daemon, &mut sources, is_full_and_up);
    // The thread that has just answered `lrng pool` may take a moment to end.
    await_pools(&daemon, &mut sources, |_, _| {
        daemon.status("Threads") <= threads
    });
}

#[test]
fn a_fifo_is_served_byte_for_byte_from_one_writer_after_another() {
    let dir = TempDir::new().unwrap();
    let fifo = dir.path().join("fifo");
    mkfifo(&fifo);
    let daemon = Daemon::with_config(&format!(
        "[[pool]]\nname = 'p'\nsource = {fifo:?}\npassthrough = true\n\
         guest = [{{name = 'g', listen = 'unix:g'}}]"
    ));
    let client = daemon.connect("g");
    for is_replaced in [false, false, true] {
        await_pools(&daemon, &mut [], |_, p| problem(p).ends_with("no writer"));
        if is_replaced {
            mkfifo(&dir.path().join("new"));
            fs::rename(dir.path().join("new"), &fifo).unwrap();
        }
        let data = random(2048);
        // Unless the FIFO is new, the daemon has it open, and this cannot block.
        assert!(is_replaced || open_writer(&fifo).is_ok());
        let mut writer = File::options().write(true).open(&fifo).unwrap();
        writer.write_all(&data).unwrap();
        data.chunks(64)
            .for_each(|part| assert_eq!(draw(&client), part));
        await_pools(&daemon, &mut [], |_, pool| problem(pool).is_empty());
    }
}
