// SPDX-License-Identifier: GPL-2.0

//! The LRNG in the place of `drivers/char/random.c`: what the C files of `builtin/` call.
//!
//! The kernel wants random numbers before it has memory to allocate. The [`early`] DRNG serves
//! until the first initcalls, and then hands over to the generator, which runs for good.

mod early;

use core::sync::atomic::{AtomicBool, Ordering};

use kernel::prelude::*;
use zeroize::Zeroizing;

use super::{copies::CopyWatch, interrupts, params, system};
use crate::generator::{staging, Generator, Running};
use crate::os::arguments::{claim, input, output};
use crate::os::{self, ffi};
use early::{Early, EARLY};

/// Set for good, under the early DRNG's lock, once the generator has a key.
static STARTED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn lrng_c_start() -> bool;
}

fn started() -> Option<&'static Generator> {
    if !STARTED.load(Ordering::Acquire) {
        return None;
    }
    // SAFETY: the flag is set after the generator has started, and that never stops.
    Some(unsafe { Generator::get() })
}

/// The generator, for a caller that may sleep. It is started if need be; `EAGAIN` if nothing in
/// the kernel may sleep yet.
pub(crate) fn generator() -> Result<&'static Generator> {
    started()
        .or_else(|| lrng_c_start().then(started)?)
        .ok_or(EAGAIN)
}

/// Runs `work` on the early DRNG if that still serves, and otherwise returns the generator.
#[inline(always)]
fn early_or_generator(work: impl FnOnce(&mut Early)) -> Option<&'static Generator> {
    started().or_else(|| early_unless_started(work))
}

/// The generator may have started while this call waited for the lock.
#[cold]
#[inline(never)]
fn early_unless_started(work: impl FnOnce(&mut Early)) -> Option<&'static Generator> {
    EARLY.with(|early| {
        started().or_else(|| {
            work(early);
            None
        })
    })
}

fn start() -> Result {
    let settings = params::at_load()?;
    let generator = Generator::new(&settings)?;
    EARLY.with(|early| early.hand_over(|seed| generator.add_device_data(seed)));
    core::mem::forget(Running::start(generator)?);

    // SAFETY: it has just started, and never stops.
    let (generator, copies) = unsafe { (Generator::get(), CopyWatch::register()?) };
    core::mem::forget(copies);
    EARLY.with(|early| {
        // Again, for the data that has arrived meanwhile. The kernel's callers had that data in
        // their key, so it must be in the atomic DRNG's key before that takes over.
        early.hand_over(|seed| {
            generator.add_device_data(seed);
            generator.stir_atomic(seed);
        });
        early.erase();
        STARTED.store(true, Ordering::Release);
    });
    generator.serves_kernel.store(true, Ordering::Release);
    staging::deliver(generator);
    generator.force_reseed()
}

/// A kernel cannot do without its generator, and must not run on one that it was not asked for.
#[no_mangle]
extern "C" fn lrng_rs_start() {
    if start().is_err() {
        // SAFETY: the format is a C string with no conversions.
        unsafe {
            kernel::bindings::panic(c"lrng: cannot start, for the reason above".as_char_ptr())
        }
    }
}

/// # Safety
///
/// `buffer` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_rs_fill(buffer: *mut u8, len: usize) {
    // SAFETY: by this function's contract.
    fill(unsafe { output(buffer, len) });
}

/// Any context, from the start of boot.
pub(crate) fn fill(out: &mut [u8]) {
    if let Some(generator) = early_or_generator(|early| early.fill(out)) {
        generator.fill_atomic(out);
    }
}

/// A word of `LEN` bytes, at most 8. Any context, from the start of boot.
#[inline(always)]
pub(crate) fn word<const LEN: usize>() -> u64 {
    match started() {
        Some(generator) => generator.atomic_word::<LEN>(),
        None => early_word(LEN),
    }
}

#[cold]
fn early_word(len: usize) -> u64 {
    let mut bytes = Zeroizing::new([0; 8]);
    fill(&mut bytes[..len]);
    u64::from_le_bytes(*bytes)
}

#[no_mangle]
extern "C" fn lrng_rs_u8() -> u8 {
    word::<1>() as u8
}

#[no_mangle]
extern "C" fn lrng_rs_u16() -> u16 {
    word::<2>() as u16
}

#[no_mangle]
extern "C" fn lrng_rs_u32() -> u32 {
    word::<4>() as u32
}

#[no_mangle]
extern "C" fn lrng_rs_u64() -> u64 {
    word::<8>()
}

#[no_mangle]
extern "C" fn lrng_rs_stir() {
    early_or_generator(Early::stir);
}

/// The early DRNG needs no such call, since the fork's ID has gone straight into its key.
///
/// # Safety
///
/// `id` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_rs_forked(id: *const u8, len: usize) {
    if let Some(generator) = started() {
        // The ID is among the device data too, but another CPU's reseed may already have taken that.
        // SAFETY: by this function's contract.
        generator.stir_atomic(unsafe { input(id, len) });
        generator.note_copy();
    }
}

/// Any context, from the start of boot.
pub(crate) fn add_data(data: &[u8]) {
    for part in [&os::cycles().to_ne_bytes(), data] {
        if let Some(generator) = early_or_generator(|early| early.mix(part)) {
            generator.add_device_data(part);
            // Until a full seed, the kernel's callers need all that there is, and at once.
            if !system::is_ready() {
                generator.stir_atomic(part);
            }
        }
    }
}

/// Has staged `data` used soon. The early DRNG takes it too, and gives away nothing of it.
fn use_staged(data: &[u8]) {
    if early_or_generator(|early| early.mix(data)).is_some() {
        ffi::lrng_c_worker_kick();
    }
}

/// # Safety
///
/// `data` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_rs_add_data(data: *const u8, len: usize) {
    // SAFETY: by this function's contract.
    add_data(unsafe { input(data, len) });
}

/// # Safety
///
/// `data` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_rs_add_hardware(data: *const u8, len: usize, bits: usize) {
    // SAFETY: by this function's contract.
    let data = unsafe { input(data, len) };
    staging::add_hardware(data, claim(bits));
    use_staged(data);
}

/// # Safety
///
/// `data` must have `len` bytes.
#[no_mangle]
unsafe extern "C" fn lrng_rs_add_bootloader(data: *const u8, len: usize) {
    // SAFETY: by this function's contract.
    let data = unsafe { input(data, len) };
    log!(pr_info, "{len} bytes from the bootloader");
    staging::add_bootloader(data);
    use_staged(data);
}

/// The generator, if it runs. Otherwise the early DRNG has taken `stamp`.
#[inline(always)]
pub(super) fn generator_for_stamp(stamp: u64) -> Option<&'static Generator> {
    early_or_generator(move |early| early.mix(&stamp.to_ne_bytes()))
}

#[no_mangle]
extern "C" fn lrng_rs_add_input(kind: c_uint, code: c_uint, value: c_int) {
    // Input drivers start after the generator.
    if let Some(generator) = started() {
        interrupts::on_input(generator, kind, code, value);
    }
}
