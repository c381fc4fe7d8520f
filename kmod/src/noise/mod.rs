// SPDX-License-Identifier: GPL-2.0

//! Where noise comes from.

#[cfg(CONFIG_LRNG_DEBUGFS)]
pub(crate) mod faults;
pub(crate) mod sources;
#[cfg(CONFIG_LRNG_DEBUGFS)]
pub(crate) mod taps;

/// Something that happened on this CPU.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// A time stamp for the health tests, and for credit if it passes.
    Tested(u64),
    /// A time stamp that is only mixed in.
    Untested(u64),
    /// An input event's value, which is only mixed in.
    Input(u32),
}
