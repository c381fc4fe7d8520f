//! The work that is timed, and the peers that no crate offers.
//!
//! Each benchmark is defined once, as a side of a [`Group`]. `cargo bench` times the sides one
//! after another with criterion. `lrng-compare` lets them take turns, which keeps their ratios
//! steady on a host whose speed changes.

pub mod collector;
pub mod drngs;
#[cfg(feature = "c-peers")]
mod evp_rand;
pub mod generators;
mod limit;
pub mod startup;
mod threads;
#[cfg(target_os = "linux")]
mod vdso;

use std::hint::black_box;
use std::time::{Duration, Instant};

use lrng::{AesKernel, Config};

/// The side that makes the system call. rand 0.10 renamed `OsRng` to `SysRng`.
pub const SYS_RNG: &str = "OsRng (SysRng)";

/// One piece of work, and the ways of doing it that are compared.
pub struct Group {
    /// The work's name.
    pub name: String,
    /// The buffer that a request fills. The sides share it, so that its alignment favours none.
    pub out: Vec<u8>,
    /// What it takes to time a side.
    pub pace: Pace,
    /// The ways of doing the work.
    pub sides: Vec<Side>,
}

/// What it takes to time a side, which decides how long one measurement must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// A loop of calls.
    Calls,
    /// New threads for each measurement.
    Threads,
    /// A new process for each iteration, whose start is not counted.
    Processes,
}

/// One way of doing a group's work.
pub struct Side {
    /// The generator's name.
    pub name: String,
    /// Does the work on the group's buffer so many times, and returns the time that it took.
    pub time: Timer,
}

type Timer = Box<dyn FnMut(&mut [u8], u64) -> Duration>;

impl Group {
    fn new(name: impl Into<String>, len: usize) -> Self {
        Self {
            name: name.into(),
            out: vec![0; len],
            pace: Pace::Calls,
            sides: Vec::new(),
        }
    }

    /// Adds a side that calls `work` in a loop.
    fn add(&mut self, name: &str, mut work: impl FnMut(&mut [u8]) + 'static) {
        self.add_timed(name, move |out, iterations| {
            time(iterations, out, &mut work)
        });
    }

    /// Adds a side that returns its result, and has no use for the buffer.
    fn add_value<T>(&mut self, name: &str, mut work: impl FnMut() -> T + 'static) {
        self.add_timed(name, move |_, iterations| {
            let began = Instant::now();
            for _ in 0..iterations {
                black_box(work());
            }
            began.elapsed()
        });
    }

    /// Adds a side that keeps its own time.
    fn add_timed(&mut self, name: &str, time: impl FnMut(&mut [u8], u64) -> Duration + 'static) {
        self.sides.push(Side {
            name: name.to_owned(),
            time: Box::new(time),
        });
    }
}

/// Calls `work` itself and not through another closure, which can keep it from being inlined. The
/// compiler cannot see the length of the request.
fn time(iterations: u64, out: &mut [u8], work: &mut impl FnMut(&mut [u8])) -> Duration {
    let began = Instant::now();
    for _ in 0..iterations {
        work(black_box(out));
    }
    began.elapsed()
}

/// The AES kernel with this name.
#[must_use]
pub fn kernel_named(name: &str) -> Option<AesKernel> {
    let mut all = AesKernel::ALL.iter().copied();
    all.find(|kernel| kernel.name() == name)
}

/// The default configuration, on the `forced` AES kernel if there is one.
pub fn config(forced: Option<AesKernel>) -> Config {
    forced.into_iter().fold(Config::new(), Config::aes_kernel)
}
