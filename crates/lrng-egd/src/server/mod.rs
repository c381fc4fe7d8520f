//! The event loop.
//!
//! A guest with a new event gets one short turn at once. If that leaves work, it joins a round of
//! such guests, of which only a few take a turn between two looks for new events. So a modest
//! guest never waits behind a flood for longer than those few turns.

mod admin;
mod apply;
mod attachments;
mod check;
mod commands;
mod connection;
mod guest;
mod pool;
mod token;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, Error, Result};
use mio::{Events, Poll, Waker};
use slab::Slab;

use crate::control::{Command, Reply};
use crate::descriptors::Reserve;
use crate::report::{Report, UnservedGuest};
use crate::shaper::Next;
use crate::{Address, Config, Endpoint};
use admin::{AdminSocket, Requester, Service};
use apply::Change;
use attachments::Attachments;
use guest::{Context, Guest};
use pool::{Pool, new_grant};
use token::Target;

/// Turns of the round, and queued requests of a pool, between two looks for new events.
const TURNS: usize = 4;
const GRANTS: usize = 8;

const EVENTS: usize = 256;

/// The pause before the control or metrics socket accepts again after an error.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

enum Message {
    Command(Command, Requester, mpsc::Sender<Reply>),
    Quit,
}

/// Reaches a running [`Server`] from another thread.
#[derive(Clone)]
pub struct Handle {
    messages: mpsc::Sender<Message>,
    waker: Arc<Waker>,
}

impl Handle {
    /// Has the server carry out a command, and returns its state after that.
    pub fn send(&self, command: Command) -> Result<Report> {
        self.send_for(Requester::default(), command)
    }

    fn send_for(&self, requester: Requester, command: Command) -> Result<Report> {
        let (sender, reply) = mpsc::channel();
        self.post(Message::Command(command, requester, sender))?;
        let reply = reply.recv().context("the server has ended")?;
        let mut report = reply.map_err(Error::msg)?;
        // Looking at thousands of files on the event loop would delay the guests.
        for guest in report.pools.iter_mut().flat_map(|pool| &mut pool.guests) {
            if let Endpoint::Listen(Address::Unix(path)) = &guest.endpoint
                && !(path.symlink_metadata()).is_ok_and(|file| file.file_type().is_socket())
            {
                guest.problem = Some("its socket is missing: a reload creates it again".into());
            }
        }
        Ok(report)
    }

    /// Makes [`Server::run`] return.
    pub fn quit(&self) -> Result<()> {
        self.post(Message::Quit)
    }

    fn post(&self, message: Message) -> Result<()> {
        self.messages
            .send(message)
            .ok()
            .context("the server has ended")?;
        Ok(self.waker.wake()?)
    }
}

/// The daemon. Dropping it closes every connection and removes its sockets.
pub struct Server {
    poll: Poll,
    handle: Handle,
    messages: mpsc::Receiver<Message>,
    started: Instant,
    /// The file's part of what runs.
    config: Config,
    attachments: Attachments,
    unserved: BTreeMap<String, UnservedGuest>,
    loaded_at: Option<u64>,
    reload_problem: Option<String>,
    reserve: Reserve,
    pools: Vec<Pool>,
    guests: Slab<Guest>,
    control: Option<AdminSocket>,
    metrics: Option<AdminSocket>,
    /// The guests that had work left after their turn.
    round: VecDeque<usize>,
    /// When guests are to be given a turn. One that has no work by then does nothing with it.
    alarms: BTreeSet<(Duration, usize)>,
}

