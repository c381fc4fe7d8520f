//! Reports on the process's generator, in structures that can grow.

use core::ffi::c_int;

use lrng::health::Health;
use lrng::{SeedLevel, SnapshotCounter};

use crate::code;

type Name = [u8; 32];

/// `struct lrng_info`. It has no padding, and new fields go at the end.
#[repr(C)]
struct Info {
    seeds: u64,
    seeded: u32,
    credited_bits: u32,
    problem: i32,
    fill_mixes_cpu_word: u32,
    profile: Name,
    drng: Name,
    backend: Name,
    fork_protection: Name,
    snapshot_counter: Name,
}

/// The size of [`Info`] in the first release, which programs built then will always pass.
const FIRST_INFO_SIZE: usize = 184;
const _: () = assert!(size_of::<Info>() >= FIRST_INFO_SIZE);

/// `struct lrng_source_info`, under the same rules.
#[repr(C)]
struct SourceInfo {
    failures: u64,
    health: u32,
    credited_bits: u32,
    name: Name,
    read_by: Name,
}

const FIRST_SOURCE_INFO_SIZE: usize = 80;
const _: () = assert!(size_of::<SourceInfo>() >= FIRST_SOURCE_INFO_SIZE);

fn name(text: &str) -> Name {
    let mut name = [0; _];
    let len = text.len().min(size_of::<Name>() - 1);
    name[..len].copy_from_slice(&text.as_bytes()[..len]);
    name
}

/// Gives the caller as much of `info` as its version of the structure holds, and zeros for any
/// fields that it has beyond ours.
///
/// # Safety
///
/// `size` bytes from `out` are writable, and `T` has no padding.
unsafe fn copy_out<T>(info: &T, out: *mut u8, size: usize) {
    // SAFETY: passed on to the caller. No more bytes are read than `info` has.
    unsafe {
        out.write_bytes(0, size);
        out.copy_from_nonoverlapping(core::ptr::from_ref(info).cast(), size.min(size_of::<T>()));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lrng_status(out: *mut u8, size: usize) -> c_int {
    if out.is_null() || size < FIRST_INFO_SIZE {
        return code::INVALID;
    }
    let status = lrng::status();
    let info = Info {
        seeds: status.seeds,
        seeded: (status.level == SeedLevel::Full).into(),
        credited_bits: status.last_seed_credit.get(),
        problem: code::of(status.problem.map_or(Ok(()), Err)),
        fill_mixes_cpu_word: status.fill_mixes_cpu_word.into(),
        profile: name(status.policy.profile().name()),
        drng: name(&status.drng),
        backend: name(status.backend),
        fork_protection: name(status.fork_protection.name()),
        snapshot_counter: name(status.snapshot_counter.map_or("", SnapshotCounter::name)),
    };
    // SAFETY: the header asks for `size` writable bytes, and `Info` has no padding.
    unsafe { copy_out(&info, out, size) };
    code::OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lrng_source_status(index: usize, out: *mut u8, size: usize) -> c_int {
    if out.is_null() || size < FIRST_SOURCE_INFO_SIZE {
        return code::INVALID;
    }
    let sources = lrng::status().sources;
    let Some(source) = sources.get(index) else {
        return code::NO_SUCH_SOURCE;
    };
    let info = SourceInfo {
        failures: source.failures,
        health: match source.health {
            Health::Starting => 0,
            Health::Healthy => 1,
            Health::Failed => 2,
        },
        credited_bits: source.credit.get(),
        name: name(&source.name),
        read_by: name(source.interface),
    };
    // SAFETY: the header asks for `size` writable bytes, and `SourceInfo` has no padding.
    unsafe { copy_out(&info, out, size) };
    code::OK
}
