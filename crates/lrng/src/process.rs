//! The process's own generator, as free functions.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;

use crate::root::{Freshness, Root};
use crate::sys::SetOnce;
use crate::{
    Config, DrngKind, EntropyBits, Error, HashKind, Policy, Profile, SourceId, Status, thread,
};

static DEFAULT: Root = Root::new(Config::new());
static CONFIGURED: SetOnce<Root> = SetOnce::new();

/// The generation of the threads' DRNGs and buffers. It is always odd, so it never equals a word
/// that a fork has wiped.
pub(crate) static GENERATION: AtomicUsize = AtomicUsize::new(1);

/// Has every thread drop its buffer and be seeded again before its next byte.
pub(crate) fn advance_generation() {
    GENERATION.fetch_add(2, SeqCst);
}

#[inline]
pub(crate) fn root() -> &'static Root {
    CONFIGURED.get().unwrap_or(&DEFAULT)
}

/// Makes a change to the root, which every thread's next byte then depends on.
fn change<R>(change: impl FnOnce(&Root) -> R) -> R {
    let result = change(root());
    advance_generation();
    result
}

/// Configures the process's generator, runs its self-tests and seeds it.
///
/// This is optional: without it, the first draw does the same with [`Config::new`]. A service
/// calls it before it drops privileges, so that the snapshot counter can be opened. Earlier draws
/// do not matter, and forked children inherit the configuration.
///
/// ```
/// use lrng::{Config, Profile};
///
/// lrng::init(Config::new().profile(Profile::Independent))?;
/// assert_eq!(lrng::status().policy.profile(), Profile::Independent);
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// If the configuration is refused or its sources give no full seed, nothing changes. Only one
/// call can succeed, so that no library can weaken what the program chose.
pub fn init(config: Config) -> Result<(), Error> {
    if CONFIGURED.get().is_some() {
        return Err(Error::AlreadyInitialized);
    }
    let root = Root::start(config)?;
    // The program may enter a sandbox next.
    root.seek_reseed_word();
    change(|_| CONFIGURED.set(root))
        .then_some(())
        .ok_or(Error::AlreadyInitialized)
}

/// Like [`init`] with only a profile, but it neither allocates nor seeds: the first draw seeds.
/// Returns whether the process has that profile now.
#[must_use]
pub fn choose_profile(profile: Profile) -> bool {
    const fn unseeded(profile: Profile) -> Root {
        let mut config = Config::new();
        config.policy = Policy::new(profile);
        Root::new(config)
    }
    static INDEPENDENT: Root = unseeded(Profile::Independent);
    static SP800_90C: Root = unseeded(Profile::Sp80090c);

    let chosen = match profile {
        Profile::Standard => &DEFAULT,
        Profile::Independent => &INDEPENDENT,
        Profile::Sp80090c => &SP800_90C,
        _ => return false,
    };
    change(|_| CONFIGURED.set_static(chosen));
    core::ptr::eq(root(), chosen)
}

/// Fills `out` with bytes for keys and nonces.
///
/// Nothing is buffered. Each request first mixes in 32 new bytes from the operating system, the
/// cycle counter and, [as a rule](Config::cpu_word_per_request), a word from the CPU's generator.
///
/// ```
/// let mut key = [0; 32];
/// lrng::fill(&mut key)?;
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// Fails, and zeroes `out`, if the profile's sources give no full seed.
///
/// # Security
///
/// As for [`ThreadRng`](crate::ThreadRng), and copies of a snapshot diverge even where nothing
/// signals the restore, if the CPU has a generator: see [`Status::fill_mixes_cpu_word`].
pub fn fill(out: &mut [u8]) -> Result<(), Error> {
    thread::fill(out, Freshness::CpuAndOs)
}

/// [`fill`] without its request to the operating system, for a caller that combines the result
/// with new bytes from there.
///
/// # Errors
///
/// As for [`fill`].
pub fn fill_without_os(out: &mut [u8]) -> Result<(), Error> {
    thread::fill(out, Freshness::CpuUnbuffered)
}

/// Fills `out`, with a reseed from the sources before every 256 bits, and never with more bits
/// than that seed was credited with. It is far slower than [`fill`].
///
/// ```
/// let mut long_term_key = [0; 32];
/// lrng::fill_prediction_resistant(&mut long_term_key)?;
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// Fails, and zeroes `out`, if any of those seeds falls short.
pub fn fill_prediction_resistant(out: &mut [u8]) -> Result<(), Error> {
    root().fill_prediction_resistant(out)
}

