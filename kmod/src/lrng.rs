// SPDX-License-Identifier: GPL-2.0

//! The LRNG as a kernel module: interrupts in, random bytes out.
//!
//! Every rule about entropy is in `lrng_core`. This crate adds locks, hooks and interfaces, in four
//! layers. Each layer uses only those after it, which `xtask/kmod/tests/layers.rs` checks.
//!
//! 1. [`interface`] has every way in: devices, files, exports, and the kernel's interrupts and
//!    notifiers. With `CONFIG_LRNG` it also takes the place of the kernel's own generator.
//! 2. [`generator`] owns all state, and seeds the DRNGs.
//! 3. [`noise`] has the sources.
//! 4. [`os`] wraps what the `kernel` crate lacks.
//!
//! Each registration is a value that undoes itself when dropped. Unloading and a failure halfway
//! through loading therefore take the same path, which ends with the generator being wiped.

/// Logs a line with `core`'s formatting, which the types of `lrng_core` implement.
macro_rules! log {
    ($level:ident, $($line:tt)+) => {
        kernel::$level!("{}\n", core::format_args!($($line)+))
    };
}

mod generator;
mod interface;
mod noise;
mod os;

use kernel::prelude::*;

use interface::device::Devices;
use interface::interrupts::Probes;
use os::{ffi, Registration};

module! {
    type: Lrng,
    name: "lrng",
    description: "Random number generator that accounts for its entropy",
    license: "GPL",
}

/// The fields are dropped in this order, which is the reverse of their making.
struct Lrng {
    #[cfg(CONFIG_LRNG_DEBUGFS)]
    _debugfs: interface::debugfs::Directory,
    _devices: Devices,
    #[cfg(not(CONFIG_LRNG))]
    _hwrng: Option<Registration>,
    _params: Registration,
    _proc: Registration,
    /// Apart from `_copies`, which a built-in kernel registers before there can be devices.
    _idle_wake: Registration,
    #[cfg(not(CONFIG_LRNG))]
    _copies: interface::copies::CopyWatch,
    #[cfg(not(CONFIG_LRNG))]
    _input: Registration,
    _probes: Probes,
    #[cfg(not(CONFIG_LRNG))]
    _generator: generator::Running,
}

impl kernel::Module for Lrng {
    fn init(module: &'static ThisModule) -> Result<Self> {
        #[cfg(not(CONFIG_LRNG))]
        let _generator =
            generator::Running::start(generator::Generator::new(&interface::params::at_load()?)?)?;
        // SAFETY: all of these are dropped before `_generator`: here as later locals, and
        // afterwards by the order of the fields. Built in, the generator runs already and for good.
        // Each pair of C functions belongs together.
        unsafe {
            let _probes = Probes::attach()?;
            #[cfg(not(CONFIG_LRNG))]
            let _input =
                Registration::new(ffi::lrng_c_input_register, ffi::lrng_c_input_unregister)?;
            #[cfg(not(CONFIG_LRNG))]
            let _copies = interface::copies::CopyWatch::register()?;
            let _idle_wake = Registration::new(
                ffi::lrng_c_idle_wake_register,
                ffi::lrng_c_idle_wake_unregister,
            )?;
            let _proc = Registration::new(ffi::lrng_c_proc_register, ffi::lrng_c_proc_unregister)?;
            let _params =
                Registration::new(ffi::lrng_c_params_register, ffi::lrng_c_params_unregister)?;
            #[cfg(not(CONFIG_LRNG))]
            let _hwrng = interface::hwrng::register()?;
            // Nothing may fail after this: an open file would outlive the module.
            let _devices = Devices::register(module)?;
            Ok(Self {
                #[cfg(CONFIG_LRNG_DEBUGFS)]
                _debugfs: interface::debugfs::Directory::create(),
                _devices,
                #[cfg(not(CONFIG_LRNG))]
                _hwrng,
                _params,
                _proc,
                _idle_wake,
                #[cfg(not(CONFIG_LRNG))]
                _copies,
                #[cfg(not(CONFIG_LRNG))]
                _input,
                _probes,
                #[cfg(not(CONFIG_LRNG))]
                _generator,
            })
        }
    }
}
