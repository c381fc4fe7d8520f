// SPDX-License-Identifier: GPL-2.0

//! Output for callers that cannot sleep (paper 2.12).
//!
//! The atomic DRNG is a ChaCha20 DRNG under a spinlock. It is seeded from the first node's DRNG,
//! which may sleep: so the seed is drawn first, and is then mixed into the key under the spinlock.
//! While it is fully seeded it only seeds each CPU's own DRNG, and a request takes no lock.

use kernel::prelude::*;
use lrng_core::drng::ChaCha20Drng;
use lrng_core::{Drng, ReseedLimits, SeedLevel, SeedState};

use super::instance::{DrawnSeed, Instance, Local};
use super::key_erasure::KeyErasure;
use super::output::with_divergence;
use super::{worker, Generator, Node};
use crate::os;
use crate::os::memory::{erase, on_node, scrubbed, WipedBox, DEEP, SHALLOW};

/// Bytes that a CPU draws ahead for words. With the next key, they are eight blocks of ChaCha20.
const BATCH_LEN: usize = 480;

/// The most bytes generated with interrupts masked.
const BYTES_PER_LOCK: usize = 512;

pub(super) type AtomicDrng = Instance<ChaCha20Drng>;

impl AtomicDrng {
    pub(super) fn boxed(limits: ReseedLimits) -> Result<WipedBox<Self>> {
        let drng = Self::new(ChaCha20Drng::new(), SeedState::new(), limits);
        Ok(on_node(os::node())?.write(drng))
    }
}

/// What one CPU has for callers that cannot sleep.
pub(super) struct AtomicCpu {
    drng: Local<KeyErasure>,
    /// The first `left` bytes have yet to be served, and the rest are zero.
    batch: [u8; BATCH_LEN],
    left: usize,
    /// The generation before `batch` was drawn. The batch expires when the generation changes.
    generation: usize,
}

impl AtomicCpu {
    pub(super) const fn new() -> Self {
        Self {
            drng: Local::new(KeyErasure::new(false)),
            batch: [0; BATCH_LEN],
            left: 0,
            generation: 0,
        }
    }
}

impl Generator {
    /// Fills `out` at whatever level the DRNG is. A reseed that is due follows from the worker.
    #[inline(always)]
    pub(crate) fn fill_atomic(&self, out: &mut [u8]) {
        for part in out.chunks_mut(BYTES_PER_LOCK) {
            // Before interrupts are masked, since the CPU's generator can be slow.
            with_divergence(|additional| {
                let generate =
                    |cpu: &mut AtomicCpu| self.generate_on(&mut cpu.drng, part, additional);
                if self.atomic_cpus.with(generate).is_none() {
                    self.generate_shared(None, part, additional);
                }
            });
        }
    }

    /// A word of `LEN` bytes, at most 8, from this CPU's batch. Any context.
    ///
    /// A batch is dropped at every reseed and every reported copy of the machine. After a copy that
    /// nobody reported, each copy serves the same rest of it.
    #[inline(always)]
    pub(crate) fn atomic_word<const LEN: usize>(&self) -> u64 {
        // The word waits in memory while interrupts are unmasked. In a register, it would be saved
        // on the stack by the calls that a kernel with lock debugging makes then, and stay there.
        let mut word = [0; LEN];
        let batched = self.atomic_cpus.with(|cpu| {
            if cpu.left < LEN || cpu.generation != self.notices.generation() {
                self.refill(cpu);
            }
            cpu.left -= LEN;
            let served = &mut cpu.batch[cpu.left..][..LEN];
            word.copy_from_slice(served);
            erase(served);
            zeroize::optimization_barrier(&word);
        });
        if batched.is_none() {
            self.fill_unbatched(&mut word);
        }
        take_word(&mut word)
    }

    #[inline(never)]
    fn refill(&self, cpu: &mut AtomicCpu) {
        cpu.generation = self.notices.generation();
        with_divergence(|additional| self.generate_on(&mut cpu.drng, &mut cpu.batch, additional));
        cpu.left = BATCH_LEN;
    }

    #[cold]
    fn fill_unbatched(&self, word: &mut [u8]) {
        self.fill_atomic(word);
    }

    #[inline(always)]
    fn generate_on(&self, local: &mut Local<KeyErasure>, out: &mut [u8], additional: &[u8]) {
        if !(local.is_current(&self.notices) && local.child.generate(out, additional).is_ok()) {
            self.generate_shared(Some(local), out, additional);
        }
    }

    /// Serves a request from the atomic DRNG itself, and seeds `local` for the next if it can.
    #[cold]
    #[inline(never)]
    fn generate_shared(
        &self,
        local: Option<&mut Local<KeyErasure>>,
        out: &mut [u8],
        additional: &[u8],
    ) {
        let due = scrubbed::<SHALLOW, _>(|| {
            let mut guard = self.atomic.lock();
            let atomic = &mut **guard;
            atomic.catch_up(&self.notices);
            let result = (atomic.state).generate_insecure(&mut atomic.drng, out, additional);
            // The caller cannot be told, and must not go on with what is in its buffer.
            result.expect("the atomic DRNG is keyed before the module is loaded");
            if let Some(local) = local {
                local.charge(atomic);
                local.seed_from(atomic);
            }
            atomic.due().is_some()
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
        self.notices.advance();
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
        self.notices.advance();
        #[cfg(CONFIG_LRNG)]
        self.tell_kernel(parent.state.level());
        Ok(())
    }

    /// Has the vDSO drop its keys, and makes the kernel ready at its first full seed.
    #[cfg(CONFIG_LRNG)]
    fn tell_kernel(&self, level: SeedLevel) {
        if self
            .serves_kernel
            .load(core::sync::atomic::Ordering::Acquire)
        {
            os::ffi::lrng_c_rekeyed();
            if level == SeedLevel::Full {
                os::ffi::lrng_c_ready();
            }
        }
    }
}

/// Erases `bytes`, at most 8, and returns them as a word. The word is built in a register, since
/// a kernel that is optimised for size would leave a copy of a slice on the stack.
#[inline(always)]
fn take_word<const LEN: usize>(bytes: &mut [u8; LEN]) -> u64 {
    let mut word = 0;
    for (index, &byte) in bytes.iter().enumerate() {
        word |= u64::from(byte) << (8 * index);
    }
    *bytes = [0; LEN];
    zeroize::optimization_barrier(bytes);
    word
}
