//! The CPU word that goes into a request: getting it, testing it, and how long it takes.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8};
use core::time::Duration;

use lrng_core::internal::RequestWords;

use super::CPU;
use crate::health::Health;
use crate::sys::{self, cpu};

/// A word that takes longer than this costs about as much as a `getrandom` system call. RDRAND
/// takes 40 ns on AMD's Zen 4, and 730 ns on Zen 1.
const SLOW: Duration = Duration::from_nanos(250);

/// Whether any request's word was bad or did not come, since the CPU source was last reset.
static FAILED: AtomicBool = AtomicBool::new(false);

/// 0 until the word has been timed. Then 1 if it is fast, and 2 if it is slow.
static SPEED: AtomicU8 = AtomicU8::new(0);

/// A word for one request, or 0. RDRAND may refuse now and then, and Intel advises ten tries.
#[inline]
pub(super) fn read() -> u64 {
    #[cfg(lrng_slow_cpu_word)]
    let started = sys::uptime();
    let word = (0..10).find_map(|_| cpu::fast_word()).unwrap_or(0);
    // For benchmarks alone: the word takes as long as on AMD's Zen 1.
    #[cfg(lrng_slow_cpu_word)]
    while sys::uptime().saturating_sub(started) < Duration::from_nanos(730) {}
    word
}

#[inline]
pub(super) fn test(tests: &mut RequestWords, word: u64) {
    // Loaded first, so that threads on a CPU with no generator do not all write one cache line.
    if !tests.passes(word) && !FAILED.load(Relaxed) {
        FAILED.store(true, Relaxed);
    }
}

/// Whether requests get sound words. It tries a few itself, since there may have been no request.
pub(crate) fn are_sound() -> bool {
    let mut tests = RequestWords::new();
    (0..16).for_each(|_| test(&mut tests, read()));
    !FAILED.load(Relaxed) && CPU.health() != Health::Failed
}

/// Forgets any failure.
pub(super) fn reset() {
    FAILED.store(false, Relaxed);
}

/// Whether a word takes longer than [`SLOW`]. It is measured once in a process.
pub(crate) fn is_slow() -> bool {
    if SPEED.load(Relaxed) == 0 {
        let one_word = || _ = core::hint::black_box(read());
        assume_slow(cpu::has_fast() && least_time(one_word, sys::uptime) > SLOW);
    }
    SPEED.load(Relaxed) == 2
}

/// Takes the place of the measurement.
pub(crate) fn assume_slow(slow: bool) {
    SPEED.store(1 + u8::from(slow), Relaxed);
}

/// The time of one call of `work` in the quickest of several batches, so that neither an interrupt
/// nor the reading of the clock counts for much.
fn least_time(mut work: impl FnMut(), now: impl Fn() -> Duration) -> Duration {
    const BATCH: u32 = 8;
    let batches = (0..4).map(|_| {
        let started = now();
        (0..BATCH).for_each(|_| work());
        now().saturating_sub(started) / BATCH
    });
    batches.min().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    #[test]
    fn an_interrupt_does_not_make_a_word_slow() {
        for (nanoseconds, slow) in [(40, false), (730, true)] {
            let (time, calls) = (Cell::new(0), Cell::new(0));
            let word = || {
                let interrupted = [0, 9, 31].contains(&calls.replace(calls.get() + 1));
                time.set(time.get() + nanoseconds + 1_000_000 * u64::from(interrupted));
            };
            let measured = least_time(word, || Duration::from_nanos(time.get()));
            assert_eq!(measured, Duration::from_nanos(nanoseconds));
            assert_eq!(measured > SLOW, slow);
        }
    }
}
