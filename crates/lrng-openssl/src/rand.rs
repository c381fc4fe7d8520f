//! The calls of provider-rand(7). Each turns its pointers into slices, and its failure into an
//! OpenSSL error; [`Generator`] does the work.

#![allow(unsafe_code)]

use core::ffi::{CStr, c_int, c_uint, c_void};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use core::{ptr, slice};

use zeroize::Zeroize;

use crate::dispatch::Dispatch;
use crate::failure::Failure;
use crate::generator::{Algorithm, Generator, Request, STRENGTH};
use crate::lock::Lock;
use crate::param::{INTEGER, Param, STRING, UNSIGNED};
use crate::provider::{Provider, answer_each, try_box};

/// OpenSSL splits a longer request. lrng has no limit, and this fits any asker's `int`.
const MAX_REQUEST: u32 = 1 << 30;

const ENABLE_LOCKING: c_int = 8;

pub static GENERATOR: [Dispatch; 16] = functions(new_generator as _);
pub static SEED_SOURCE: [Dispatch; 16] = functions(new_seed_source as _);

/// The numbers are those of `OSSL_FUNC_RAND_` and each function's name.
const fn functions(newctx: *const ()) -> [Dispatch; 16] {
    [
        Dispatch::new(1, newctx),
        Dispatch::new(2, freectx as _),
        Dispatch::new(3, instantiate as _),
        Dispatch::new(4, uninstantiate as _),
        Dispatch::new(5, generate as _),
        Dispatch::new(6, reseed as _),
        Dispatch::new(7, nonce as _),
        Dispatch::new(ENABLE_LOCKING, enable_locking as _),
        Dispatch::new(9, lock as _),
        Dispatch::new(10, unlock as _),
        Dispatch::new(12, gettable_ctx_params as _),
        Dispatch::new(15, get_ctx_params as _),
        Dispatch::new(17, verify_zeroization as _),
        Dispatch::new(18, get_seed as _),
        Dispatch::new(19, clear_seed as _),
        Dispatch::END,
    ]
}

/// What OpenSSL holds for one `EVP_RAND_CTX`. It keeps the parent alive for as long.
struct Context<'a> {
    generator: Generator<'a>,
    parent: *mut c_void,
    enable_parents_lock: Option<unsafe extern "C" fn(*mut c_void) -> c_int>,
    locking: AtomicBool,
    lock: Lock,
}

impl Context<'_> {
    /// Runs `work` for the function `name`, and returns OpenSSL's 1 for success or 0 for failure.
    #[inline]
    fn run(&self, name: &'static CStr, work: impl FnOnce() -> Result<(), Failure>) -> c_int {
        self.generator
            .provider
            .upcalls
            .report(name, work)
            .is_some()
            .into()
    }
}

/// The caller's data. As in OpenSSL's own DRBGs, null means none whatever the length.
///
/// # Safety
///
/// `start` is null, or `len` bytes from it are readable.
#[inline]
unsafe fn input<'a>(start: *const u8, len: usize) -> Result<&'a [u8], Failure> {
    match isize::try_from(len) {
        _ if start.is_null() => Ok(&[]),
        // SAFETY: passed on to the caller.
        Ok(_) => Ok(unsafe { slice::from_raw_parts(start, len) }),
        Err(_) => Err(Failure::Argument("the input has a negative length")),
    }
}

/// The caller's buffer.
///
/// # Safety
///
/// `start` is null, or `len` bytes from it are writable, and nothing else uses them meanwhile.
#[inline]
unsafe fn output<'a>(start: *mut u8, len: usize) -> Result<&'a mut [u8], Failure> {
    match isize::try_from(len) {
        Ok(0) => Ok(&mut []),
        // SAFETY: passed on to the caller.
        Ok(_) if !start.is_null() => Ok(unsafe { slice::from_raw_parts_mut(start, len) }),
        _ => Err(Failure::Argument(
            "the buffer is null, or has a negative length",
        )),
    }
}

/// # Safety
///
/// As for [`input`].
#[inline]
unsafe fn request<'a>(
    strength: c_uint,
    prediction_resistance: c_int,
    additional: *const u8,
    len: usize,
) -> Result<Request<'a>, Failure> {
    Ok(Request {
        strength,
        prediction_resistance: prediction_resistance != 0,
        // SAFETY: passed on to the caller.
        additional: unsafe { input(additional, len) }?,
    })
}

