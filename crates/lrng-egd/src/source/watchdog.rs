//! Decides when an outside source must show that it is alive, and when it has failed to.
//!
//! A source that nobody reads can die unseen, and bytes that wait in a pipe or a socket prove nothing
//! about it. So a check is due at every [`INTERVAL`]. It ends when the source has delivered more than
//! was waiting at the end of the previous check. Ordinary reads count towards that.

use std::time::{Duration, Instant};

/// The time from the end of one check to the next.
pub(super) const INTERVAL: Duration = Duration::from_secs(5);

/// A source hangs if it is read for this long and gives nothing.
pub(super) const TIMEOUT: Duration = Duration::from_secs(15);

// Waiting bytes can satisfy the first check after a hang, but not the second.
const _: () = assert!(2 * INTERVAL.as_secs() + TIMEOUT.as_secs() < 30);

pub(super) struct Watchdog {
    check_at: Instant,
    /// How many of the bytes that were waiting at the end of the last check are still unread.
    backlog: u64,
    /// Whether a byte from beyond that backlog has been read.
    has_new_bytes: bool,
    /// When the reads began that have given nothing so far.
    silent_since: Option<Instant>,
}

impl Watchdog {
    /// The first check is due at once.
    pub(super) fn new(now: Instant) -> Self {
        Self {
            check_at: now,
            backlog: 0,
            has_new_bytes: false,
            silent_since: None,
        }
    }

    pub(super) fn check_at(&self) -> Instant {
        self.check_at
    }

    /// The bytes that must be read before the check can end.
    pub(super) fn wanted(&self) -> u64 {
        self.backlog + 1
    }

    /// Notes that a read begins or has given nothing, and returns the time until the source hangs.
    pub(super) fn time_left(&mut self, now: Instant) -> Duration {
        (*self.silent_since.get_or_insert(now) + TIMEOUT).saturating_duration_since(now)
    }

    /// Notes that `len` bytes were read, which is more than none.
    pub(super) fn note_bytes(&mut self, len: u64) {
        self.has_new_bytes |= len > self.backlog;
        self.backlog = self.backlog.saturating_sub(len);
        self.silent_since = None;
    }

    /// Ends a check that is due and satisfied. `backlog` bytes are waiting now.
    pub(super) fn try_end_check(&mut self, backlog: u64, now: Instant) {
        if self.has_new_bytes && now >= self.check_at {
            (self.check_at, self.backlog, self.has_new_bytes) = (now + INTERVAL, backlog, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_were_waiting_end_no_check() {
        let start = Instant::now();
        let mut watchdog = Watchdog::new(start);
        let mut read = |len, backlog, now| {
            watchdog.note_bytes(len);
            watchdog.try_end_check(backlog, now);
            (watchdog.check_at(), watchdog.wanted())
        };
        let due = start + INTERVAL;
        assert_eq!(read(64, 1000, start), (due, 1001));
        assert_eq!(read(400, 600, start), (due, 601));
        assert_eq!(read(600, 0, due), (due, 1));
        assert_eq!(read(1, 7, due), (due + INTERVAL, 8));
    }

    #[test]
    fn only_time_spent_reading_in_vain_counts_as_a_hang() {
        let start = Instant::now();
        let mut watchdog = Watchdog::new(start);
        let later = start + 10 * TIMEOUT;
        assert_eq!(watchdog.time_left(later), TIMEOUT);
        assert_eq!(watchdog.time_left(later + TIMEOUT), Duration::ZERO);
        watchdog.note_bytes(1);
        assert_eq!(watchdog.time_left(later + TIMEOUT), TIMEOUT);
    }
}
