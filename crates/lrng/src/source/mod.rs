//! This machine's noise, behind the core's traits.

mod guarded;
pub(crate) mod request_word;

use core::time::Duration;

use lrng_core::CpuSource;
use lrng_core::drng::MAX_ADDITIONAL;
use lrng_core::internal::RequestWords;

pub(crate) use guarded::Guarded;

use crate::sys::{self, cpu, os};
use crate::{Clock, ClockSpec, NoiseSource, SourceError, WordSource};

/// The operating system's generator.
pub(crate) struct Os;

impl NoiseSource for Os {
    fn name(&self) -> &str {
        "os"
    }

    fn read(&self, out: &mut [u8]) -> Result<usize, SourceError> {
        let len = out.len();
        os::getrandom(out)
            .then_some(len)
            .ok_or(SourceError::Unavailable)
    }
}

/// The CPU's generator. Its health is the whole process's, and survives a fork.
pub(crate) static CPU: CpuSource<Words> = CpuSource::new(Words::Cpu);

pub(crate) enum Words {
    /// The seed instruction or, on a CPU without one, the fast one, which earns no credit.
    Cpu,
    User(Box<dyn WordSource + Send + Sync>),
}

impl WordSource for Words {
    fn next_word(&self) -> Option<u64> {
        match self {
            Self::Cpu if cpu::has_seed() => cpu::seed_word(),
            Self::Cpu => cpu::fast_word(),
            Self::User(words) => words.next_word(),
        }
    }
}

/// The clock that times jitter.
pub(crate) struct CycleCounter;

impl Clock for CycleCounter {
    fn now(&self) -> u64 {
        cpu::cycles()
    }
}

/// The user's clock, or else the cycle counter.
pub(crate) struct JitterClock<'a>(pub(crate) Option<&'a (dyn Clock + Send + Sync)>);

impl Clock for JitterClock<'_> {
    fn spec(&self) -> ClockSpec {
        (self.0).map_or(CycleCounter.spec(), |clock| {
            sys::outside(move || clock.spec())
        })
    }

    fn now(&self) -> u64 {
        (self.0).map_or_else(cpu::cycles, |clock| sys::outside(move || clock.now()))
    }
}

/// A function that adds the time that passes to `spent`, and says when that has reached `allowed`
/// or `slice` has passed. No single pause uses up more than a quarter of `allowed`, so that a
/// process that was stopped or suspended does not fail for it.
pub(crate) fn deadline(
    spent: &mut Duration,
    allowed: Duration,
    slice: Duration,
) -> impl FnMut() -> bool {
    let (mut last, end) = (sys::uptime(), allowed.min(spent.saturating_add(slice)));
    move || {
        let now = sys::uptime();
        *spent += now.saturating_sub(last).min(allowed / 4);
        last = now;
        *spent >= end
    }
}

/// Begins new tests of both of the CPU's instructions.
pub(crate) fn reset_cpu() {
    CPU.reset();
    request_word::reset();
}

/// Uncredited input to one request: the cycle counter, a CPU word and, for `fill`, new OS bytes.
pub(crate) struct Additional {
    pub(crate) bytes: [u8; MAX_ADDITIONAL],
    has_cpu_word: bool,
}

impl Additional {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self {
            bytes: [0; MAX_ADDITIONAL],
            has_cpu_word: false,
        }
    }

    #[inline]
    pub(crate) fn os_bytes(&mut self) -> &mut [u8] {
        &mut self.bytes[..32]
    }

    #[inline]
    pub(crate) fn stamp(&mut self, cycles: u64, with_cpu_word: bool) {
        let word = if with_cpu_word {
            request_word::read()
        } else {
            0
        };
        self.has_cpu_word = with_cpu_word;
        self.bytes[32..40].copy_from_slice(&word.to_ne_bytes());
        self.bytes[40..].copy_from_slice(&cycles.to_ne_bytes());
    }

    /// Tests the CPU word, if this request took one.
    #[inline]
    pub(crate) fn test_cpu_word(&self, tests: &mut RequestWords) {
        if self.has_cpu_word {
            let word = self.bytes[32..].first_chunk().copied().unwrap_or_default();
            request_word::test(tests, u64::from_ne_bytes(word));
        }
    }
}

impl Drop for Additional {
    #[inline]
    fn drop(&mut self) {
        // As a slice it takes a few wide stores, and as an array 48 narrow ones.
        zeroize::Zeroize::zeroize(self.bytes.as_mut_slice());
    }
}