unsafe extern "C" fn new_generator(
    provider: &Provider,
    parent: *mut c_void,
    parents_functions: *const Dispatch,
) -> Option<Box<Context<'_>>> {
    // SAFETY: the arguments are OpenSSL's.
    unsafe {
        newctx(
            Generator::new(provider, Algorithm::Generator),
            parent,
            parents_functions,
        )
    }
}

unsafe extern "C" fn new_seed_source(
    provider: &Provider,
    parent: *mut c_void,
    parents_functions: *const Dispatch,
) -> Option<Box<Context<'_>>> {
    // SAFETY: the arguments are OpenSSL's.
    unsafe {
        newctx(
            Generator::new(provider, Algorithm::SeedSource),
            parent,
            parents_functions,
        )
    }
}

/// # Safety
///
/// `parents_functions` is null, or the table of the generator `parent`.
unsafe fn newctx(
    generator: Generator<'_>,
    parent: *mut c_void,
    parents_functions: *const Dispatch,
) -> Option<Box<Context<'_>>> {
    let upcalls = &generator.provider.upcalls;
    let context = Context {
        generator,
        parent,
        // SAFETY: passed on to the caller. The field has that function's type.
        enable_parents_lock: unsafe { Dispatch::find(parents_functions, ENABLE_LOCKING) },
        locking: AtomicBool::new(false),
        lock: Lock::default(),
    };
    upcalls.report(c"newctx", || try_box(context))
}

extern "C" fn freectx(context: Option<Box<Context<'_>>>) {
    drop(context);
}

/// The parameters name a cipher, a digest and reseed limits for a DRBG, and are ignored.
unsafe extern "C" fn instantiate(
    context: &Context<'_>,
    strength: c_uint,
    prediction_resistance: c_int,
    personalisation: *const u8,
    len: usize,
    _: *const Param,
) -> c_int {
    context.run(c"instantiate", || {
        // SAFETY: provider-rand(7) asks this of the caller.
        let request = unsafe { request(strength, prediction_resistance, personalisation, len) }?;
        context.generator.instantiate(request)
    })
}

extern "C" fn uninstantiate(context: &Context<'_>) -> c_int {
    context.generator.uninstantiate();
    1
}

unsafe extern "C" fn generate(
    context: &Context<'_>,
    out: *mut u8,
    len: usize,
    strength: c_uint,
    prediction_resistance: c_int,
    additional: *const u8,
    additional_len: usize,
) -> c_int {
    // SAFETY: provider-rand(7) asks this of the caller. The input may be the same memory as the
    // output, so its slice is done with before the other is made.
    context.run(c"generate", || unsafe {
        let request = request(strength, prediction_resistance, additional, additional_len)?;
        context.generator.prepare(request)?;
        context.generator.generate(output(out, len)?)
    })
}

unsafe extern "C" fn reseed(
    context: &Context<'_>,
    prediction_resistance: c_int,
    entropy: *const u8,
    entropy_len: usize,
    additional: *const u8,
    additional_len: usize,
) -> c_int {
    // SAFETY: provider-rand(7) asks this of the caller.
    context.run(c"reseed", || unsafe {
        let request = request(0, prediction_resistance, additional, additional_len)?;
        (context.generator).reseed(input(entropy, entropy_len)?, request)
    })
}

/// Returns the nonce's length. Without a buffer, that is all it does.
unsafe extern "C" fn nonce(
    context: &Context<'_>,
    out: *mut u8,
    strength: c_uint,
    min_len: usize,
    max_len: usize,
) -> usize {
    // SP 800-90A 8.6.7 asks for half the strength in a random nonce.
    let len = (STRENGTH as usize / 16).min(max_len).max(min_len);
    // SAFETY: provider-rand(7) asks the caller for room for the length that this returns.
    let made = context.run(c"nonce", || unsafe {
        if len > max_len {
            return Err(Failure::Argument("the least length is above the greatest"));
        }
        (context.generator).prepare(request(strength, 0, ptr::null(), 0)?)?;
        match out.is_null() {
            true => Ok(()),
            false => context.generator.generate(output(out, len)?),
        }
    });
    if made == 1 { len } else { 0 }
}

