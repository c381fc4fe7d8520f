//! Starting, feeding and testing the process's generator.

use core::ffi::{CStr, c_char, c_int, c_uint};
use core::slice;

use lrng::{Config, Profile};

use crate::code;

const REQUIRE_SNAPSHOT_COUNTER: c_uint = 1;
const NO_SNAPSHOT_COUNTER: c_uint = 2;

#[unsafe(no_mangle)]
unsafe extern "C" fn lrng_init(profile: *const c_char, flags: c_uint) -> c_int {
    let profile = if profile.is_null() {
        Some(Profile::Standard)
    } else {
        // SAFETY: the header asks for null or a string.
        let name = unsafe { CStr::from_ptr(profile) }.to_string_lossy();
        Profile::from_name(&name).filter(|profile| profile.is_for_userspace())
    };
    let Some(profile) = profile else {
        return code::INVALID;
    };
    let config = Config::new().profile(profile);
    code::of(lrng::init(match flags {
        0 => config,
        REQUIRE_SNAPSHOT_COUNTER => config.require_snapshot_counter(),
        NO_SNAPSHOT_COUNTER => config.without_snapshot_counter(),
        _ => return code::INVALID,
    }))
}

#[unsafe(no_mangle)]
extern "C" fn lrng_reseed() -> c_int {
    code::of(lrng::reseed())
}

#[unsafe(no_mangle)]
extern "C" fn lrng_notify_copied() {
    lrng::notify_copied();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lrng_add_data(start: *const u8, len: usize) -> c_int {
    let data = match isize::try_from(len) {
        Ok(0) => return code::OK,
        // SAFETY: the header asks for `len` readable bytes.
        Ok(_) if !start.is_null() => unsafe { slice::from_raw_parts(start, len) },
        _ => return code::INVALID,
    };
    code::of(lrng::add_data(data))
}

#[unsafe(no_mangle)]
extern "C" fn lrng_self_test() -> c_int {
    code::of(lrng::self_test())
}