/// Reports on the process's generator, without seeding it.
///
/// ```
/// lrng::reseed()?;
/// assert_eq!(lrng::status().level, lrng::SeedLevel::Full);
/// # Ok::<(), lrng::Error>(())
/// ```
#[must_use]
pub fn status() -> Status {
    root().status()
}

/// Seeds from the sources now. Every thread's next byte depends on the new seed.
///
/// ```
/// lrng::reseed()?;
/// assert!(lrng::status().last_seed_credit >= lrng::EntropyBits::new(128));
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the seed had too little credit to count. It is mixed in all the same, and a generator
/// that was fully seeded stays so, unless its level rested on a source that has failed or the
/// policy says otherwise.
pub fn reseed() -> Result<(), Error> {
    change(Root::reseed)
}

/// Lets `source` earn credit again after a permanent failure, once it has passed a new start-up
/// test. Call it when the cause has been removed. A source that is still broken fails again.
///
/// ```
/// use lrng::health::Health;
///
/// for source in lrng::status().sources {
///     if source.health == Health::Failed {
///         lrng::reset_source(source.id)?;
///     }
/// }
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// As for [`add_data`].
pub fn reset_source(source: SourceId) -> Result<(), Error> {
    root().reset_source(source)
}

/// Says that this process has been copied, as by CRIU or a serverless platform's restore hook.
///
/// Buffers and pool credit are dropped, and a reseed comes before the next byte. The call takes
/// no lock. It renews the advice to wipe the state at a fork, which an older CRIU drops.
/// Each [`Generator`](crate::Generator) must be told as well.
///
/// ```
/// fn after_restore() {
///     lrng::notify_copied();
/// }
/// ```
pub fn notify_copied() {
    change(Root::notify_copied);
    thread::renew_advice();
}

/// Mixes in `data`, with no credit, before any thread's next byte.
///
/// ```
/// lrng::add_data(b"serial number 0042")?;
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the generator cannot be set up, as with [`Error::Memory`], or with
/// [`Error::Reentered`].
pub fn add_data(data: &[u8]) -> Result<(), Error> {
    add_entropy(data, EntropyBits::ZERO)
}

/// Mixes in `data` and takes your word that it holds `claimed` entropy, up to its size and the
/// pool's. It reaches the DRNG in the first seed that has enough credit to count.
///
/// ```
/// let rolls_of_a_die = b"35162244613512646153";
/// lrng::add_entropy(rolls_of_a_die, lrng::EntropyBits::new(40))?;
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// As for [`add_data`].
pub fn add_entropy(data: &[u8], claimed: EntropyBits) -> Result<(), Error> {
    change(|root| root.add_entropy(data, claimed))
}

/// Mixes in an event's time, from a fine 64-bit clock, for the next seed. It goes through the
/// health tests, and earns credit only if [`Policy::event_rate`](crate::Policy::event_rate) is set.
///
/// ```
/// let start = std::time::Instant::now();
/// // Whenever a packet arrives:
/// lrng::add_event(start.elapsed().as_nanos() as u64)?;
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// As for [`add_data`]. A failed health test is no error, and shows in [`status`].
pub fn add_event(stamp: u64) -> Result<(), Error> {
    root().add_event(stamp)
}

/// Changes the DRNG of the root and of every thread. The seed is carried across.
///
/// ```
/// lrng::switch_drng(lrng::DrngKind::HmacSha512)?;
/// assert_eq!(lrng::status().drng, "hmac-sha512");
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the profile does not allow `kind`, or if that fails its self-test.
pub fn switch_drng(kind: DrngKind) -> Result<(), Error> {
    change(|root| root.switch_drng(kind))
}

/// Changes the pools' hash. Their content is carried across.
///
/// ```
/// lrng::switch_hash(lrng::HashKind::Sha512)?;
/// assert_eq!(lrng::status().policy.hash, lrng::HashKind::Sha512);
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// Fails if pools on `hash` could not hold the profile's first seed.
pub fn switch_hash(hash: HashKind) -> Result<(), Error> {
    root().switch_hash(hash)
}

/// Runs the known-answer tests again, on the DRNG, backend and hash in use.
///
/// ```
/// lrng::self_test()?;
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Errors
///
/// After a failure there is no output until they pass.
pub fn self_test() -> Result<(), Error> {
    change(Root::self_test)
}
