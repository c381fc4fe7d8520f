//! A log on standard error that never makes its caller wait.
//!
//! Lines go into a queue, and one thread writes them. If the reader of the log stalls, only that
//! thread waits. Once the queue is full, new lines are dropped and counted. Standard error is not
//! made non-blocking, because other processes share that flag.

use std::collections::VecDeque;
use std::io;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use log::{Level, LevelFilter, Log, Metadata, Record};
use rustix::event::PollFlags;
use rustix::io::Errno;

use crate::net;

/// The queue takes no more lines once it holds this many bytes.
const CAPACITY: usize = 256 * 1024;

/// How long a process that is ending waits for its last lines to be written.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static LOGGER: Logger = Logger {
    queue: Mutex::new(Queue {
        lines: VecDeque::new(),
        bytes: 0,
        dropped: 0,
    }),
    changed: Condvar::new(),
};

struct Logger {
    queue: Mutex<Queue>,
    changed: Condvar,
}

struct Queue {
    lines: VecDeque<String>,
    /// The length of `lines`, and of the line that is being written.
    bytes: usize,
    dropped: u64,
}

/// Gives the queued lines a moment to be written when it is dropped.
#[must_use = "the last lines are lost unless this lives until the process ends"]
pub struct FlushGuard(());

impl Drop for FlushGuard {
    fn drop(&mut self) {
        LOGGER.flush();
    }
}

/// Sends the records of the `log` crate to standard error.
pub fn start() -> Result<FlushGuard> {
    log::set_logger(&LOGGER).map_err(|error| anyhow!("cannot start the log: {error}"))?;
    log::set_max_level(LevelFilter::Info);
    thread::Builder::new()
        .name("log".into())
        .spawn(|| LOGGER.write_lines())
        .context("cannot start a thread")?;
    Ok(FlushGuard(()))
}

/// The lines that found the queue full, or that standard error refused.
pub fn dropped_lines() -> u64 {
    LOGGER.lock().dropped
}

impl Logger {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_lines(&self) {
        let mut announced = 0;
        loop {
            let waited = (self.changed).wait_while(self.lock(), |queue| queue.lines.is_empty());
            let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
            let line = queue.lines.pop_front().unwrap_or_default();
            drop(queue);
            let is_written = write_line(&line).is_ok();

            let mut queue = self.lock();
            queue.bytes -= line.len();
            queue.dropped += u64::from(!is_written);
            // The reader has caught up, so this is where the gap in its log is.
            let gap = queue.dropped - announced;
            let is_gap_due = is_written && gap > 0 && queue.lines.is_empty();
            drop(queue);
            let notice = || format!("warning: log lines dropped: {gap}\n");
            if is_gap_due && write_line(&notice()).is_ok() {
                announced += gap;
            }
            self.changed.notify_all();
        }
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        let prefix = match record.level() {
            Level::Error => "error: ",
            Level::Warn => "warning: ",
            _ => "",
        };
        let line = format!("{prefix}{}\n", record.args());
        let mut queue = self.lock();
        if queue.bytes >= CAPACITY {
            queue.dropped += 1;
        } else {
            queue.bytes += line.len();
            queue.lines.push_back(line);
            self.changed.notify_all();
        }
    }

    fn flush(&self) {
        let is_busy = |queue: &mut Queue| queue.bytes > 0;
        drop((self.changed).wait_timeout_while(self.lock(), FLUSH_TIMEOUT, is_busy));
    }
}

/// Takes no lock of the standard library's, which a stalled write would hold for ever.
fn write_line(line: &str) -> io::Result<()> {
    let mut rest = line.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(io::stderr(), rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(len) => rest = &rest[len..],
            // Another process has made standard error non-blocking.
            Err(Errno::AGAIN) => _ = net::wait(io::stderr(), PollFlags::OUT, FLUSH_TIMEOUT)?,
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
