//! The error codes.

use core::ffi::{CStr, c_char, c_int};

use lrng::Error;

pub(crate) const OK: c_int = 0;
pub(crate) const INVALID: c_int = -1;
const NOT_SEEDED: c_int = -2;
const SELF_TEST: c_int = -3;
const MEMORY: c_int = -4;
const NO_SNAPSHOT_COUNTER: c_int = -5;
const ALREADY_INITIALIZED: c_int = -6;
const FAILED: c_int = -7;
pub(crate) const NO_SUCH_SOURCE: c_int = -8;

pub(crate) fn of(result: Result<(), Error>) -> c_int {
    match result {
        Ok(()) => OK,
        Err(Error::NotSeeded(_)) => NOT_SEEDED,
        Err(Error::SelfTest(_)) => SELF_TEST,
        Err(Error::Memory) => MEMORY,
        Err(Error::NoSnapshotCounter) => NO_SNAPSHOT_COUNTER,
        Err(Error::AlreadyInitialized) => ALREADY_INITIALIZED,
        Err(_) => FAILED,
    }
}

#[unsafe(no_mangle)]
extern "C" fn lrng_strerror(code: c_int) -> *const c_char {
    let text: &CStr = match code {
        OK => c"success",
        INVALID => c"invalid argument",
        NOT_SEEDED => c"the sources gave too little entropy for the profile",
        SELF_TEST => c"a self-test failed",
        MEMORY => c"the system gave no memory for the generator",
        NO_SNAPSHOT_COUNTER => c"no snapshot counter could be opened",
        ALREADY_INITIALIZED => c"lrng_init has already succeeded",
        FAILED => c"the generator refused the call",
        NO_SUCH_SOURCE => c"there is no source with that index",
        _ => c"unknown error code",
    };
    text.as_ptr()
}
