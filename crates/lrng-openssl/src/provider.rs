//! The entry point, and the calls of provider-base(7).

#![allow(unsafe_code)]

use core::ffi::{CStr, c_char, c_int, c_uint};
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};
use std::alloc::{self, Layout};

use lrng::{SnapshotCounter, Status};

use crate::dispatch::Dispatch;
use crate::failure::{Failure, REASONS};
use crate::param::{INTEGER, Param, STRING, STRING_POINTER, UNSIGNED};
use crate::rand;
use crate::settings::{BadSetting, Settings};
use crate::upcalls::{Handle, Upcalls};

const VERSION: &CStr =
    match CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
        Ok(version) => version,
        Err(_) => unreachable!(),
    };

/// The provider in one of OpenSSL's library contexts. OpenSSL tears it down only after it has
/// freed every generator that came from it.
pub struct Provider {
    pub upcalls: Upcalls,
    settings: Result<Option<Settings>, BadSetting>,
    started: AtomicBool,
    /// Counts the seeds that were given to other DRBGs, which shows whether the seed source is used.
    pub seeds_given: AtomicU32,
}

impl Provider {
    /// Applies the settings, unless that has been done. A program that never draws never seeds.
    #[inline]
    pub fn start(&self) -> Result<(), Failure> {
        if !self.started.load(Acquire) {
            let settings = self.settings.map_err(Failure::Setting)?;
            settings.map_or(Ok(()), Settings::apply)?;
            self.started.store(true, Release);
        }
        Ok(())
    }

    /// Answers `param` if it asks about lrng's status. Returns whether the list may go on.
    #[cold]
    pub fn describe(&self, key: &[u8], param: &mut Param) -> Result<bool, Failure> {
        let text: fn(&Status) -> &str = match key {
            b"profile" => |status| status.policy.profile().name(),
            b"drng" => |status| &status.drng,
            b"fork_protection" => |status| status.fork_protection.name(),
            b"snapshot_counter" => |status| {
                status
                    .snapshot_counter
                    .map_or("none", SnapshotCounter::name)
            },
            b"cpu_word" => |status| status.cpu_word.name(),
            _ => return Ok(true),
        };
        self.start()?;
        Ok(param.set_text(text(&lrng::status())))
    }
}

/// Answers each entry of `list` with `answer`, which says whether the entry's type suited.
///
/// # Safety
///
/// As for [`Param::entries`].
#[inline]
pub unsafe fn answer_each(
    list: *mut Param,
    answer: impl Fn(&[u8], &mut Param) -> Result<bool, Failure>,
) -> Result<(), Failure> {
    // SAFETY: passed on to the caller.
    for (key, param) in unsafe { Param::entries(list) } {
        if !answer(key, param)? {
            return Err(Failure::Argument("a parameter has the wrong type or size"));
        }
    }
    Ok(())
}

