//! The cost of one event in a collector, without the clock read.
//!
//! Divide by `cycle` for CPU cycles. `cargo xtask bench` builds this with SHA-256 in software, as
//! a kernel has it.

use std::hint::black_box;

use lrng_core::health::{Health, Noise};
use lrng_core::{ClockSpec, Collector, HashKind, Rate};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::Group;

/// Events, or cycles, in one iteration.
const BATCH: usize = 3000;

/// Events with and without the health tests, beside as many CPU cycles.
#[must_use]
pub fn group() -> Group {
    let mut group = Group::new(format!("collector, {BATCH} events"), 0);
    let (mut tested, mut next) = (collector(), stamps());
    group.add("every health test", move |_| {
        (0..BATCH).for_each(|_| _ = black_box(tested.add(next())));
        assert_ne!(tested.health(), Health::Failed, "the tests have stopped");
    });
    let (mut untested, mut next) = (collector(), stamps());
    group.add("no test", move |_| {
        (0..BATCH).for_each(|_| untested.add_uncredited(next()));
    });
    #[cfg(target_arch = "x86_64")]
    {
        let mut value = 3;
        group.add("cycle", move |_| value = cycles(value));
    }
    group
}

fn collector() -> Collector {
    let noise = Noise::Stamps(ClockSpec::UP_64);
    let mut collector = Collector::new(noise, Some(Rate::ONE_BIT), HashKind::Sha256);
    collector.set_fully_seeded(true);
    collector
}

/// Time stamps with far more deltas than the branch predictor can learn.
fn stamps() -> impl FnMut() -> u64 {
    let mut rng = SmallRng::seed_from_u64(1);
    let deltas: Vec<u16> = (0..256 * BATCH)
        .map(|_| rng.random_range(1000..1500))
        .collect();
    let (mut index, mut stamp) = (0, 0);
    move || {
        index = if index + 1 < deltas.len() {
            index + 1
        } else {
            0
        };
        stamp += u64::from(deltas[index]);
        black_box(stamp)
    }
}

/// Takes `BATCH` cycles at the CPU's present speed: each `imul` waits three for the one before.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn cycles(mut value: u64) -> u64 {
    // SAFETY: only the declared register and the flags are written.
    unsafe {
        std::arch::asm!(
            ".rept {count}",
            "imul {value}, {value}",
            ".endr",
            count = const BATCH / 3,
            value = inout(reg) value,
            options(nomem, nostack),
        );
    }
    value
}
