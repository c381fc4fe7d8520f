// SPDX-License-Identifier: GPL-2.0

//! Reads, writes and requests of the [system's own interfaces](super::system), as `c/system.h`
//! declares them.

use kernel::bindings::{self, iov_iter};
use kernel::iov::{IovIterDest, IovIterSource};
use kernel::prelude::*;

use super::{ioctl::ioctl, transfer, Origin};
use crate::generator::{Generator, Quality};
use crate::os::to_status;

/// # Safety
///
/// The generator must run, and `to` must be a destination that nothing else uses.
#[no_mangle]
unsafe extern "C" fn lrng_system_read(to: *mut iov_iter) -> isize {
    // SAFETY: by this function's contract.
    let (generator, to) = unsafe { (Generator::get(), IovIterDest::from_raw(to)) };
    to_status(transfer::read(generator, to, Quality::Insecure))
}

/// # Safety
///
/// The generator must run, and `from` must be a source that nothing else uses.
#[no_mangle]
unsafe extern "C" fn lrng_system_write(_: *mut bindings::kiocb, from: *mut iov_iter) -> isize {
    // SAFETY: by this function's contract.
    let (generator, from) = unsafe { (Generator::get(), IovIterSource::from_raw(from)) };
    to_status(transfer::write(generator, Origin::System, from))
}

/// # Safety
///
/// The generator must run.
#[no_mangle]
unsafe extern "C" fn lrng_system_ioctl(
    _: *mut bindings::file,
    request: c_uint,
    argument: c_ulong,
) -> c_long {
    // SAFETY: by this function's contract.
    let generator = unsafe { Generator::get() };
    to_status(ioctl(generator, Origin::System, request, argument).map(|()| 0))
}
