// SPDX-License-Identifier: GPL-2.0

//! Time stamps of interrupts (paper 2.5), and the values of input events (2.6).

use kernel::prelude::*;

use crate::generator::Generator;
use crate::noise::ring::Event;
use crate::os::{tracepoint::Probe, HardIrq};

unsafe extern "C" {
    #[cfg(not(CONFIG_LRNG))]
    fn lrng_c_on_handler(data: *mut c_void, irq: c_int, action: *mut c_void);
    fn lrng_c_on_local_timer(data: *mut c_void, vector: c_int);
}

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
                _devices: Probe::attach(c"irq_handler_entry", lrng_c_on_handler as *mut c_void)?
                    .ok_or(ENODEV)?,
                _local_timer: Probe::attach(
                    c"local_timer_entry",
                    lrng_c_on_local_timer as *mut c_void,
                )?,
            })
        }
    }
}

/// Takes an interrupt's time stamp. `cpu` is negative outside a hard interrupt.
///
/// # Safety
///
/// Only `c/interrupts.c` may call this, and in a module only as a probe of [`Probes`].
#[no_mangle]
unsafe extern "C" fn lrng_rs_interrupt(stamp: u64, cpu: c_int, from_device: bool) {
    #[cfg(CONFIG_LRNG)]
    let Some(generator) = super::builtin::generator_for_stamp(stamp) else {
        return;
    };
    // SAFETY: the generator outlives the probes.
    #[cfg(not(CONFIG_LRNG))]
    let generator = unsafe { Generator::get() };
    // SAFETY: the caller has looked at the context.
    let Some(interrupt) = (unsafe { HardIrq::on(cpu) }) else {
        return on_poll(generator, stamp);
    };
    if !from_device && !generator.policy_at_load.credit_timers {
        return generator.add_event_in(&interrupt, Event::Untested(stamp));
    }
    #[cfg(not(CONFIG_LRNG_DEBUGFS))]
    generator.add_event_in(&interrupt, Event::Candidate(stamp));
    #[cfg(CONFIG_LRNG_DEBUGFS)]
    (generator.taps).pass(stamp, |event| generator.add_event_in(&interrupt, event));
}

/// Handlers are also called from a timer, to poll a line that the kernel has shut off.
#[cold]
#[inline(never)]
fn on_poll(generator: &Generator, stamp: u64) {
    generator.add_event(Event::Untested(stamp));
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
