//! The control and metrics sockets. Each client gets a thread, so that a slow one delays no guest.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mio::Registry;
use rustix::event::PollFlags;
use socket2::Socket;

use super::Handle;
use super::token::Target;
use crate::control::{Command, Reply};
use crate::net::{self, Access, Listener};
use crate::{Address, descriptors, metrics};

/// Clients that are served at once. The others wait to be accepted.
const MAX_CLIENTS: usize = 16;

/// How long a client may stay silent, or leave the reply unread.
const TIMEOUT: Duration = Duration::from_secs(5);

const MAX_REQUEST: u64 = 16 * 1024;

#[derive(Clone, Copy)]
pub(super) enum Service {
    Control,
    Metrics,
}

/// The control socket or the metrics socket.
pub(super) struct AdminSocket {
    listener: Listener,
    service: Service,
    /// Each client's thread holds a reference.
    clients: Arc<()>,
    /// Whether a client is waiting because the last attempt to accept it failed.
    pub is_failing: bool,
}

impl AdminSocket {
    pub(super) fn open(address: &Address, service: Service, registry: &Registry) -> Result<Self> {
        let listener = Listener::bind(address, Access::default())?;
        net::watch(registry, listener.socket(), Target::Daemon.into())?;
        Ok(Self {
            listener,
            service,
            clients: Arc::default(),
            is_failing: false,
        })
    }

    pub(super) fn address(&self) -> &Address {
        self.listener.address()
    }

    /// Creates the socket again if its file has been deleted.
    pub(super) fn restore(&mut self, registry: &Registry) -> Result<()> {
        match self.listener.is_lost() {
            true => self.listener.rebind(registry, Target::Daemon.into()),
            false => Ok(()),
        }
    }

    /// Accepts the clients that wait, up to the limit.
    pub(super) fn accept(&mut self, handle: &Handle) {
        let accepted = self.try_accept(handle);
        let was_failing = std::mem::replace(&mut self.is_failing, accepted.is_err());
        if let (Err(error), false) = (accepted, was_failing) {
            log::warn!("cannot accept on {}: {error}", self.address());
        }
    }

    fn try_accept(&self, handle: &Handle) -> io::Result<()> {
        let reserve = match self.service {
            Service::Control => descriptors::LEFT_BY_CONTROL,
            Service::Metrics => descriptors::LEFT_BY_METRICS,
        };
        for _ in Arc::strong_count(&self.clients)..=MAX_CLIENTS {
            let Some(socket) = self.listener.accept(reserve)? else {
                break;
            };
            let (service, slot, handle) = (self.service, self.clients.clone(), handle.clone());
            thread::Builder::new().spawn(move || {
                if let Err(error) = serve(service, socket.into(), &handle) {
                    log::debug!("a control or metrics connection failed: {error:#}");
                }
                drop(slot);
                // Another client may be waiting for the slot. If this fails, the next one to
                // connect wakes the event loop.
                let _ = handle.waker.wake();
            })?;
        }
        Ok(())
    }
}

/// The connection on which a command came. A signal's command has none, and is never cancelled.
#[derive(Default)]
pub(super) struct Requester(Option<Arc<Socket>>);

impl Requester {
    const GONE: &str = "the command was cancelled, because its client gave up waiting";

    /// Fails if the client has given up.
    pub(super) fn check(&self) -> Result<()> {
        if let Some(socket) = &self.0 {
            let has_hung_up = net::wait(socket, PollFlags::empty(), Duration::ZERO)?;
            ensure!(!has_hung_up, Self::GONE);
        }
        Ok(())
    }

    /// Tells the client that its change is being made, and fails if the client has given up.
    pub(super) fn confirm(&self) -> Result<()> {
        if let Some(socket) = &self.0 {
            let flags = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
            socket.send_with_flags(b" ", flags).context(Self::GONE)?;
        }
        Ok(())
    }
}

fn serve(service: Service, socket: Arc<Socket>, handle: &Handle) -> Result<()> {
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    socket.set_write_timeout(Some(TIMEOUT))?;
    let request = BufReader::new((&*socket).take(MAX_REQUEST));
    let mut out = BufWriter::new(&*socket);
    match service {
        Service::Control => control(request, &mut out, Requester(Some(socket.clone())), handle)?,
        Service::Metrics => http(request, &mut out, handle)?,
    }
    out.flush()?;
    Ok(socket.shutdown(Shutdown::Write)?)
}

fn control(
    mut request: impl BufRead,
    out: &mut impl Write,
    requester: Requester,
    handle: &Handle,
) -> Result<()> {
    let mut line = Vec::new();
    request.read_until(b'\n', &mut line)?;
    let reply: Reply = match serde_json::from_slice(&line) {
        Ok(command) => (handle.send_for(requester, command)).map_err(|error| format!("{error:#}")),
        Err(error) => Err(format!("cannot read the command: {error}")),
    };
    serde_json::to_writer(&mut *out, &reply)?;
    Ok(writeln!(out)?)
}

fn http(mut request: impl BufRead, out: &mut impl Write, handle: &Handle) -> Result<()> {
    let mut head = Vec::new();
    let (status, body) = loop {
        ensure!(
            request.read_until(b'\n', &mut head)? > 0,
            "the request is cut short"
        );
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        match parsed.parse(&head) {
            Ok(httparse::Status::Partial) => continue,
            Ok(_) => {}
            Err(error) => break ("400 Bad Request", format!("{error}\n")),
        }
        break match (
            parsed.method,
            parsed.path.and_then(|path| path.split('?').next()),
        ) {
            (Some("GET"), Some("/metrics")) => {
                // The page is made twice, so that it is never held in memory.
                let (report, mut length) = (handle.send(Command::Report)?, Length(0));
                metrics::write(&report, &mut length)?;
                write_head(out, "200 OK", length.0)?;
                return Ok(metrics::write(&report, out)?);
            }
            _ => ("404 Not Found", "Only GET /metrics is served.\n".into()),
        };
    };
    write_head(out, status, body.len())?;
    Ok(out.write_all(body.as_bytes())?)
}

fn write_head(out: &mut impl Write, status: &str, length: usize) -> io::Result<()> {
    write!(
        out,
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {length}\r\nConnection: close\r\n\r\n"
    )
}

/// Counts the bytes that are written to it.
struct Length(usize);

impl Write for Length {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
