// SPDX-License-Identifier: GPL-2.0

//! Credited data on its way to the auxiliary pool, whose lock sleeps and does not exist early in boot.

use kernel::bindings;
use lrng_core::{Condenser, EntropyBits, HashKind};
use zeroize::Zeroizing;

use super::Generator;
use crate::os::memory::{scrubbed, DEEP};
use crate::os::static_lock::StaticLock;

unsafe extern "C" {
    static mut lrng_c_staging_lock: bindings::raw_spinlock_t;
}

// SAFETY: C initializes the lock statically.
static STAGED: StaticLock<Staged> = unsafe {
    StaticLock::new(
        &raw mut lrng_c_staging_lock,
        Staged {
            data: Condenser::new(HashKind::Sha512),
            bootloader_len: 0,
        },
    )
};

struct Staged {
    data: Condenser,
    /// These bytes arrive before the command line says what they are worth.
    bootloader_len: usize,
}

fn stage(data: &[u8], claimed: EntropyBits, bootloader_len: usize) {
    scrubbed::<DEEP, _>(|| {
        STAGED.with(|staged| {
            staged.data.add_entropy(data, claimed);
            staged.bootloader_len += bootloader_len;
        })
    });
}

/// A hardware generator's output. Any context.
pub(crate) fn add_hardware(data: &[u8], claimed: EntropyBits) {
    stage(data, claimed, 0);
}

/// A seed from the bootloader or the firmware. Any context.
pub(crate) fn add_bootloader(data: &[u8]) {
    stage(data, EntropyBits::ZERO, data.len());
}

/// Moves what waits into the pool, with the policy's credit for a bootloader's seed.
pub(crate) fn deliver(generator: &Generator) {
    let bootloader_credit = generator.policy_at_load.bootloader_credit;
    scrubbed::<DEEP, _>(|| {
        let mut digest = Zeroizing::new([0; 64]);
        let claimed = STAGED.with(|staged| {
            // A long seed counts as a short one, so that a small credit stays small.
            let len = core::mem::take(&mut staged.bootloader_len).min(digest.len());
            staged.data.add_credit(bootloader_credit.per_256_of(len));
            (!staged.data.is_empty()).then(|| staged.data.finish(&mut digest).1)
        });
        if let Some(claimed) = claimed {
            generator.add_entropy(&*digest, claimed);
        }
    });
}
