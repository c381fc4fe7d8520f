// SPDX-License-Identifier: GPL-2.0

//! Time stamps of interrupts (paper 2.5), and the values of input events (2.6).

use kernel::bindings;
use kernel::prelude::*;

use crate::generator::Generator;
use crate::noise::ring::Event;
use crate::os::{self, tracepoint::Probe};

/// Handlers that are driven by a clock, or are a CPU's own, and so are no device's.
pub(crate) const NOT_A_DEVICE: u32 = bindings::__IRQF_TIMER | bindings::IRQF_PERCPU;

/// The probes on device and timer interrupts.
pub(crate) struct Probes {
    #[cfg(not(CONFIG_LRNG))]
    _devices: Probe,
    /// Only x86 has this; elsewhere the timer has a handler like a device's.
    _local_timer: Option<Probe>,
}

impl Probes {
    /// # Safety
    ///
    /// The generator must run until the result is dropped.
    pub(crate) unsafe fn attach() -> Result<Self> {
        // SAFETY: each function has its tracepoint's arguments, and needs only the generator.
        unsafe {
            Ok(Self {
                #[cfg(not(CONFIG_LRNG))]
                _devices: Probe::attach(c"irq_handler_entry", on_handler as *mut c_void)?
                    .ok_or(ENODEV)?,
                _local_timer: Probe::attach(c"local_timer_entry", on_local_timer as *mut c_void)?,
            })
        }
    }
}

/// # Safety
///
/// Only as a probe of [`Probes`].
#[cfg(not(CONFIG_LRNG))]
unsafe extern "C" fn on_handler(_: *mut c_void, _irq: c_int, action: *mut bindings::irqaction) {
    let stamp = os::cycles();
    // SAFETY: the generator outlives the probes, and the handler that is about to run is live.
    let (generator, flags, next) = unsafe { (Generator::get(), (*action).flags, (*action).next) };
    // The tracepoint fires for each handler on a shared line, but that is one event.
    if next.is_null() {
        on_interrupt(generator, stamp, flags & NOT_A_DEVICE == 0);
    }
}

/// # Safety
///
/// Only as a probe of [`Probes`].
unsafe extern "C" fn on_local_timer(_: *mut c_void, _vector: c_int) {
    // SAFETY: the generator outlives the probes.
    on_interrupt(unsafe { Generator::get() }, os::cycles(), false);
}

#[inline(always)]
pub(crate) fn on_interrupt(generator: &Generator, stamp: u64, from_device: bool) {
    // Handlers are also called from a timer, to poll a line that the kernel has shut off.
    let Some(interrupt) = os::HardIrq::current() else {
        return generator.add_event(Event::Untested(stamp));
    };
    if !from_device && !generator.policy_at_load.credit_timers {
        return generator.add_event_in(&interrupt, Event::Untested(stamp));
    }
    #[cfg(not(CONFIG_LRNG_DEBUGFS))]
    generator.add_event_in(&interrupt, Event::Candidate(stamp));
    #[cfg(CONFIG_LRNG_DEBUGFS)]
    (generator.taps).pass(stamp, |event| generator.add_event_in(&interrupt, event));
}

pub(crate) fn on_input(generator: &Generator, kind: c_uint, code: c_uint, value: c_int) {
    // A kind has 5 bits and a code 10. Small values of either sign stay distinct in the rest.
    let word = (value as u32).rotate_left(15) ^ (code << 5) ^ kind;
    generator.add_event(Event::Input(word));
}

/// # Safety
///
/// Only from the input handler.
#[cfg(not(CONFIG_LRNG))]
#[no_mangle]
unsafe extern "C" fn lrng_rs_input_event(kind: c_uint, code: c_uint, value: c_int) {
    // SAFETY: the generator outlives the input handler.
    on_input(unsafe { Generator::get() }, kind, code, value);
}
