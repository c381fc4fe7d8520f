//! What a generator reports about itself. None of it is secret.

use core::fmt;
use core::time::Duration;

use crate::health::Health;
use crate::{AesKernel, Cause, EntropyBits, Error, Policy, SeedLevel, SnapshotCounter, SourceId};

/// A generator's state at one moment. Counts start again in a forked child.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// How well it is seeded. It seeds on first use, and serves nothing below [`SeedLevel::Full`].
    pub level: SeedLevel,
    /// Why the latest seed did not count, or why the generator cannot run.
    pub problem: Option<Error>,
    /// The profile, credit rates, hash and limits in force.
    pub policy: Policy,
    /// The DRNG's name.
    pub drng: String,
    /// What the DRNG runs on: `vaes-512`, `vaes`, `aes-ni`, `armv8`, `portable`, `rustcrypto` or
    /// `custom`.
    /// This and `drng` are `none` if the generator cannot be set up.
    pub backend: &'static str,
    /// The fastest AES kernel that this CPU claims to run, if it failed its self-test, so that a
    /// slower one serves.
    pub failed_aes_kernel: Option<AesKernel>,
    /// Seeds that had enough credit to count.
    pub seeds: u64,
    /// The credit of the latest seed, whether or not it counted.
    pub last_seed_credit: EntropyBits,
    /// The time since the last seed that counted, or `None` while the generator is unseeded.
    pub seed_age: Option<Duration>,
    /// `os`, `cpu`, `jitter`, `events` ([`add_event`](crate::add_event)) and `auxiliary`
    /// ([`add_entropy`](crate::add_entropy)), and then the added sources.
    pub sources: Vec<SourceStatus>,
    /// Whether seeding has to run on the calling thread's stack, which must then have 96 KiB free.
    /// That is so where lrng cannot switch stacks, or a sandbox keeps it from blocking signals.
    pub uses_callers_stack: bool,
    /// How a fork is noticed.
    pub fork_protection: ForkProtection,
    /// Whether the system agreed to leave the state out of core dumps.
    pub excluded_from_core_dumps: bool,
    /// The counter by which a restored snapshot is noticed at once. With none, each thread's
    /// [`rng`](crate::rng) buffer can repeat in every copy.
    pub snapshot_counter: Option<SnapshotCounter>,
    /// Whether, for lack of a counter, the buffers are dropped each time that the kernel reseeds
    /// its own generator. Linux does so shortly after a `vmgenid` device reports a restore. This
    /// does not say that there is such a device, and a process that CRIU copies gets no signal.
    pub watches_kernel_reseeds: bool,
    /// Whether each [`fill`](crate::fill) mixes in a word from the CPU's generator, so that copies
    /// of a snapshot diverge unprompted. Without it that rests on timing, and is only likely. It is
    /// false from the first request whose word was bad or did not come, until the CPU source is
    /// [reset](crate::reset_source).
    pub fill_mixes_cpu_word: bool,
    /// Why `fill` mixes that word in or leaves it out, and whether it is slow.
    pub cpu_word: CpuWord,
    /// Requests to [`fill`](crate::fill) that the operating system gave no new bytes for.
    pub fills_without_os: u64,
}

/// One source's part in the seeding.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceStatus {
    /// Which source this is.
    pub id: SourceId,
    /// Its name.
    pub name: String,
    /// How it is read, such as `vdso` or `rdseed`: `custom` if it is yours, `none` if absent.
    pub interface: &'static str,
    /// Where it stands. One that has given nothing yet is [`Health::Starting`].
    pub health: Health,
    /// What it was credited with in the latest seed.
    pub credit: EntropyBits,
    /// Its health failures, and the reads in which it gave less than was asked.
    pub failures: u64,
}

/// A change that the callback of [`Config::on_event`](crate::Config::on_event) is told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The seed level has changed to this.
    Level(SeedLevel),
    /// A source has had a health failure.
    SourceFailed {
        /// Which source.
        source: SourceId,
        /// What was wrong with it.
        cause: Cause,
    },
    /// A source that had failed is healthy again.
    SourceRecovered(SourceId),
}

/// Whether each [`fill`](crate::fill) mixes in a word from the CPU's generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CpuWord {
    /// It does.
    Mixed,
    /// It does, and on this CPU the word costs about as much as a system call, or more. See
    /// [`Config::cpu_word_per_request`](crate::Config::cpu_word_per_request).
    Slow,
    /// It does not, because the word is slow and vmclock's generation counter reports every restore.
    LeftToCounter,
    /// It does not, because the configuration says so.
    SwitchedOff,
    /// The CPU has no generator, its words have failed a test, or it has been replaced.
    Unavailable,
}

impl CpuWord {
    /// `mixed`, `slow`, `left-to-counter`, `switched-off` or `unavailable`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Mixed => "mixed",
            Self::Slow => "slow",
            Self::LeftToCounter => "left-to-counter",
            Self::SwitchedOff => "switched-off",
            Self::Unavailable => "unavailable",
        }
    }
}

impl fmt::Display for CpuWord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How a generator notices that it is in a child process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ForkProtection {
    /// The kernel gives every child zeros in place of the state.
    WipeOnFork,
    /// Each call compares the process id and a count of forks, which is slower. A child never
    /// uses its parent's state, but its memory holds a copy.
    ProcessId,
    /// The system has no `fork`.
    NotNeeded,
}

impl ForkProtection {
    /// `wipe-on-fork`, `process-id` or `not-needed`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::WipeOnFork => "wipe-on-fork",
            Self::ProcessId => "process-id",
            Self::NotNeeded => "not-needed",
        }
    }
}

impl fmt::Display for ForkProtection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
