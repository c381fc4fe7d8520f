// SPDX-License-Identifier: GPL-2.0

//! Every way in which user space, other modules and the kernel call the generator.

#[cfg(CONFIG_LRNG)]
mod builtin;
pub(crate) mod copies;
#[cfg(CONFIG_LRNG_DEBUGFS)]
pub(crate) mod debugfs;
pub(crate) mod device;
mod exports;
#[cfg(not(CONFIG_LRNG))]
pub(crate) mod hwrng;
pub(crate) mod interrupts;
mod ioctl;
pub(crate) mod params;
mod status;
mod sysctl;
mod system;
mod system_calls;
mod transfer;

/// Which devices a write or an `ioctl` came through.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// This module's.
    Own,
    /// `/dev/random` or `/dev/urandom`: see [`system`].
    System,
}
