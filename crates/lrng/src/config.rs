//! What a user can choose about a generator.

use core::ffi::CStr;
use core::fmt;
use core::time::Duration;
use std::ffi::CString;
use std::path::Path;

use lrng_core::{CpuSource, Seed};

use crate::source::{Guarded, Words};
use crate::{
    AesKernel, Clock, Drng, DrngKind, EntropyBits, Event, NoiseSource, Policy, Profile, Rate,
    WordSource,
};

pub(crate) type DrngFactory = Box<dyn Fn() -> Box<dyn Drng + Send> + Send + Sync>;
pub(crate) type UserSource = Guarded<dyn NoiseSource + Send + Sync>;

/// What an added source's bytes earn.
#[derive(Clone, Copy)]
pub(crate) enum Worth {
    /// It is conditioned, and earns this much for each 256 bits.
    Per256(EntropyBits),
    /// It is raw noise, and each byte that passes the health tests earns this much.
    PerByte(Rate),
}

/// The settings for [`init`](crate::init) or a [`Generator`](crate::Generator).
///
/// ```
/// use std::time::Duration;
/// use lrng::{Config, DrngKind, Generator, Policy, Profile};
///
/// let mut policy = Policy::new(Profile::Standard);
/// policy.limits.interval = Duration::from_secs(60);
/// let generator = Generator::new(Config::new().policy(policy).drng(DrngKind::ChaCha20))?;
/// assert_eq!(generator.status().drng, "chacha20");
/// # Ok::<(), lrng::Error>(())
/// ```
#[must_use]
pub struct Config {
    pub(crate) policy: Policy,
    pub(crate) drng: Option<DrngKind>,
    pub(crate) custom_drng: Option<DrngFactory>,
    pub(crate) aes_kernel: Option<AesKernel>,
    pub(crate) sources: Vec<(UserSource, Worth)>,
    pub(crate) os: Option<UserSource>,
    pub(crate) cpu: Option<Guarded<CpuSource<Words>>>,
    pub(crate) cpu_word_per_request: Option<bool>,
    pub(crate) clock: Option<Box<dyn Clock + Send + Sync>>,
    pub(crate) jitter_deadline: Duration,
    pub(crate) counter: Option<(SnapshotCounter, CString)>,
    pub(crate) seeks_counter: bool,
    pub(crate) requires_counter: bool,
    pub(crate) on_event: Option<Box<dyn Fn(Event) + Send + Sync>>,
}

impl Config {
    /// The most sources that can be [added](Self::source).
    pub const MAX_SOURCES: usize = Seed::MAX_SOURCES - 2;

    /// The `standard` profile, on the fastest DRNG for this CPU.
    pub const fn new() -> Self {
        Self {
            policy: Policy::new(Profile::Standard),
            drng: None,
            custom_drng: None,
            aes_kernel: None,
            sources: Vec::new(),
            os: None,
            cpu: None,
            cpu_word_per_request: None,
            clock: None,
            jitter_deadline: Duration::from_secs(2),
            counter: None,
            seeks_counter: true,
            requires_counter: false,
            on_event: None,
        }
    }

    /// Sets the whole policy to that of `profile`.
    ///
    /// [`Profile::Kernel`] suits only a program that supplies its own events. It credits the
    /// operating system's generator with nothing, and each healthy stamp given to
    /// [`add_event`](crate::add_event) with a bit. Jitter makes the first seed but only 16 bits of
    /// a reseed, so without events or an added source, reseeds fall short.
    pub fn profile(self, profile: Profile) -> Self {
        self.policy(Policy::new(profile))
    }

    /// Sets the credit of each built-in source, the pools' hash and the reseed limits.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Chooses a built-in DRNG. The default is CTR_DRBG where the CPU has AES instructions, and
    /// elsewhere ChaCha20, or Hash_DRBG on SHA-512 under `sp800-90c`.
    pub fn drng(mut self, kind: DrngKind) -> Self {
        (self.drng, self.custom_drng) = (Some(kind), None);
        self
    }

