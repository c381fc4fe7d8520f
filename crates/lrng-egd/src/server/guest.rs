//! A guest: its socket, its connections, and the answers to their requests.
//!
//! The guest is the unit of fairness. It has one request in the shaper's queue and one place in
//! the event loop's round, and its connections take turns at both.

use std::collections::VecDeque;
use std::time::Duration;

use lrng_core::EntropyBits;
use mio::Registry;
use mio::event::Event;
use slab::Slab;
use socket2::Socket;

use super::connection::{Connection, Pending};
use super::pool::{Pool, new_grant};
use super::token::Target;
use crate::descriptors::{self, Reserve};
use crate::net::{self, Listener};
use crate::protocol::{MAX_REPLY, Request};
use crate::shaper::Leaf;
use crate::{config, report};

/// The most requests that are answered in one turn.
const TURN: usize = 16;

/// What QEMU gets as it connects, for a request that an earlier daemon left unanswered. Linux asks
/// for 64 bytes at a time; this covers a driver that asks for a page.
const GREETING: usize = 4096;

/// A request that draws no bytes is a *chore*, which no rate limits. A guest gets this many in each
/// period, or 10,000 a second.
const CHORES: u32 = 200;
const CHORE_PERIOD: Duration = Duration::from_millis(20);

/// The requests of a client that has gone are only searched for added data. This many bytes of them
/// count as one chore, so that a full socket is emptied in about 0.1 s.
const SKIPPED_PER_CHORE: usize = 256;

/// The pause before the next attempt to connect, or to accept after an error.
const RETRY: Duration = Duration::from_secs(1);

/// What a guest works with during its turn.
pub(super) struct Context<'a> {
    pub pool: &'a mut Pool,
    pub registry: &'a Registry,
    pub reserve: Reserve,
    pub now: Duration,
}

/// What became of a connection in its turn.
enum Progress {
    /// It has more to do.
    Busy,
    /// It waits for the peer or for the shaper.
    Blocked,
    Done,
}

pub(super) struct Guest {
    key: usize,
    pub spec: config::Guest,
    pub leaf: Leaf,
    /// `None` if the daemon connects to the guest.
    pub listener: Option<Listener>,
    pub totals: report::Totals,
    /// Whether it is in the event loop's round.
    pub is_scheduled: bool,
    connections: Slab<Connection>,
    /// The connections with work to do, and those with a pending request, in order.
    busy: VecDeque<usize>,
    waiting: VecDeque<usize>,
    /// Whether a connection may wait to be accepted.
    is_called: bool,
    is_dialing: bool,
    open_at: Duration,
    /// Why the last attempt to accept or to connect failed on the daemon's side.
    open_error: Option<String>,
    chores: u32,
    period_end: Duration,
}

impl Guest {
    pub(super) fn new(
        key: usize,
        spec: config::Guest,
        leaf: Leaf,
        listener: Option<Listener>,
    ) -> Self {
        Self {
            key,
            spec,
            leaf,
            listener,
            totals: report::Totals::default(),
            is_scheduled: false,
            connections: Slab::new(),
            busy: VecDeque::new(),
            waiting: VecDeque::new(),
            is_called: false,
            is_dialing: false,
            open_at: Duration::ZERO,
            open_error: None,
            chores: 0,
            period_end: Duration::ZERO,
        }
    }

    pub(super) fn note_call(&mut self) {
        self.is_called = true;
    }

    pub(super) fn note(&mut self, id: usize, event: &Event) {
        if let Some(connection) = self.connections.get_mut(id) {
            connection.note(event);
            if std::mem::take(&mut self.is_dialing) && !connection.is_gone() {
                self.welcome(id);
            }
            self.list(id);
        }
    }

    /// When it next has work to do, unless an event or the shaper gives it some sooner.
    pub(super) fn due_at(&self) -> Option<Duration> {
        let rested = if self.chores < CHORES {
            Duration::ZERO
        } else {
            self.period_end
        };
        let work = (!self.busy.is_empty()).then_some(rested);
        work.into_iter()
            .chain(self.would_open().then_some(self.open_at))
            .min()
    }

