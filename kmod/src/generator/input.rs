// SPDX-License-Identifier: GPL-2.0

//! What flows into the generator besides events: data, credit, and the news of a copy.

use core::sync::atomic::Ordering;

use kernel::prelude::*;
use lrng_core::{EntropyBits, NoiseSource, Trigger};
use zeroize::Zeroizing;

use super::instance::Notice;
use super::{worker, Generator};
use crate::noise::sources::Stock;
use crate::os::memory::{scrubbed, SHALLOW};

/// The most device data hashed with interrupts masked.
const BYTES_PER_LOCK: usize = 512;

impl Generator {
    /// Wakes the worker if a DRNG or a reader is waiting for credit.
    pub(super) fn credit_came(&self) {
        if self.hungry.load(Ordering::Relaxed) || self.fresh_readers.load(Ordering::Relaxed) > 0 {
            worker::kick();
        }
    }

    /// Mixes in uncredited data for the next regular seed. Any context.
    pub(crate) fn add_device_data(&self, data: &[u8]) {
        scrubbed::<SHALLOW, _>(|| {
            for part in data.chunks(BYTES_PER_LOCK) {
                self.device_data.lock().update(part);
            }
        });
    }

    /// Mixes in `data`, and credits `claimed` on the caller's word. Every DRNG makes a seeding
    /// attempt before its next output.
    pub(crate) fn add_entropy(&self, data: &[u8], claimed: EntropyBits) {
        let trigger = scrubbed::<SHALLOW, _>(|| self.pools.lock().add_entropy(data, claimed));
        self.notices.post(Notice::Reseed(trigger));
        if trigger != Trigger::Written {
            self.credit_came();
        }
    }

    /// Credits data that was written earlier, on the caller's word.
    pub(crate) fn add_credit(&self, claimed: EntropyBits) {
        scrubbed::<SHALLOW, _>(|| self.pools.lock().add_credit(claimed));
        self.credit_came();
    }

    /// Drops the pools' credit. The DRNGs keep their seeds.
    pub(crate) fn void_pools(&self) {
        self.pools.lock().void(&mut self.collectors());
        self.changed.notify_all();
    }

    /// Makes an attempt for the first node and the atomic DRNG now, and for each other node
    /// before its next output.
    pub(crate) fn force_reseed(&self) -> Result {
        self.notices.post(Notice::Reseed(Trigger::Requested));
        self.reseed_with_atomic(Trigger::Requested)
    }

    /// Handles the urgent part of a VM fork or resume: gives the atomic DRNG a new key, and marks
    /// every DRNG stale. Any context.
    pub(crate) fn note_copy(&self) {
        // The atomic DRNG cannot hold its callers until the reseed. The new ID of a forked VM is
        // in the stock generator by now or, built in, among the device data.
        let mut news = Zeroizing::new([0; 64]);
        if cfg!(CONFIG_LRNG) {
            scrubbed::<SHALLOW, _>(|| {
                let mut device_data = self.device_data.lock();
                let digest = device_data.finish(&mut news);
                device_data.update(digest);
            });
        } else {
            _ = Stock.read(&mut *news);
        }
        self.stir_atomic(&*news);
        // From here on no node gives a byte before it has been reseeded.
        self.notices.post(Notice::Reseed(Trigger::Copied));
        self.generation.advance();
        #[cfg(CONFIG_LRNG)]
        crate::os::ffi::lrng_c_rekeyed();
    }

    /// Reseeds every DRNG after [`note_copy`](Self::note_copy).
    pub(crate) fn reseed_after_copy(&self) -> Result {
        self.reseed_with_atomic(Trigger::Copied)?;
        // Each reseed for a copy voids the pools, so have them all behind us before credit builds.
        (1..self.nodes.len()).try_for_each(|index| self.node_after_due_reseed(index).map(drop))
    }
}
