// SPDX-License-Identifier: GPL-2.0

//! The generator as an `hwrng`, from which the kernel feeds its stock generator.

use kernel::{prelude::*, time::Msecs};
use lrng_core::EntropyBits;

use super::system::Server;
use crate::generator::{Generator, Quality, Wait};
use crate::os::{arguments::output, ffi, to_status, Registration};

/// The longest wait for a seed. The `hwrng` core holds a lock meanwhile that all its devices share.
const PATIENCE: Msecs = 1000;

/// Registers, unless the stock generator is credited here. The kernel credits every `hwrng` (a
/// quality of 0 means full quality), so its own credit would come back to it.
///
/// # Safety
///
/// Once only, and the generator must run until the result is dropped.
pub(crate) unsafe fn register() -> Result<Option<Registration>> {
    // SAFETY: by this function's contract.
    if unsafe { Generator::get() }.policy().os_credit > EntropyBits::ZERO {
        log!(
            pr_info,
            "not an hwrng, because the stock generator is credited"
        );
        return Ok(None);
    }
    // SAFETY: the two belong together; the rest by this function's contract.
    unsafe { Registration::new(ffi::lrng_c_hwrng_register, ffi::lrng_c_hwrng_unregister) }.map(Some)
}

/// Gives nothing without a full seed. While `/dev/random` leads here, it serves the kernel alone:
/// `rngd` would hand these bytes back with credit.
///
/// # Safety
///
/// Only as the `hwrng`'s read function.
#[no_mangle]
unsafe extern "C" fn lrng_rs_hwrng_read(
    buffer: *mut u8,
    len: usize,
    wait: bool,
    for_kernel: bool,
) -> c_int {
    if !for_kernel && Server::current() != Server::Stock {
        return EBUSY.to_errno();
    }
    // SAFETY: the generator outlives the `hwrng`, whose core lends `len` bytes.
    let (generator, out) = unsafe { (Generator::get(), output(buffer, len)) };
    let waited = if wait {
        generator.await_seed_briefly(PATIENCE)
    } else {
        Ok(())
    };
    match waited.and_then(|()| generator.read(out, Quality::Seeded(Wait::Never))) {
        Err(error) if error == EAGAIN => 0,
        result => to_status(result) as c_int,
    }
}