    /// Does a bounded amount of work.
    pub(super) fn take_turn(&mut self, context: &mut Context) {
        if self.would_open() && context.now >= self.open_at {
            self.open(context);
        }
        if context.now >= self.period_end {
            (self.chores, self.period_end) = (0, context.now + CHORE_PERIOD);
        }
        if self.chores < CHORES
            && let Some(id) = self.busy.pop_front()
        {
            self.connections[id].is_listed = false;
            match self.advance(id, context) {
                Progress::Busy => self.list(id),
                Progress::Blocked => {}
                Progress::Done => self.close(id, context),
            }
        }
    }

    /// The size of the request that is first in its queue.
    pub(super) fn wants(&self) -> Option<usize> {
        Some(self.connections[*self.waiting.front()?].pending?.bytes)
    }

    /// Answers the request that is first in its queue. Room for the answer was kept.
    pub(super) fn deliver(&mut self, bytes: &[u8], context: &mut Context) {
        let id = self
            .waiting
            .pop_front()
            .expect("the shaper serves only those who wait");
        let connection = &mut self.connections[id];
        let pending = connection
            .pending
            .take()
            .expect("a waiting connection has a request");
        connection.output.push(bytes);
        self.totals.wait_seconds += (context.now - pending.since).as_secs_f64();
        self.count(bytes.len(), context);
        context.pool.shaper.queue(self.leaf, self.wants());
        self.list(id);
    }

    pub(super) fn report(&self, pool: &Pool) -> report::Guest {
        report::Guest {
            name: self.spec.name.clone(),
            class: pool.class_name(self.spec.class),
            endpoint: self.spec.endpoint.clone(),
            qemu: self.spec.qemu,
            trusted: self.spec.trusted,
            attached: self.spec.attached,
            problem: self.open_error.clone().filter(|_| self.would_open()),
            connections: self.connections.len() as u64 - u64::from(self.is_dialing),
            waiting_requests: self.waiting.len() as u64,
            totals: self.totals.clone(),
        }
    }

    fn list(&mut self, id: usize) {
        if !std::mem::replace(&mut self.connections[id].is_listed, true) {
            self.busy.push_back(id);
        }
    }

    /// Clients beyond the limit stay in the kernel's backlog until a connection closes.
    fn would_open(&self) -> bool {
        match self.listener {
            Some(_) => self.is_called && self.connections.len() < self.spec.max_connections,
            None => self.connections.is_empty(),
        }
    }

    fn open(&mut self, context: &mut Context) {
        let error = self.try_open(context).err();
        let error = error.map(|error| format!("cannot open a connection: {error}"));
        if error.is_some() || self.listener.is_none() {
            self.open_at = context.now + RETRY;
        }
        if let (Some(error), None) = (&error, &self.open_error) {
            log::warn!("guest {:?}: {error}", self.spec.name);
        }
        self.open_error = error;
    }

    fn try_open(&mut self, context: &Context) -> std::io::Result<()> {
        let reserve = context.reserve.left_by_connections;
        let Some(listener) = &self.listener else {
            descriptors::check_free(context.registry, reserve)?;
            // A guest that is not running is nothing to report.
            if let Ok(socket) = net::dial(self.spec.endpoint.address()) {
                self.adopt(socket, context)?;
                self.is_dialing = true;
            }
            return Ok(());
        };
        match listener.accept(reserve)? {
            Some(socket) => {
                let id = self.adopt(socket, context)?;
                self.welcome(id);
            }
            None => self.is_called = false,
        }
        Ok(())
    }

    fn adopt(&mut self, socket: Socket, context: &Context) -> std::io::Result<usize> {
        let token = Target::Connection(self.key, self.connections.vacant_key()).into();
        let connection = Connection::new(socket, self.listener.is_none(), context.registry, token)?;
        Ok(self.connections.insert(connection))
    }

    fn welcome(&mut self, id: usize) {
        self.totals.connects += 1;
        self.connections[id].owed = if self.spec.qemu { GREETING } else { 0 };
        self.list(id);
    }

    fn close(&mut self, id: usize, context: &mut Context) {
        self.withdraw(id, context);
        self.connections.remove(id);
    }

    fn withdraw(&mut self, id: usize, context: &mut Context) {
        if self.connections[id].pending.take().is_some() {
            self.waiting.retain(|&other| other != id);
            context.pool.shaper.queue(self.leaf, self.wants());
        }
    }

