//! What the long-running commands share.

use std::env;
use std::ffi::OsStr;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lrng_egd::logging::{self, FlushGuard};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Sends the log to standard error, and keeps the process's secrets out of core dumps.
pub fn start() -> Result<FlushGuard> {
    set_dumpable_behavior(DumpableBehavior::NotDumpable).context("cannot turn core dumps off")?;
    logging::start()
}

/// Tells the service manager, if there is one. As sd_notify(3) advises, a failure ends nothing.
pub fn notify_ready() {
    // The `sd-notify` crate cannot reach an abstract socket.
    let send = |socket: &OsStr| -> io::Result<usize> {
        let address = match socket.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name)?,
            None => SocketAddr::from_pathname(socket)?,
        };
        UnixDatagram::unbound()?.send_to_addr(b"READY=1\n", &address)
    };
    if let Some(socket) = env::var_os("NOTIFY_SOCKET")
        && let Err(error) = send(&socket)
    {
        log::warn!("cannot notify the service manager at {socket:?}: {error}");
    }
}

/// Reads a time such as `10ms` or `1.5 min`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration> {
    let time = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(&text.to_lowercase())?,
    };
    ensure!(
        (Duration::from_millis(1)..=YEAR).contains(&time),
        "write a time from 1ms to 365 days"
    );
    Ok(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_type_them() {
        for text in ["90", "90.0", " 90 s", "1.5min", "1M 30S", "90000ms"] {
            assert_eq!(duration(text).unwrap(), Duration::from_secs(90), "{text}");
        }
        for text in ["", "0", "-1", "nan", "1us", "2years", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
