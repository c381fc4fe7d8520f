// SPDX-License-Identifier: GPL-2.0

//! Where noise comes from.

#[cfg(CONFIG_LRNG_DEBUGFS)]
pub(crate) mod faults;
pub(crate) mod ring;
pub(crate) mod sources;
#[cfg(CONFIG_LRNG_DEBUGFS)]
pub(crate) mod taps;
