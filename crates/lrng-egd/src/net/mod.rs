//! Non-blocking sockets of both families behind one type.

mod access;
mod listener;

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use rustix::event::{PollFd, PollFlags, Timespec};
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

pub(crate) use access::Access;
pub use access::Mode;
pub(crate) use listener::Listener;

use crate::Address;

/// What the kernel may queue for a client that does not read. It doubles the figure.
const SEND_BUFFER: usize = 16 * 1024;

/// How often a silent TCP peer is probed, so that a dead one gives up its connection.
const KEEPALIVE: Duration = Duration::from_secs(10);

fn open(address: &Address) -> io::Result<(Socket, SockAddr)> {
    let (domain, address) = match address {
        Address::Unix(path) => (Domain::UNIX, SockAddr::unix(path)?),
        Address::Tcp(address) => (Domain::for_address(*address), (*address).into()),
    };
    Ok((
        Socket::new(domain, Type::STREAM.nonblocking(), None)?,
        address,
    ))
}

fn tune(socket: &Socket, address: &Address) -> io::Result<()> {
    if let Address::Tcp(_) = address {
        socket.set_tcp_nodelay(true)?;
        let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
        socket.set_tcp_keepalive(&keepalive.with_interval(KEEPALIVE))?;
    }
    socket.set_send_buffer_size(SEND_BUFFER)
}

/// Starts to connect. The socket turns writable when that has succeeded or failed.
pub(crate) fn dial(address: &Address) -> io::Result<Socket> {
    let (socket, target) = open(address)?;
    tune(&socket, address)?;
    match socket.connect(&target) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket),
    }
}

/// Writes without raising SIGPIPE.
pub(crate) fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(bytes, libc::MSG_NOSIGNAL)
}

/// Has the event loop report on `socket`, until that is closed.
pub(crate) fn watch(registry: &Registry, socket: &Socket, token: Token) -> io::Result<()> {
    registry.register(
        &mut SourceFd(&socket.as_raw_fd()),
        token,
        Interest::READABLE,
    )
}

/// Adds room to write to what is reported. It is not the rule, since every read by the peer would
/// wake the loop.
pub(crate) fn watch_writes(registry: &Registry, socket: &Socket, token: Token) -> io::Result<()> {
    let both = Interest::READABLE | Interest::WRITABLE;
    registry.reregister(&mut SourceFd(&socket.as_raw_fd()), token, both)
}

/// Whether one of `events`, an error or a hang-up comes within `timeout`.
pub(crate) fn wait(fd: impl AsFd, events: PollFlags, timeout: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
    match rustix::event::poll(&mut [PollFd::new(&fd, events)], Some(&timeout)) {
        Err(rustix::io::Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Whether a socket that listens on `[::]` takes IPv4's port too.
pub(crate) fn is_dual_stack() -> bool {
    let only_v6 = Socket::new(Domain::IPV6, Type::STREAM, None).and_then(|new| new.only_v6());
    matches!(only_v6, Ok(false))
}

/// Whether an error only means "not now".
pub(crate) fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
