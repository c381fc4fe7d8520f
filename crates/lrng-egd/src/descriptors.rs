//! Keeps file descriptors in reserve, so that the daemon can be managed when guests have used up
//! the rest.
//!
//! The kernel always hands out the lowest free number. So the highest numbers stay free if nobody
//! opens a socket while the next number is among them, and nothing has to be counted. The more
//! important a socket is, the fewer numbers it has to leave.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use anyhow::{Result, ensure};
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Resource, getrlimit};

use crate::{Config, Endpoint};

/// A client of the control socket leaves enough for the files that its command opens.
pub(crate) const LEFT_BY_CONTROL: u64 = 2;
pub(crate) const LEFT_BY_METRICS: u64 = 4;

/// The standard streams, the two ends of the signal pipe, the event queue, its waker, and the
/// control and metrics sockets.
const OWN: u64 = 9;

const ADVICE: &str = "raise it with `ulimit -n` or systemd's LimitNOFILE";

/// The descriptors that guests must leave free.
#[derive(Clone, Copy)]
pub(crate) struct Reserve {
    pub left_by_listeners: u64,
    pub left_by_connections: u64,
}

impl Reserve {
    /// An outside source is opened again after an error, so each has a descriptor in the reserve.
    pub(crate) fn of(config: &Config) -> Self {
        let origins = config.pools.iter().filter_map(|pool| pool.recipe.origin());
        let left_by_listeners = LEFT_BY_METRICS + 1 + origins.count() as u64;
        Self {
            left_by_listeners,
            left_by_connections: left_by_listeners + 3,
        }
    }
}

fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Fails if one more descriptor would not leave `reserve` free. `any` is any open descriptor.
pub(crate) fn check_free(any: impl AsFd, reserve: u64) -> io::Result<()> {
    take(any, reserve).map(drop)
}

/// Opens `count` descriptors at once, as a start would beside those that this process inherited.
pub(crate) fn check_room(any: impl AsFd, count: usize, reserve: u64) -> io::Result<()> {
    let held: io::Result<Vec<_>> = (0..count).map(|_| take(&any, reserve)).collect();
    held.map(drop)
}

fn take(any: impl AsFd, reserve: u64) -> io::Result<OwnedFd> {
    let limit = limit();
    match fcntl_dupfd_cloexec(any, 0) {
        Ok(next) if next.as_raw_fd() as u64 + reserve < limit => Ok(next),
        Ok(_) | Err(Errno::MFILE) => Err(io::Error::other(format!(
            "the daemon has run out of file descriptors, at its limit of {limit} open files: \
             {ADVICE}"
        ))),
        Err(error) => Err(error.into()),
    }
}

/// Fails if the limit cannot hold the sockets of the guests in the configuration file. Returns a
/// warning if it cannot hold all the guests with all their connections.
pub(crate) fn check_limit(config: &Config) -> Result<Option<String>> {
    let (limit, reserve) = (limit(), Reserve::of(config));
    let mut to_start = OWN + reserve.left_by_listeners;
    let mut to_serve = OWN + reserve.left_by_connections;
    for guest in config.guests.all() {
        to_serve += 1;
        if let Endpoint::Listen(_) = guest.endpoint {
            to_start += u64::from(!guest.attached);
            to_serve += guest.max_connections as u64;
        }
    }
    ensure!(
        to_start <= limit,
        "the limit of {limit} open files cannot hold the guests' sockets, which need {to_start} \
         file descriptors, and {to_serve} with all their connections: {ADVICE}"
    );
    Ok((to_serve > limit).then(|| {
        format!(
            "the limit of {limit} open files is below the {to_serve} file descriptors that the \
             guests can use, so clients may have to wait: {ADVICE}"
        )
    }))
}