/// Like `Box::new`, but it returns an error where that would abort.
pub fn try_box<T>(value: T) -> Result<Box<T>, Failure> {
    const { assert!(size_of::<T>() != 0) };
    // SAFETY: the layout is that of a `T` and is not empty, and the memory is written before use.
    unsafe {
        let room = alloc::alloc(Layout::new::<T>()).cast::<T>();
        if room.is_null() {
            return Err(Failure::NoMemory);
        }
        room.write(value);
        Ok(Box::from_raw(room))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OSSL_provider_init(
    handle: Handle,
    lent: *const Dispatch,
    table: *mut *const Dispatch,
    context: *mut *mut Provider,
) -> c_int {
    // SAFETY: OpenSSL is the caller.
    let Some(upcalls) = (unsafe { Upcalls::new(handle, lent) }) else {
        return 0;
    };
    let Ok(provider) = try_box(Provider {
        settings: Settings::read(|name| upcalls.setting(name)),
        upcalls,
        started: AtomicBool::new(false),
        seeds_given: AtomicU32::new(0),
    }) else {
        return 0;
    };
    // SAFETY: OpenSSL passes room for both.
    unsafe {
        table.write(FUNCTIONS.as_ptr());
        context.write(Box::into_raw(provider));
    }
    1
}

/// The numbers are those of `OSSL_FUNC_PROVIDER_` and each function's name.
static FUNCTIONS: [Dispatch; 7] = [
    Dispatch::new(1024, teardown as _),
    Dispatch::new(1025, gettable_params as _),
    Dispatch::new(1026, get_params as _),
    Dispatch::new(1027, query_operation as _),
    Dispatch::new(1029, get_reason_strings as _),
    Dispatch::new(1031, self_test as _),
    Dispatch::END,
];

extern "C" fn teardown(provider: Option<Box<Provider>>) {
    drop(provider);
}

extern "C" fn gettable_params(_: *const Provider) -> *const Param {
    static OFFERED: [Param; 12] = [
        Param::offer(c"name", STRING_POINTER),
        Param::offer(c"version", STRING_POINTER),
        Param::offer(c"buildinfo", STRING_POINTER),
        Param::offer(c"status", INTEGER),
        Param::offer(c"seeds", UNSIGNED),
        Param::offer(c"seeds_given", UNSIGNED),
        Param::offer(c"profile", STRING),
        Param::offer(c"drng", STRING),
        Param::offer(c"fork_protection", STRING),
        Param::offer(c"snapshot_counter", STRING),
        Param::offer(c"cpu_word", STRING),
        Param::END,
    ];
    OFFERED.as_ptr()
}

unsafe extern "C" fn get_params(provider: &Provider, list: *mut Param) -> c_int {
    let answer = |key: &[u8], param: &mut Param| match key {
        b"name" => Ok(param.set_pointer(c"lrng")),
        b"version" | b"buildinfo" => Ok(param.set_pointer(VERSION)),
        b"status" => Ok(param.set_number(provider.settings.is_ok().into())),
        b"seeds" => Ok(param.set_number(lrng::status().seeds.try_into().unwrap_or(u32::MAX))),
        b"seeds_given" => Ok(param.set_number(provider.seeds_given.load(Relaxed))),
        _ => provider.describe(key, param),
    };
    // SAFETY: OpenSSL passes a list for this call to fill in.
    let work = || unsafe { answer_each(list, answer) };
    provider
        .upcalls
        .report(c"get_params", work)
        .is_some()
        .into()
}

/// `OSSL_ALGORITHM`.
#[repr(C)]
struct Algorithm {
    names: *const c_char,
    properties: *const c_char,
    functions: *const Dispatch,
    description: *const c_char,
}

unsafe extern "C" fn query_operation(
    _: *const Provider,
    operation: c_int,
    no_cache: *mut c_int,
) -> *const Algorithm {
    const OSSL_OP_RAND: c_int = 5;
    const ALGORITHMS: &[Algorithm] = &[
        Algorithm {
            names: c"LRNG".as_ptr(),
            properties: c"provider=lrng".as_ptr(),
            functions: rand::GENERATOR.as_ptr(),
            description: c"lrng, with new noise in each request".as_ptr(),
        },
        Algorithm {
            names: c"LRNG-SEED".as_ptr(),
            properties: c"provider=lrng".as_ptr(),
            functions: rand::SEED_SOURCE.as_ptr(),
            description: c"Seeds from lrng; no protection against copies of a process".as_ptr(),
        },
        Algorithm {
            names: ptr::null(),
            properties: ptr::null(),
            functions: ptr::null(),
            description: ptr::null(),
        },
    ];
    if !no_cache.is_null() {
        // SAFETY: OpenSSL passes room for it.
        unsafe { no_cache.write(0) };
    }
    match operation {
        OSSL_OP_RAND => ALGORITHMS.as_ptr(),
        _ => ptr::null(),
    }
}

/// `OSSL_ITEM`.
#[repr(C)]
struct Item(c_uint, *const c_char);

extern "C" fn get_reason_strings(_: *const Provider) -> *const Item {
    const ITEMS: &[Item] = &{
        let mut items = [const { Item(0, ptr::null()) }; REASONS.len() + 1];
        let mut at = 0;
        while at < REASONS.len() {
            items[at] = Item(REASONS[at].0, REASONS[at].1.as_ptr());
            at += 1;
        }
        items
    };
    ITEMS.as_ptr()
}

extern "C" fn self_test(provider: &Provider) -> c_int {
    let work = || {
        provider.start()?;
        Ok(lrng::self_test()?)
    };
    provider.upcalls.report(c"self_test", work).is_some().into()
}
