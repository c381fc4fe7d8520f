//! The writing itself: threads, progress, and where it stopped.
//!
//! Threads draw whole chunks and write them in any order, which is as random as any other. The
//! last, short chunk follows when they have ended, since only it may hold Base64 padding.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::encoding::{CHUNK_LEN, Chunk, Encoding};
use crate::output::{self, Writer};
use crate::{console, interrupt};

/// A run that is over sooner shows no progress bar.
const QUIET_START: Duration = Duration::from_millis(500);

/// How long a signal waits for a write in progress, so that the reported offset includes it.
const LAST_WRITE: Duration = Duration::from_millis(500);

/// Why the output is incomplete.
enum Stop {
    Generator(lrng::Error),
    Thread(io::Error),
    Write(io::Error),
    Sync(io::Error),
    Commit(anyhow::Error),
    Signal,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generator(error) => error.fmt(f),
            Self::Thread(error) => write!(f, "cannot start a thread: {error}"),
            Self::Write(error) => error.fmt(f),
            Self::Sync(error) => write!(f, "cannot sync, so earlier bytes may be lost: {error}"),
            Self::Commit(error) => write!(f, "{}", error.root_cause()),
            Self::Signal => f.write_str("interrupted"),
        }
    }
}

pub(super) struct Stream {
    /// The output's name, and whether an incomplete output is taken back.
    name: String,
    is_draft: bool,
    /// How many random bytes to write, or `None` for no end.
    size: Option<u64>,
    encoding: Encoding,
    /// Held for a whole chunk's write.
    turn: Mutex<()>,
    claimed_chunks: AtomicU64,
    offset: AtomicU64,
    stopping: AtomicBool,
    /// Whether a thread has taken it on itself to report the result and end the process.
    is_ending: AtomicBool,
    progress: ProgressBar,
}

impl Stream {
    /// Writes the bytes. An error or a signal is reported with the offset that was reached.
    pub(super) fn run(
        out: Writer,
        size: Option<u64>,
        encoding: Encoding,
        threads: u16,
    ) -> anyhow::Result<ExitCode> {
        let stream = Self::start(&out, size, encoding)?;
        let written = (stream.write_chunks(&out, threads)).and_then(|()| stream.finish(&out));
        // After a signal, bytes are missing without an error. The handler reports that and exits.
        stream.claim_ending();
        let result = written.and_then(|()| output::commit(vec![out]).map_err(Stop::Commit));
        interrupt::may_stall(|| stream.progress.finish_and_clear());
        Ok(match result {
            Ok(()) => ExitCode::SUCCESS,
            Err(Stop::Write(error)) if size.is_none() && error.kind() == ErrorKind::BrokenPipe => {
                ExitCode::SUCCESS
            }
            Err(stop) => {
                stream.report(&stop);
                ExitCode::FAILURE
            }
        })
    }

    fn start(out: &Writer, size: Option<u64>, encoding: Encoding) -> anyhow::Result<Arc<Self>> {
        let template = match size {
            Some(_) => "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left {msg}",
            None => "{spinner} {bytes}, {bytes_per_sec}",
        };
        let progress = ProgressBar::with_draw_target(size, ProgressDrawTarget::hidden());
        let stream = Arc::new(Self {
            name: out.name.clone(),
            is_draft: out.is_draft(),
            size,
            encoding,
            turn: Mutex::new(()),
            claimed_chunks: AtomicU64::new(0),
            offset: AtomicU64::new(0),
            stopping: AtomicBool::new(false),
            is_ending: AtomicBool::new(false),
            progress: progress.with_style(ProgressStyle::with_template(template)?),
        });
        let watched = Arc::clone(&stream);
        interrupt::on_signal(move || watched.interrupt())?;
        if io::stderr().is_terminal() && !out.is_terminal() {
            let progress = stream.progress.clone();
            thread::Builder::new().spawn(move || {
                thread::sleep(QUIET_START);
                progress.set_draw_target(ProgressDrawTarget::stderr());
                progress.enable_steady_tick(Duration::from_millis(200));
            })?;
        }
        Ok(stream)
    }

    fn report(&self, stop: &Stop) {
        let (name, offset) = (&self.name, self.offset.load(SeqCst));
        let note = if self.is_draft {
            "; no partial file is kept"
        } else {
            ""
        };
        console::say(format_args!(
            "{name}: stopped at byte offset {offset}: {stop}{note}"
        ));
    }

    fn write_chunks(&self, out: &Writer, threads: u16) -> Result<(), Stop> {
        let chunks = self.size.map_or(u64::MAX, |size| size / CHUNK_LEN as u64);
        let work = || {
            let mut chunk = Chunk::new(CHUNK_LEN, self.encoding);
            while !self.stopping.load(SeqCst) && self.claimed_chunks.fetch_add(1, SeqCst) < chunks {
                self.write(
                    out,
                    chunk
                        .draw()
                        .map_err(|error| self.stop(Stop::Generator(error)))?,
                )?;
                self.progress.inc(CHUNK_LEN as u64);
            }
            Ok(())
        };
        thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work);
            let workers: io::Result<Vec<_>> = (0..chunks.min(threads.into())).map(spawn).collect();
            let workers = workers.map_err(|error| self.stop(Stop::Thread(error)))?;
            (workers.into_iter()).try_for_each(|worker| worker.join().expect("no worker panics"))
        })
    }

    fn finish(&self, out: &Writer) -> Result<(), Stop> {
        let rest = self.size.unwrap_or(0) % CHUNK_LEN as u64;
        let mut chunk = Chunk::new(rest as usize, self.encoding);
        self.write(out, chunk.draw().map_err(Stop::Generator)?)?;
        self.write(out, self.encoding.ending())?;
        self.progress.set_message("syncing");
        out.sync().map_err(Stop::Sync)
    }

    /// Counts each partial write, which `write_all` would not. Writes nothing once any thread
    /// has stopped, so that the offset is where the output ends.
    fn write(&self, mut out: &Writer, mut bytes: &[u8]) -> Result<(), Stop> {
        let _turn = self.turn.lock().expect("no writer panics");
        while !bytes.is_empty() && !self.stopping.load(SeqCst) {
            match out.write(bytes) {
                Ok(0) => return Err(self.stop(Stop::Write(ErrorKind::WriteZero.into()))),
                Ok(len) => {
                    self.offset.fetch_add(len as u64, SeqCst);
                    bytes = &bytes[len..];
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.stop(Stop::Write(error))),
            }
        }
        Ok(())
    }

    fn stop(&self, why: Stop) -> Stop {
        self.stopping.store(true, SeqCst);
        why
    }

    /// Returns only to its first caller. So a signal that comes while the new file is replacing
    /// the old one is not reported as if it had prevented that.
    fn claim_ending(&self) {
        while self.is_ending.swap(true, SeqCst) {
            thread::park();
        }
    }

    fn interrupt(&self) {
        self.claim_ending();
        let (stop, since) = (self.stop(Stop::Signal), Instant::now());
        while self.turn.try_lock().is_err() && since.elapsed() < LAST_WRITE {
            thread::sleep(Duration::from_millis(1));
        }
        interrupt::may_stall(|| self.progress.finish_and_clear());
        self.report(&stop);
    }
}