    /// Uses your own DRNG. `build` makes a keyless one at first use, and again in a forked child.
    ///
    /// There is one instance, behind the root's lock, from which threads fill their buffers. It
    /// lives on the heap, so it appears in core dumps, and its self-test is up to you. Under
    /// `sp800-90c` it is refused, with [`PolicyError::CustomDrng`](crate::PolicyError::CustomDrng).
    pub fn custom_drng<D: Drng + Send + 'static>(
        mut self,
        build: impl Fn() -> D + Send + Sync + 'static,
    ) -> Self {
        self.custom_drng = Some(Box::new(move || Box::new(build())));
        self
    }

    /// Runs CTR_DRBG on this implementation of AES rather than on the fastest.
    /// [`Status::backend`](crate::Status::backend) names the one in use.
    pub fn aes_kernel(mut self, kernel: AesKernel) -> Self {
        self.aes_kernel = Some(kernel);
        self
    }

    /// Adds a source to every seed, with `credit` for each 256 bits that it gives.
    ///
    /// With a credit of 32 or more, it is read for longer whenever a seed would fall short. Its
    /// bytes must be conditioned: if they are one repeated value, or repeat an earlier read, they
    /// earn nothing. Sources are [numbered](crate::SourceId::Added) in the order of these calls.
    ///
    /// It is read with the thread's signals held back, so it should not wait long. If the process
    /// forks while the source is being read, the child never calls or drops it.
    ///
    /// ```
    /// use lrng::{Config, EntropyBits, Generator, NoiseSource, SourceError};
    ///
    /// struct Token;
    ///
    /// impl NoiseSource for Token {
    ///     fn name(&self) -> &str {
    ///         "token"
    ///     }
    ///
    ///     fn read(&self, out: &mut [u8]) -> Result<usize, SourceError> {
    /// #       let ask_the_token = |_: &mut [u8]| Err::<(), ()>(());
    ///         ask_the_token(out).map_err(|_| SourceError::Unavailable)?;
    ///         Ok(out.len())
    ///     }
    /// }
    ///
    /// let generator = Generator::new(Config::new().source(Token, EntropyBits::new(128)))?;
    /// assert!(generator.status().sources.iter().any(|source| source.name == "token"));
    /// # Ok::<(), lrng::Error>(())
    /// ```
    pub fn source(
        mut self,
        source: impl NoiseSource + Send + Sync + 'static,
        credit: EntropyBits,
    ) -> Self {
        self.sources
            .push((Guarded::new(Box::new(source)), Worth::Per256(credit)));
        self
    }

    /// Adds hardware that gives raw noise, as [`source`](Self::source) does. Each byte goes through
    /// the SP 800-90B health tests, and earns `rate` if it passes.
    ///
    /// Each seed reads a start-up test of 1,024 bytes, and on until the hardware has given it a
    /// full share. Measure the rate with `lrng assess`.
    ///
    /// ```no_run
    /// use std::{fs::File, io::Read};
    /// use lrng::{Config, NoiseSource, Rate, SourceError};
    ///
    /// struct Device(File);
    ///
    /// impl NoiseSource for Device {
    ///     fn name(&self) -> &str {
    ///         "hwrng"
    ///     }
    ///
    ///     fn read(&self, out: &mut [u8]) -> Result<usize, SourceError> {
    ///         (&self.0).read(out).map_err(|_| SourceError::Unavailable)
    ///     }
    /// }
    ///
    /// let device = Device(File::open("/dev/hwrng")?);
    /// lrng::init(Config::new().raw_source(device, Rate::new(4, 1).unwrap()))?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn raw_source(
        mut self,
        hardware: impl NoiseSource + Send + Sync + 'static,
        rate: Rate,
    ) -> Self {
        self.sources
            .push((Guarded::new(Box::new(hardware)), Worth::PerByte(rate)));
        self
    }

    /// Has `callback` told when the seed level changes, and when a source fails or recovers.
    ///
    /// It is called with none of the generator's locks held, so it may draw or ask for the status.
    /// It runs on whichever thread noticed the change, within that thread's call: if your signal
    /// handlers or your allocator draw, it must be safe there too.
    ///
    /// ```
    /// let config = lrng::Config::new().on_event(|event| eprintln!("lrng: {event:?}"));
    /// lrng::Generator::new(config)?;
    /// # Ok::<(), lrng::Error>(())
    /// ```
    pub fn on_event(mut self, callback: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.on_event = Some(Box::new(callback));
        self
    }

    /// Puts `source` in the place of the operating system's generator, and gives it that credit.
    /// The [kernel's reseeds](crate::Status::watches_kernel_reseeds) are then not watched.
    pub fn replace_os(mut self, source: impl NoiseSource + Send + Sync + 'static) -> Self {
        self.os = Some(Guarded::new(Box::new(source)));
        self
    }

    /// Puts `words` in the place of the CPU's generator, under the same tests and credit. It
    /// serves seeds only: single requests then mix in no CPU word.
    pub fn replace_cpu(mut self, words: impl WordSource + Send + Sync + 'static) -> Self {
        let source = CpuSource::new(Words::User(Box::new(words)));
        self.cpu = Some(Guarded::new(Box::new(source)));
        self
    }

    /// Says whether each [`fill`](crate::fill) mixes in a word from the CPU's generator.
    ///
    /// The word makes copies of a virtual machine differ even when nothing reports the restore.
    /// On some CPUs it costs more than all the rest of a short request. By default it is left out
    /// only where it is that slow and vmclock's generation counter is mapped.
    ///
    /// With `false`, each request still takes 32 new bytes from the operating system, so copies
    /// differ whenever that system's own output does. Each refill of [`rng`](crate::rng) then takes
    /// such bytes in the word's place. A request that the system refuses takes the word after all,
    /// and so does every seed. Under `sp800-90c` the word is never left out.
    /// [`Status::cpu_word`](crate::Status::cpu_word) says what holds.
    ///
    /// The bytes come from the vDSO, whose key a checkpoint of the process may copy. A process
    /// that CRIU will dump also sets [`without_snapshot_counter`](Self::without_snapshot_counter),
    /// and then makes a system call for them.
    ///
    /// ```
    /// use lrng::{Config, CpuWord, Generator};
    ///
    /// let generator = Generator::new(Config::new().cpu_word_per_request(false))?;
    /// assert_eq!(generator.status().cpu_word, CpuWord::SwitchedOff);
    /// # Ok::<(), lrng::Error>(())
    /// ```
    pub fn cpu_word_per_request(mut self, mixed_in: bool) -> Self {
        self.cpu_word_per_request = Some(mixed_in);
        self
    }

    /// Times jitter with `clock` rather than with the cycle counter. It must take no lock.
    pub fn replace_clock(mut self, clock: impl Clock + Send + Sync + 'static) -> Self {
        self.clock = Some(Box::new(clock));
        self
    }

    /// How long a seed may wait for jitter: 2 seconds by default. A healthy machine takes milliseconds.
    pub fn jitter_deadline(mut self, deadline: Duration) -> Self {
        self.jitter_deadline = deadline;
        self
    }

    /// Watches the counter at `path` rather than the usual devices, and requires it. Linux only.
    pub fn snapshot_counter(mut self, layout: SnapshotCounter, path: impl AsRef<Path>) -> Self {
        // A path with a NUL in it names no file, and neither does the empty one.
        let path = CString::new(path.as_ref().as_os_str().as_encoded_bytes()).unwrap_or_default();
        self.counter = Some((layout, path));
        self.require_snapshot_counter()
    }

    /// Opens and maps no snapshot counter. A checkpoint, as by CRIU, cannot save such a mapping.
    /// Call [`notify_copied`](crate::notify_copied) after each restore instead. The
    /// [kernel's reseeds](crate::Status::watches_kernel_reseeds) are not watched either.
    ///
    /// Configure this before the first draw, which would map a counter. If a counter is also
    /// required, the generator refuses to start.
    pub fn without_snapshot_counter(mut self) -> Self {
        self.seeks_counter = false;
        self
    }

    /// Refuses to start, with [`Error::NoSnapshotCounter`](crate::Error::NoSnapshotCounter),
    /// where a restored snapshot would go unnoticed.
    pub fn require_snapshot_counter(mut self) -> Self {
        self.requires_counter = true;
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("policy", &self.policy)
            .field("drng", &self.drng)
            .finish_non_exhaustive()
    }
}

/// A page with a counter that changes when a virtual machine is restored or cloned.
///
/// The first of these devices that can be opened is watched, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SnapshotCounter {
    /// `/dev/vmclock0`: its generation counter, or else its disruption marker. Only root can open
    /// it unless a udev rule says otherwise.
    VmClock,
    /// `/dev/sysgenid`, which some distributions add to Linux.
    SysGenId,
    /// `/dev/lrng`, from this project's kernel module.
    KernelModule,
}

impl SnapshotCounter {
    pub(crate) const DEVICES: [(Self, &CStr); 3] = [
        (Self::VmClock, c"/dev/vmclock0"),
        (Self::SysGenId, c"/dev/sysgenid"),
        (Self::KernelModule, c"/dev/lrng"),
    ];

    /// `vmclock`, `sysgenid` or `kernel-module`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::VmClock => "vmclock",
            Self::SysGenId => "sysgenid",
            Self::KernelModule => "kernel-module",
        }
    }
}

impl fmt::Display for SnapshotCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