    fn advance(&mut self, id: usize, context: &mut Context) -> Progress {
        // Requests are read even while one waits: QEMU blocks if it cannot write them.
        self.connections[id].receive();
        let mut requests = TURN;
        if self.connections[id].is_gone() {
            self.withdraw(id, context);
            let len = self.connections[id].input.bytes().len();
            self.chores += (len / SKIPPED_PER_CHORE) as u32;
            requests = len + 1;
        }
        let mut is_drained = false;
        for _ in 0..requests {
            let connection = &self.connections[id];
            if connection.pending.is_some() || connection.output.room() < MAX_REPLY {
                break;
            }
            if !self.answer(id, context) {
                is_drained = true;
                break;
            }
        }
        if self.connections[id].split_pending() {
            context.pool.shaper.queue(self.leaf, self.wants());
        }
        let connection = &mut self.connections[id];
        connection.flush(context.registry);
        let is_held = connection.pending.is_some() && !connection.is_gone();
        let can_answer = !is_drained && !is_held && connection.output.room() >= MAX_REPLY;
        if can_answer || connection.can_receive() {
            Progress::Busy
        } else if is_drained && connection.has_ended() && connection.output.bytes().is_empty() {
            Progress::Done
        } else {
            Progress::Blocked
        }
    }

    /// Answers or queues the next request. Returns false if there is none.
    fn answer(&mut self, id: usize, context: &mut Context) -> bool {
        let connection = &mut self.connections[id];
        if connection.owed > 0 && !connection.is_gone() {
            let part = connection.owed.min(u8::MAX.into());
            connection.owed -= part;
            self.read(id, part, context);
            return true;
        }
        let (request, len) = match Request::parse(connection.input.bytes()) {
            Ok(Some(parsed)) => parsed,
            Ok(None) => return false,
            Err(error) => {
                connection.end();
                self.chores += 1;
                self.totals.protocol_errors += 1;
                let (name, count) = (&self.spec.name, self.totals.protocol_errors);
                if count.is_power_of_two() {
                    log::warn!("guest {name:?}: closing a connection: {error} ({count} so far)");
                }
                return false;
            }
        };
        self.totals.requests += 1;
        let mut is_chore = !connection.is_gone();
        match request {
            Request::Add { bits, data } => {
                let claim = EntropyBits::new(if self.spec.trusted { bits.into() } else { 0 });
                let claim = claim.min(EntropyBits::in_bytes(data.len()));
                if context.pool.add(data, claim) {
                    self.totals.added_bytes += data.len() as u64;
                    self.totals.claimed_bits += u64::from(claim.get());
                }
            }
            _ if connection.is_gone() => {}
            Request::Level => {
                let bits = 8 * context.pool.available(self.leaf, context.now);
                connection.output.push(&(bits as u32).to_be_bytes());
            }
            Request::Pid => {
                let pid = std::process::id().to_string();
                connection.output.push(&[pid.len() as u8]);
                connection.output.push(pid.as_bytes());
            }
            Request::TryRead(most) => {
                let mut grant = new_grant();
                let taken = context
                    .pool
                    .take(self.leaf, 0, &mut grant[..most.into()], context.now);
                connection.output.push(&[taken as u8]);
                connection.output.push(&grant[..taken]);
                self.count(taken, context);
                is_chore = taken == 0;
            }
            Request::Read(0) => {}
            Request::Read(bytes) => {
                self.read(id, bytes.into(), context);
                is_chore = false;
            }
        }
        self.chores += u32::from(is_chore);
        self.connections[id].input.consume(len);
        true
    }

    fn read(&mut self, id: usize, bytes: usize, context: &mut Context) {
        let (connection, mut grant) = (&mut self.connections[id], new_grant());
        if context
            .pool
            .take(self.leaf, bytes, &mut grant[..bytes], context.now)
            == bytes
        {
            connection.output.push(&grant[..bytes]);
            self.count(bytes, context);
        } else {
            connection.pending = Some(Pending {
                bytes,
                since: context.now,
            });
            self.waiting.push_back(id);
            context.pool.shaper.queue(self.leaf, self.wants());
        }
    }

    fn count(&mut self, bytes: usize, context: &mut Context) {
        self.totals.served_bytes += bytes as u64;
        context.pool.count(self.spec.class, bytes as u64);
    }
}