impl Server {
    /// Opens every source and socket. With a `control` socket, attached guests are kept in a file,
    /// which is in the state directory or else beside that socket.
    pub fn new(config: Config, control: Option<&Path>) -> Result<Self> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), Target::Daemon.into())?);
        let (sender, messages) = mpsc::channel();
        let open =
            |path| AdminSocket::open(&control_address(path)?, Service::Control, poll.registry());
        let mut server = Self {
            control: control.map(open).transpose()?,
            metrics: None,
            poll,
            handle: Handle {
                messages: sender,
                waker,
            },
            messages,
            started: Instant::now(),
            config: config.clone(),
            attachments: Attachments::default(),
            unserved: BTreeMap::new(),
            loaded_at: unix_time(),
            reload_problem: None,
            reserve: Reserve::of(&config),
            pools: Vec::new(),
            guests: Slab::new(),
            round: VecDeque::new(),
            alarms: BTreeSet::new(),
        };
        server.attachments = Attachments::load(control, config.state_dir.as_deref())?;
        let attachments = server.attachments.clone();
        server.apply(config, attachments, Change::Load, &Requester::default())?;
        server.attachments.migrate()?;
        Ok(server)
    }

    /// A way to reach the server while it runs.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Serves until it is told to [`quit`](Handle::quit).
    pub fn run(mut self) -> Result<()> {
        let mut events = Events::with_capacity(EVENTS);
        let mut noted = Vec::with_capacity(EVENTS);
        let mut due_at = Some(Duration::ZERO);
        let mut accept_at = None;
        loop {
            match self
                .poll
                .poll(&mut events, due_at.map(|at| at.saturating_sub(self.now())))
            {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled.context("cannot wait for events")?,
            }
            // All events are noted before any turn, in which a token could pass to a new socket.
            let mut is_called = accept_at.is_some_and(|at| at <= self.now());
            for event in &events {
                match Target::from(event.token()) {
                    Target::Daemon => is_called = true,
                    Target::Listener(key) => {
                        self.guests[key].note_call();
                        noted.push(key);
                    }
                    Target::Connection(key, id) => {
                        self.guests[key].note(id, event);
                        noted.push(key);
                    }
                }
            }
            noted.sort_unstable();
            noted.dedup();
            noted.drain(..).for_each(|key| self.offer_turn(key));
            if is_called {
                if !self.handle_messages() {
                    return Ok(());
                }
                accept_at = self.accept_admin_clients();
            }
            due_at = self.work().into_iter().chain(accept_at).min();
        }
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// Does some of the work that needs no event, and returns when there is more.
    fn work(&mut self) -> Option<Duration> {
        let now = self.now();
        while let Some(&(_, key)) = self.alarms.first().filter(|&&(at, _)| at <= now) {
            self.alarms.pop_first();
            self.schedule(key);
        }
        for _ in 0..TURNS {
            let Some(key) = self.round.pop_front() else {
                break;
            };
            self.guests[key].is_scheduled = false;
            self.offer_turn(key);
        }
        // A pool's answer holds until one of its own guests has a turn.
        let grants = (0..self.pools.len())
            .filter_map(|pool| self.grant(pool))
            .min();
        let round = (!self.round.is_empty()).then_some(now);
        [grants, round, self.alarms.first().map(|alarm| alarm.0)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Serves some of a pool's queued requests, and returns when it can serve more.
    fn grant(&mut self, pool: usize) -> Option<Duration> {
        let mut grant = new_grant();
        for _ in 0..GRANTS {
            let now = self.now();
            let wants =
                |key| Guest::wants(&self.guests[key]).expect("a queued guest has a request");
            let key = match self.pools[pool].next(wants, &mut grant, now) {
                Next::Serve(key) => key,
                Next::At(at) => return Some(at),
                Next::Idle => return None,
            };
            let bytes = &grant[..wants(key)];
            let (pool, registry) = (&mut self.pools[pool], self.poll.registry());
            self.guests[key].deliver(
                bytes,
                &mut Context {
                    pool,
                    registry,
                    reserve: self.reserve,
                    now,
                },
            );
            self.give_turn(key);
        }
        Some(Duration::ZERO)
    }

    /// Gives a guest a turn, unless it has a place in the round.
    fn offer_turn(&mut self, key: usize) {
        if !self.guests[key].is_scheduled {
            self.give_turn(key);
        }
    }

    fn give_turn(&mut self, key: usize) {
        let (now, guest) = (self.now(), &mut self.guests[key]);
        let (pool, registry) = (&mut self.pools[guest.spec.pool], self.poll.registry());
        guest.take_turn(&mut Context {
            pool,
            registry,
            reserve: self.reserve,
            now,
        });
        match guest.due_at() {
            Some(at) if at <= now => self.schedule(key),
            Some(at) => drop(self.alarms.insert((at, key))),
            None => {}
        }
    }

    fn schedule(&mut self, key: usize) {
        if !std::mem::replace(&mut self.guests[key].is_scheduled, true) {
            self.round.push_back(key);
        }
    }

    /// Accepts on the control and metrics sockets. After an error, returns when to try again.
    fn accept_admin_clients(&mut self) -> Option<Duration> {
        let mut is_failing = false;
        for socket in self.control.iter_mut().chain(&mut self.metrics) {
            socket.accept(&self.handle);
            is_failing |= socket.is_failing;
        }
        is_failing.then(|| self.now() + ACCEPT_PAUSE)
    }

    /// Carries out the commands that have come. Returns whether to go on.
    fn handle_messages(&mut self) -> bool {
        let messages: Vec<_> = self.messages.try_iter().collect();
        for message in messages {
            let Message::Command(command, requester, sender) = message else {
                return false;
            };
            let reply = self.execute(command, &requester).map(|()| self.report());
            // The client's thread must hold the last reference to the socket.
            drop(requester);
            // A client that has gone needs no reply.
            let _ = sender.send(reply.map_err(|error| format!("{error:#}")));
        }
        true
    }

    fn report(&self) -> Report {
        let mut pools: Vec<_> = self.pools.iter().map(Pool::report).collect();
        for (_, guest) in &self.guests {
            pools[guest.spec.pool]
                .guests
                .push(guest.report(&self.pools[guest.spec.pool]));
        }
        pools
            .iter_mut()
            .for_each(|pool| pool.guests.sort_by(|a, b| a.name.cmp(&b.name)));
        Report {
            pools,
            unserved_guests: self.unserved.values().cloned().collect(),
            metrics_address: self.metrics.as_ref().map(|socket| socket.address().clone()),
            loaded_at: self.loaded_at,
            reload_problem: self.reload_problem.clone(),
            dropped_log_lines: crate::logging::dropped_lines(),
        }
    }
}

fn control_address(path: &Path) -> Result<Address> {
    Address::Unix(path.into()).relative_to(Path::new("."))
}

fn unix_time() -> Option<u64> {
    Some(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs())
}
