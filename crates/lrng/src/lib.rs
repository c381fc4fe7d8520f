//! A fast cryptographic random number generator that accounts for its entropy.
//!
//! ```
//! use rand::RngExt;
//!
//! // Wherever you would use `rand::rng()`.
//! let roll = lrng::rng().random_range(1..=6);
//!
//! // For keys and nonces, wherever you would use `SysRng` or `getrandom`.
//! let mut key = [0; 32];
//! lrng::fill(&mut key)?;
//! # assert!((1..=6).contains(&roll));
//! # Ok::<(), lrng::Error>(())
//! ```
//!
//! | Call | What it gives |
//! | --- | --- |
//! | [`rng`] | The fastest bytes, from a buffer that each thread has |
//! | [`fill`], [`FreshRng`] | Unbuffered bytes, with new noise mixed into each request |
//! | [`SecretRng`] | One `fill`, as an infallible generator for a token or another single secret |
//! | [`fill_prediction_resistant`] | A reseed before every 256 bits |
//! | [`init`], [`Config`] | A choice of profile, DRNG and sources for the process |
//! | [`Generator`] | The same as an instance that you own |
//! | [`getrandom_backend!`] | [`fill`] for every crate in the program that uses `getrandom` |
//! | [`status`] | Seed level, sources, and the protections in force |
//!
//! The operating system's generator, the CPU's and timing jitter seed a root DRNG, which seeds one
//! DRNG for each thread. A [`Profile`] says which of those sources are trusted. The design is
//! Stephan Müller's, from "Linux Random Number Generator: A New Approach" (2020).
//!
//! The library starts no thread and reads no environment variable. On Linux it draws without the
//! allocator, so any draw may be made from a signal handler, an allocator or a forked child.
//! Only [`SecretRng`] allocates, and so is not for the first two.
//!
//! An optimised draw takes at most 6 KiB of its caller's stack, and seeds on a stack of its own.
//! [`Status::uses_callers_stack`] tells of the few systems where it cannot.
//!
//! # Features
//!
//! The traits of `rand` 0.10 are always implemented.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `rand_core_09`, a default | The traits of `rand` 0.9 |
//! | `rand_core_06` | The traits of `rand` 0.8 |
//! | `static-tls` | Quicker draws inside a shared library, on x86-64 with glibc. `dlopen` then fails if glibc's small reserve has no room for that library's thread-locals. Not for a Rust `dylib` |
//!
//! # Security
//!
//! Nothing is served below a full seed. A child of `fork` or `clone` never repeats its parent.
//! What has been served cannot be recovered from the generator's memory. A restored snapshot of a
//! virtual machine is noticed at once where the platform has a [`SnapshotCounter`], and a little late
//! where [the kernel reports it](Status::watches_kernel_reseeds).
//!
//! This crate has had no outside audit or certification.

mod config;
mod error;
mod generator;
mod getrandom_backend;
mod handles;
mod process;
pub mod raw;
mod root;
mod secret;
mod shortfall;
mod source;
mod status;
mod sys;
mod thread;

/// What the health tests report of a source.
pub mod health {
    pub use lrng_core::health::{Failure, Health, Test};
}

/// **Internal to the LRNG's own programs. Anything here may change in any release.**
#[doc(hidden)]
pub mod internal {
    pub use crate::process::{choose_profile, fill_without_os};
    use crate::{Error, Generator};

    /// Counts `operations` against the limits of the process's generator, as if threads had made
    /// them. A test reaches a limit of 2^30 this way.
    pub fn count_operations(operations: u32) {
        crate::process::root().charge(operations);
    }

    /// Takes the place of timing the CPU's generator, so that a test can have either kind of CPU.
    pub fn assume_slow_cpu_word(slow: bool) {
        crate::source::request_word::assume_slow(slow);
    }

    /// Says that the source whose bytes go to [`Generator::add_entropy`] has had a health failure.
    /// The credit that no seed has taken yet is void.
    ///
    /// # Errors
    ///
    /// As for [`add_data`](crate::add_data).
    pub fn added_entropy_failed(generator: &Generator) -> Result<(), Error> {
        generator.root().added_entropy_failed()
    }
}

pub use config::{Config, SnapshotCounter};
pub use error::Error;
pub use generator::Generator;
pub use handles::{FreshRng, ThreadRng, rng};
pub use lrng_core::drng::{Drng, DrngError, DrngKind};
pub use lrng_core::{
    Cause, Clock, ClockSpec, EntropyBits, HashKind, JitterCredit, NoiseSource, ParseRateError,
    Policy, PolicyError, Profile, Rate, ReseedLimits, SeedLevel, SourceError, SourceId, WordSource,
};
pub use lrng_simd::Kernel as AesKernel;
pub use process::{
    add_data, add_entropy, add_event, fill, fill_prediction_resistant, init, notify_copied, reseed,
    reset_source, self_test, status, switch_drng, switch_hash,
};
pub use rand_core;
pub use secret::SecretRng;
pub use shortfall::Shortfall;
pub use status::{CpuWord, Event, ForkProtection, SourceStatus, Status};
