//! One socket and its two buffers, which never grow.
//!
//! A peer that does not read fills the output, which stops its requests from being parsed, which
//! fills the input, which stops the socket from being read. From then on it costs nothing.

use std::io::Read;
use std::time::Duration;

use mio::event::Event;
use mio::{Registry, Token};
use socket2::Socket;
use zeroize::Zeroize;

use crate::net;
use crate::protocol::{MAX_REPLY, MAX_REQUEST};

const BUFFER: usize = 1024;
const _: () = assert!(BUFFER >= MAX_REQUEST && BUFFER >= MAX_REPLY);

/// A queue of bytes that erases those that leave it.
pub(super) struct Buffer {
    bytes: Box<[u8; BUFFER]>,
    start: usize,
    end: usize,
}

impl Buffer {
    fn new() -> Self {
        Self {
            bytes: Box::new([0; BUFFER]),
            start: 0,
            end: 0,
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    pub(super) fn room(&self) -> usize {
        BUFFER - self.bytes().len()
    }

    fn spare(&mut self) -> &mut [u8] {
        if self.start > 0 {
            let len = self.bytes().len();
            self.bytes.copy_within(self.start..self.end, 0);
            self.bytes[len..self.end].zeroize();
            (self.start, self.end) = (0, len);
        }
        &mut self.bytes[self.end..]
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.spare()[..bytes.len()].copy_from_slice(bytes);
        self.end += bytes.len();
    }

    pub(super) fn consume(&mut self, len: usize) {
        self.bytes[self.start..][..len].zeroize();
        self.start += len;
    }

    fn clear(&mut self) {
        self.consume(self.bytes().len());
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.clear();
    }
}

/// A request for bytes that is in the queue.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub bytes: usize,
    pub since: Duration,
}

pub(super) struct Connection {
    socket: Socket,
    token: Token,
    pub input: Buffer,
    pub output: Buffer,
    /// Bytes to be sent before the next request is read: QEMU's greeting, or the rest of a reply.
    pub owed: usize,
    pub pending: Option<Pending>,
    /// Whether it is in its guest's list of those with work to do.
    pub is_listed: bool,
    readable: bool,
    writable: bool,
    watches_writes: bool,
    /// No more requests will be read. Those in `input` are still answered.
    has_ended: bool,
    /// The peer has stopped writing, and has not been probed yet: see `split_pending`.
    may_be_gone: bool,
    /// No reply can be delivered. Data that the peer added before it left still counts.
    is_gone: bool,
}

impl Connection {
    /// Takes a socket into the event loop. One that `is_dialing` is not used until it connects.
    pub(super) fn new(
        socket: Socket,
        is_dialing: bool,
        registry: &Registry,
        token: Token,
    ) -> std::io::Result<Self> {
        net::watch(registry, &socket, token)?;
        if is_dialing {
            net::watch_writes(registry, &socket, token)?;
        }
        Ok(Self {
            socket,
            token,
            input: Buffer::new(),
            output: Buffer::new(),
            owed: 0,
            pending: None,
            is_listed: false,
            readable: !is_dialing,
            writable: !is_dialing,
            watches_writes: is_dialing,
            has_ended: false,
            may_be_gone: false,
            is_gone: false,
        })
    }

    pub(super) fn note(&mut self, event: &Event) {
        self.is_gone |= event.is_write_closed() || event.is_error();
        self.readable |= event.is_readable() || event.is_read_closed() || self.is_gone;
        self.writable |= event.is_writable();
        self.may_be_gone |= event.is_read_closed();
    }

    /// A TCP peer that has died looks like one that has only stopped writing, until it is sent
    /// something. So the first byte of its reply is queued alone, and a dead peer costs its guest
    /// one byte. Returns whether the pending request has changed.
    pub(super) fn split_pending(&mut self) -> bool {
        match &mut self.pending {
            Some(pending) if self.may_be_gone && pending.bytes > 1 => {
                self.owed += std::mem::replace(&mut pending.bytes, 1) - 1;
                self.may_be_gone = false;
                true
            }
            _ => false,
        }
    }

    pub(super) fn is_gone(&self) -> bool {
        self.is_gone
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Reads and answers nothing more.
    pub(super) fn end(&mut self) {
        self.has_ended = true;
        self.input.clear();
    }

    /// Whether the socket may hold bytes for which there is room.
    pub(super) fn can_receive(&self) -> bool {
        self.readable && !self.has_ended && self.input.room() > 0
    }

    pub(super) fn receive(&mut self) {
        if self.can_receive() {
            match self.socket.read(self.input.spare()) {
                Err(error) if net::is_transient(&error) => self.readable = false,
                Ok(0) | Err(_) => self.has_ended = true,
                Ok(len) => self.input.end += len,
            }
        }
    }

    pub(super) fn flush(&mut self, registry: &Registry) {
        while self.writable && !self.is_gone && !self.output.bytes().is_empty() {
            match net::send(&self.socket, self.output.bytes()) {
                Ok(len) => self.output.consume(len),
                Err(error) if net::is_transient(&error) => {
                    self.writable = false;
                    if !std::mem::replace(&mut self.watches_writes, true) {
                        self.is_gone =
                            net::watch_writes(registry, &self.socket, self.token).is_err();
                    }
                }
                Err(_) => self.is_gone = true,
            }
        }
        if self.is_gone {
            self.readable = true;
            self.output.clear();
        }
    }
}
