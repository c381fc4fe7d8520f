// SPDX-License-Identifier: GPL-2.0

//! The ChaCha20 DRNG that serves any context (paper 2.12).
//!
//! It is seeded from the first node's DRNG, which may sleep. So the seed is drawn first, and is then
//! mixed into the key under the spinlock.

use kernel::prelude::*;
use lrng_core::drng::ChaCha20Drng;
use lrng_core::{Drng, ReseedLimits, SeedLevel, SeedState};

use super::instance::{DrawnSeed, Instance};
use super::output::with_divergence;
use super::{worker, Generator, Node};
use crate::os;
use crate::os::memory::{on_node, scrubbed, WipedBox, DEEP, SHALLOW};

/// The most bytes generated with interrupts masked.
const BYTES_PER_LOCK: usize = 512;

pub(super) type AtomicDrng = Instance<ChaCha20Drng>;

impl AtomicDrng {
    pub(super) fn boxed(limits: ReseedLimits) -> Result<WipedBox<Self>> {
        let drng = Self::new(ChaCha20Drng::new(), SeedState::new(), limits);
        Ok(on_node(os::node())?.write(drng))
    }
}

impl Generator {
    /// Fills `out` at whatever level the DRNG is. A reseed that is due follows from the worker.
    pub(crate) fn fill_atomic(&self, out: &mut [u8]) {
        let mut due = false;
        scrubbed::<SHALLOW, _>(|| {
            for part in out.chunks_mut(BYTES_PER_LOCK) {
                // Outside the lock, since the CPU's generator can be slow.
                with_divergence(|additional| {
                    let mut guard = self.atomic.lock();
                    let atomic = &mut **guard;
                    atomic.catch_up(&self.notices);
                    let result = atomic
                        .state
                        .generate_insecure(&mut atomic.drng, part, additional);
                    // The caller cannot be told, and must not go on with what is in its buffer.
                    result.expect("the atomic DRNG is keyed before the module is loaded");
                    due |= atomic.due().is_some();
                });
            }
        });
        if due {
            worker::kick();
        }
    }

    /// Changes the key at once, with no credit. Any context.
    pub(crate) fn stir_atomic(&self, data: &[u8]) {
        let mut parts = data.chunks(BYTES_PER_LOCK);
        let stir = |part| self.atomic.lock().drng.seed(part);
        let result = scrubbed::<SHALLOW, _>(|| parts.try_for_each(stir));
        result.expect("ChaCha20 takes any seed");
    }

    pub(crate) fn atomic_level(&self) -> SeedLevel {
        let mut atomic = self.atomic.lock();
        atomic.catch_up(&self.notices);
        atomic.state.level()
    }

    /// Whether the atomic DRNG is due for a seed. If so, `parent` takes over its operations.
    pub(super) fn atomic_is_due(&self, parent: &mut Node) -> bool {
        let mut atomic = self.atomic.lock();
        atomic.catch_up(&self.notices);
        let due = atomic.due().is_some();
        if due {
            parent.state.charge(&mut atomic.state);
        }
        due
    }

    /// Seeds the atomic DRNG from `parent`. The seeder's lock must be held.
    pub(super) fn seed_atomic(&self, parent: &mut Node) -> Result {
        scrubbed::<DEEP, _>(|| {
            let mut seed = DrawnSeed::new();
            seed.draw(parent)?;
            self.atomic.lock().take_seed(&mut seed, parent)
        })
        .map_err(|_| EIO)?;
        #[cfg(CONFIG_LRNG)]
        self.tell_kernel(parent.state.level());
        Ok(())
    }

    /// Has the kernel drop what it drew ahead, and makes it ready at its first full seed.
    #[cfg(CONFIG_LRNG)]
    fn tell_kernel(&self, level: SeedLevel) {
        if self.serves_kernel.load(core::sync::atomic::Ordering::Acquire) {
            os::ffi::lrng_c_rekeyed();
            if level == SeedLevel::Full {
                os::ffi::lrng_c_ready();
            }
        }
    }
}