/// Returns the seed's length. [`clear_seed`] frees the seed.
unsafe extern "C" fn get_seed(
    context: &Context<'_>,
    seed: *mut *mut u8,
    entropy: c_int,
    min_len: usize,
    max_len: usize,
    prediction_resistance: c_int,
    additional: *const u8,
    additional_len: usize,
) -> usize {
    let entropy = c_uint::try_from(entropy).unwrap_or(0);
    let len = (entropy.div_ceil(8) as usize).max(min_len).max(1);
    // SAFETY: provider-rand(7) asks the caller for the input, and for room for a pointer. The
    // buffer is `len` new bytes, and is freed unless it is handed over.
    let made = context.run(c"get_seed", || unsafe {
        if len > max_len {
            return Err(Failure::Argument(
                "the seed does not fit in the greatest length",
            ));
        }
        let request = request(entropy, prediction_resistance, additional, additional_len)?;
        let buffer = libc::calloc(len, 1).cast::<u8>();
        let out = output(buffer, len).map_err(|_| Failure::NoMemory)?;
        (context.generator.seed(out, request))
            .inspect(|()| seed.write(buffer))
            .inspect_err(|_| clear_seed(ptr::null(), buffer, len))
    });
    if made == 1 { len } else { 0 }
}

/// The context must not be used: early releases of OpenSSL 3.0 pass the child's by mistake.
unsafe extern "C" fn clear_seed(_: *const c_void, seed: *mut u8, len: usize) {
    // SAFETY: the seed is null, or `get_seed` allocated it with this length.
    unsafe {
        output(seed, len).unwrap_or_default().zeroize();
        libc::free(seed.cast());
    }
}

extern "C" fn enable_locking(context: &Context<'_>) -> c_int {
    // SAFETY: the function is the parent's own, and the parent is alive.
    let enable = |enable: unsafe extern "C" fn(_) -> _| unsafe { enable(context.parent) };
    if context.enable_parents_lock.map(enable) == Some(0) {
        return 0;
    }
    context.locking.store(true, Relaxed);
    1
}

extern "C" fn lock(context: &Context<'_>) -> c_int {
    if context.locking.load(Relaxed) {
        context.lock.acquire();
    }
    1
}

extern "C" fn unlock(context: &Context<'_>) {
    if context.locking.load(Relaxed) {
        context.lock.release();
    }
}

/// A context never holds a secret, so all that there is to check is that it is uninstantiated.
extern "C" fn verify_zeroization(context: &Context<'_>) -> c_int {
    (!context.generator.is_instantiated()).into()
}

extern "C" fn gettable_ctx_params(_: *const Context<'_>, _: *const Provider) -> *const Param {
    static OFFERED: [Param; 11] = [
        Param::offer(c"state", INTEGER),
        Param::offer(c"strength", UNSIGNED),
        Param::offer(c"max_request", UNSIGNED),
        Param::offer(c"reseed_counter", UNSIGNED),
        Param::offer(c"requests", UNSIGNED),
        Param::offer(c"profile", STRING),
        Param::offer(c"drng", STRING),
        Param::offer(c"fork_protection", STRING),
        Param::offer(c"snapshot_counter", STRING),
        Param::offer(c"cpu_word", STRING),
        Param::END,
    ];
    OFFERED.as_ptr()
}

/// OpenSSL calls this before each request, for `max_request`.
unsafe extern "C" fn get_ctx_params(context: &Context<'_>, list: *mut Param) -> c_int {
    let generator = &context.generator;
    let answer = |key: &[u8], param: &mut Param| {
        Ok(param.set_number(match key {
            b"max_request" => MAX_REQUEST,
            b"state" => generator.state() as u32,
            b"strength" => STRENGTH,
            b"reseed_counter" => generator.reseeds.load(Relaxed),
            b"requests" => generator.requests.load(Relaxed),
            _ => return generator.provider.describe(key, param),
        }))
    };
    // SAFETY: OpenSSL passes a list for this call to fill in.
    context.run(c"get_ctx_params", || unsafe { answer_each(list, answer) })
}
