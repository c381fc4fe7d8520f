//! A server in a directory of its own.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use lrng_egd::control::{self, Command};
use lrng_egd::report::{self, Report};
use lrng_egd::{Config, Handle, Server};
use tempfile::TempDir;

/// A test fails if what it waits for has not happened by then.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Daemon {
    running: Option<(Handle, JoinHandle<anyhow::Result<()>>)>,
    dir: TempDir,
    /// Takes effect at the next restart.
    pub state_dir: Option<PathBuf>,
}

/// A pool `p` with these settings, and guests that listen on their own names.
pub fn pool(settings: &str, guests: &[(&str, &str)]) -> String {
    let guest = |(name, rest): &(&str, &str)| {
        format!("[[pool.guest]]\nname = '{name}'\nlisten = 'unix:{name}'\n{rest}\n")
    };
    let guests: String = guests.iter().map(guest).collect();
    format!("[[pool]]\nname = 'p'\n{settings}\n{guests}")
}

impl Daemon {
    pub fn start(config: &str) -> Self {
        let mut daemon = Self {
            running: None,
            dir: TempDir::new().unwrap(),
            state_dir: None,
        };
        daemon.write(config);
        daemon.restart();
        daemon
    }

    pub fn write(&self, config: &str) {
        fs::write(self.path("egd.toml"), config).unwrap();
    }

    pub fn restart(&mut self) {
        self.quit();
        let config = Config::load(&self.path("egd.toml"), None).unwrap();
        let config = config.with_state_dir(self.state_dir.clone());
        let server = Server::new(config, Some(&self.path("control.sock"))).unwrap();
        self.running = Some((server.handle(), thread::spawn(|| server.run())));
    }

    pub fn quit(&mut self) {
        if let Some((handle, thread)) = self.running.take() {
            handle.quit().unwrap();
            thread.join().unwrap().unwrap();
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn connect(&self, socket: &str) -> UnixStream {
        let stream = UnixStream::connect(self.path(socket)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    pub fn send(&self, command: Command) -> Result<Report, String> {
        control::send(&self.path("control.sock"), &command).map_err(|error| format!("{error:#}"))
    }

    pub fn reload(&self, config: &str) -> Result<Report, String> {
        self.write(config);
        self.send(Command::Reload)
    }

    pub fn pool(&self) -> report::Pool {
        self.send(Command::Report).unwrap().pools.remove(0)
    }

    pub fn guest(&self, name: &str) -> report::Guest {
        self.send(Command::Report)
            .unwrap()
            .guest(name)
            .unwrap()
            .clone()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.quit();
        }
    }
}

/// Sends `request`, and reads a reply of `len` bytes.
pub fn ask(mut stream: impl Read + Write, request: &[u8], len: usize) -> Vec<u8> {
    stream.write_all(request).unwrap();
    let mut reply = vec![0; len];
    stream.read_exact(&mut reply).unwrap();
    reply
}

/// Whether the connection is open and nothing comes on it for a moment.
pub fn is_silent(mut stream: &UnixStream) -> bool {
    stream
        .set_read_timeout(Some(Duration::from_millis(100)))
        .unwrap();
    let read = stream.read(&mut [0]);
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it did not happen");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}
