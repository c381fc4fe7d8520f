//! The control socket's protocol: a line of JSON each way, on a connection of its own.
//!
//! A command that has timed out never takes effect. The daemon sends one space just before it makes
//! a change, and abandons the change if that fails. A client that gives up shuts its socket down,
//! and then looks for that space once more. So both sides agree on which came first.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use serde::{Deserialize, Serialize};
use socket2::{Domain, SockAddr, Socket, Type};

use crate::Endpoint;
use crate::report::Report;

/// How long a client waits. libvirt's hook must not hold up a guest for ever.
const TIMEOUT: Duration = Duration::from_secs(10);

/// What the daemon is asked to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    /// Nothing but report.
    Report,
    /// Open a stopped pool's source afresh, and serve its guests.
    Start(String),
    /// Close a pool's source. Its guests stay connected, and wait.
    Stop(String),
    /// Read the configuration file again.
    Reload,
    /// Add a guest. It is refused if one of that name is attached with other settings.
    Attach(Attachment),
    /// Add a guest, or change one that was attached before.
    Replace(Attachment),
    /// Remove an attached guest.
    Detach(String),
}

/// A guest that is added while the daemon runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// Its name, unique in the daemon.
    pub name: String,
    /// By default the only pool, or the one named `default`.
    pub pool: Option<String>,
    /// A class of that pool.
    pub class: Option<String>,
    /// By default the daemon listens on `NAME.sock` in its directory.
    pub endpoint: Option<Endpoint>,
    /// Whether the peer is QEMU, which gets bytes as it connects.
    #[serde(default)]
    pub qemu: bool,
}

/// The state after a command, or why it was refused.
pub(crate) type Reply = Result<Report, String>;

/// Has the daemon at `socket` carry out a command, and returns its state after that.
pub fn send(socket: &Path, command: &Command) -> Result<Report> {
    let at = socket.display();
    let failure = |error: io::Error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => anyhow!(
            "no daemon answers at {at} (name its socket with --control or LRNG_CONTROL: by default \
             `lrng serve --config` has control.sock beside its file, and `--socket` has none): \
             {error}"
        ),
        ErrorKind::WouldBlock => anyhow!(
            "the daemon at {at} did not answer within {} s, so the command is cancelled",
            TIMEOUT.as_secs()
        ),
        ErrorKind::UnexpectedEof => anyhow!("the daemon at {at} closed the connection"),
        _ => anyhow!("cannot reach the daemon at {at}: {error}"),
    };
    let mut stream = connect(socket).map_err(failure)?;
    let line = serde_json::to_string(command)? + "\n";
    stream.write_all(line.as_bytes()).map_err(failure)?;
    let first = first_byte(&stream).map_err(failure)?;
    let reply: Reply =
        serde_json::from_reader(BufReader::new(first.chain(stream))).with_context(|| {
            format!("the daemon at {at} has taken the command, but its reply cannot be read")
        })?;
    reply.map_err(Error::msg)
}

fn connect(path: &Path) -> io::Result<UnixStream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    // This also limits the wait for a place in the daemon's backlog.
    socket.set_write_timeout(Some(TIMEOUT))?;
    socket.connect(&SockAddr::unix(path)?)?;
    Ok(socket.into())
}

/// Waits for the reply to begin, and cancels the command if it does not.
fn first_byte(mut stream: &UnixStream) -> io::Result<[u8; 1]> {
    let mut byte = [0];
    if let Err(error) = stream.read_exact(&mut byte) {
        let last_look = stream.shutdown(Shutdown::Both);
        last_look
            .and_then(|()| stream.read_exact(&mut byte))
            .or(Err(error))?;
    }
    Ok(byte)
}
