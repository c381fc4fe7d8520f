// SPDX-License-Identifier: GPL-2.0

//! The system's own interfaces: `getrandom(2)`, `/dev/random` and `/dev/urandom`. Whoever routes
//! them here, the livepatch or the built-in kernel, does the waiting for the first full seed.
//!
//! They follow the stock generator where that differs from `/dev/lrng`: once ready they stay
//! ready, whatever the health tests find later.

use core::sync::atomic::{AtomicU32, Ordering};

use kernel::bindings;
use kernel::prelude::*;
use lrng_core::EntropyBits;

use crate::generator::Generator;

/// Who serves them, as `enum lrng_server` in `c/system.h`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Server {
    Stock,
    /// Either, since a livepatch takes one task after the other.
    Switching,
    Lrng,
}

static SERVER: AtomicU32 = AtomicU32::new(Server::Stock as u32);

impl Server {
    pub(super) fn current() -> Self {
        match SERVER.load(Ordering::Relaxed) {
            _ if cfg!(CONFIG_LRNG) => Self::Lrng,
            0 => Self::Stock,
            1 => Self::Switching,
            _ => Self::Lrng,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Stock => "stock",
            Self::Switching => "switching",
            Self::Lrng => "lrng",
        }
    }
}

/// Whether there has ever been a full seed. The livepatch switches over only after one.
pub(crate) fn is_ready() -> bool {
    // SAFETY: it has no preconditions.
    cfg!(not(CONFIG_LRNG)) || unsafe { bindings::rng_is_initialized() }
}

/// Seeds from new credit at once while these interfaces are not ready. A caller who has given
/// enough finds the stock generator ready on return, and boot scripts rely on that.
pub(super) fn use_credit(generator: &Generator) {
    if !is_ready() {
        // The credit was taken either way, and an error would have the caller give it twice.
        _ = generator.force_reseed();
    }
}

/// What these interfaces report as their entropy: 256 bits when ready, and less before.
pub(super) fn entropy_count(generator: &Generator) -> EntropyBits {
    match is_ready() {
        true => EntropyBits::STRENGTH,
        false => generator
            .available()
            .min(EntropyBits::new(EntropyBits::STRENGTH.get() - 1)),
    }
}

/// Mixes `data` into the stock generator, uncredited. That goes on serving the kernel, and must not
/// lose what programs write to it, such as a saved seed.
pub(super) fn share_with_stock(data: &[u8]) {
    if cfg!(not(CONFIG_LRNG)) {
        // SAFETY: it reads `data` alone.
        unsafe { bindings::add_device_randomness(data.as_ptr().cast(), data.len()) }
    }
}

#[no_mangle]
extern "C" fn lrng_system_set_server(server: c_uint) {
    SERVER.store(server, Ordering::Relaxed);
}
