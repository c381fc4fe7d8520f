//! The guests' clients. They are processes of their own, so that they can be killed.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{GUESTS, Process};

/// Each process is the client of this many guests.
pub const CONNECTIONS: usize = 100;

/// A client asks for 255 bytes at this interval, unless it is still owed as many.
const PAUSE: Duration = Duration::from_secs(1);

pub struct Clients {
    dir: PathBuf,
    /// Each with its number, oldest first.
    processes: VecDeque<(usize, Process)>,
}

impl Clients {
    pub fn start(dir: &Path) -> Result<Self> {
        let mut clients = Self {
            dir: dir.into(),
            processes: VecDeque::new(),
        };
        (0..GUESTS / CONNECTIONS).try_for_each(|number| clients.spawn(number))?;
        Ok(clients)
    }

    /// Kills the oldest process, and starts another for its guests.
    pub fn replace_one(&mut self) -> Result<()> {
        let (number, mut process) = self.processes.pop_front().context("there is no client")?;
        ensure!(process.0.try_wait()?.is_none(), "a client was cut off");
        drop(process);
        self.spawn(number)
    }

    fn spawn(&mut self, number: usize) -> Result<()> {
        // This path stays valid if a build replaces the program during the run.
        let child = Command::new("/proc/self/exe")
            .args(["soak", "--client", &number.to_string()])
            .current_dir(&self.dir)
            .spawn()?;
        self.processes.push_back((number, Process(child)));
        Ok(())
    }
}

/// The body of a client process. It ends only if the daemon cuts it off or sends too much.
pub fn run(number: usize) -> Result<()> {
    let mut connections = Vec::new();
    for guest in number * CONNECTIONS..(number + 1) * CONNECTIONS {
        let stream = UnixStream::connect(format!("g{guest}"))?;
        stream.set_nonblocking(true)?;
        connections.push((stream, 0_usize));
    }
    loop {
        for (stream, owed) in &mut connections {
            match stream.read(&mut [0; 512]) {
                Ok(0) => bail!("the daemon closed a connection"),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                read => *owed = owed.checked_sub(read?).context("too many bytes came")?,
            }
            if *owed == 0 {
                stream.write_all(&[2, 255])?;
                *owed = 255;
            }
        }
        thread::sleep(PAUSE);
    }
}
