//! A connection to an EGD server that is a source.
//!
//! A server answers a request only when it has all the bytes. So a slow server that was asked for 255
//! would be silent for long enough to count as hung. Requests are small until the server has shown
//! that it is fast.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::event::PollFlags;
use socket2::Socket;

use crate::protocol::Request;
use crate::{Address, net};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A server that gives one byte a second answers this well before it counts as hung.
const SMALL_REQUEST: u8 = 8;

/// A server is fast if it gave this many bytes within this time. That is more than the burst of one
/// of our own slow classes.
const FAST: (usize, Duration) = (1024, Duration::from_secs(1));

pub(super) struct Upstream {
    socket: Socket,
    request_len: u8,
    /// The bytes of the last requests, and when those were sent.
    asked: (usize, Instant),
    /// How many of those bytes have not come yet.
    owed: usize,
}

impl Upstream {
    pub(super) fn connect(address: &Address) -> Result<Self> {
        let socket = net::dial(address)?;
        ensure!(
            net::wait(&socket, PollFlags::OUT, CONNECT_TIMEOUT)?,
            "it does not answer"
        );
        if let Some(error) = socket.take_error()? {
            return Err(error.into());
        }
        Ok(Self {
            socket,
            request_len: SMALL_REQUEST,
            asked: (0, Instant::now()),
            owed: 0,
        })
    }

    pub(super) fn socket(&self) -> &Socket {
        &self.socket
    }

    /// Asks for `len` bytes, unless earlier requests are still unanswered.
    pub(super) fn ask(&mut self, len: usize) -> Result<()> {
        if self.owed > 0 {
            return Ok(());
        }
        let (mut requests, step) = (Vec::new(), usize::from(self.request_len));
        for start in (0..len).step_by(step) {
            Request::Read(step.min(len - start) as u8).encode(&mut requests);
        }
        let sent = net::send(&self.socket, &requests)?;
        ensure!(sent == requests.len(), "it does not read requests");
        (self.asked, self.owed) = ((len, Instant::now()), len);
        Ok(())
    }

    pub(super) fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.socket.read(out)?;
        // A server that takes us for QEMU sends more than we asked for.
        self.owed = self.owed.saturating_sub(len);
        let (asked, since) = self.asked;
        let is_fast = asked >= FAST.0 && since.elapsed() <= FAST.1;
        self.request_len = if is_fast { u8::MAX } else { SMALL_REQUEST };
        Ok(len)
    }
}
