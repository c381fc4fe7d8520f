// SPDX-License-Identifier: GPL-2.0

//! The DRNG of early boot, from the kernel's first request until the generator starts.
//!
//! It needs no heap, clock or scheduler. It keeps no account and never counts as seeded: whatever
//! arrives goes straight into its key.

use kernel::bindings;
use lrng_core::drng::{ChaCha20Drng, MAX_REQUEST};
use lrng_core::{Clock, Drng, Jitter, Policy, Profile};
use zeroize::Zeroizing;

use crate::noise::sources::Cycles;
use crate::os::memory::{scrubbed, DEEP, SHALLOW};
use crate::os::static_lock::StaticLock;
use crate::os::{self, ffi};

/// What one stir takes: words of the CPU's generator, and rounds of jitter stamps.
const CPU_WORDS: usize = 8;
const JITTER_ROUNDS: usize = 8;
const STAMPS_PER_ROUND: usize = 32;

unsafe extern "C" {
    static mut lrng_c_early_lock: bindings::raw_spinlock_t;
}

// SAFETY: C initializes the lock statically.
pub(super) static EARLY: StaticLock<Early> =
    unsafe { StaticLock::new(&raw mut lrng_c_early_lock, Early::new()) };

pub(super) struct Early {
    drng: ChaCha20Drng,
    stirred: bool,
    jitter_memory: [u8; 4096],
}

impl Early {
    const fn new() -> Self {
        Self {
            drng: ChaCha20Drng::new(),
            stirred: false,
            jitter_memory: [0; 4096],
        }
    }

    pub(super) fn mix(&mut self, data: &[u8]) {
        scrubbed::<SHALLOW, _>(|| self.drng.seed(data)).expect("ChaCha20 takes any seed");
    }

    /// Mixes in what there is with no driver: the CPU's generator and timing jitter.
    pub(super) fn stir(&mut self) {
        scrubbed::<DEEP, _>(|| {
            for _ in 0..CPU_WORDS {
                let mut word = 0;
                _ = ffi::lrng_c_cpu_seed(&mut word) || ffi::lrng_c_cpu_random(&mut word);
                self.mix(&word.to_ne_bytes());
            }
            let mut jitter = Jitter::new(Cycles.spec(), &Policy::new(Profile::Kernel));
            let mut stamps = Zeroizing::new([0; STAMPS_PER_ROUND]);
            for _ in 0..JITTER_ROUNDS {
                jitter.record(&mut *stamps, &Cycles, &mut self.jitter_memory, &mut || {
                    false
                });
                self.mix(stamps.map(u64::to_ne_bytes).as_flattened());
            }
        });
        self.stirred = true;
    }

    pub(super) fn fill(&mut self, out: &mut [u8]) {
        if !self.stirred {
            self.stir();
        }
        scrubbed::<SHALLOW, _>(|| {
            for part in out.chunks_mut(MAX_REQUEST) {
                let result = self.drng.generate(part, &os::cycles().to_ne_bytes());
                result.expect("the request is within ChaCha20's limit");
            }
        });
    }

    /// Passes `receive` a seed that depends on all that this DRNG has taken in.
    pub(super) fn hand_over(&mut self, receive: impl FnOnce(&[u8])) {
        let mut seed = Zeroizing::new([0; 32]);
        self.fill(&mut *seed);
        receive(&*seed);
    }

    pub(super) fn erase(&mut self) {
        self.drng = ChaCha20Drng::new();
        self.stirred = false;
    }
}
