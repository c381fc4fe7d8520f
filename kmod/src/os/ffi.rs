// SPDX-License-Identifier: GPL-2.0

//! The functions of `c/glue.h`, and those of `builtin/builtin.h` that the generator calls.

use kernel::bindings::{file, kiocb, lock_class_key, page, raw_spinlock_t};
use kernel::prelude::*;

/// The input of ChaCha20's block function, as RFC 8439 lays it out. Its words are little-endian.
#[repr(C, align(8))]
pub(crate) struct ChaChaState {
    pub(crate) constant: [u8; 16],
    pub(crate) key: [u8; 32],
    pub(crate) counter: u32,
    pub(crate) nonce: [u8; 12],
}

// A lock is opaque to Rust, and empty on some configurations.
#[allow(improper_ctypes)]
unsafe extern "C" {
    pub(crate) fn lrng_c_lock_init(
        lock: *mut raw_spinlock_t,
        name: *const c_char,
        key: *mut lock_class_key,
    );
    pub(crate) fn lrng_c_lock(lock: *mut raw_spinlock_t) -> c_ulong;
    pub(crate) fn lrng_c_try_lock(lock: *mut raw_spinlock_t, flags: &mut c_ulong) -> bool;
    pub(crate) fn lrng_c_unlock(lock: *mut raw_spinlock_t, flags: c_ulong);
    pub(crate) fn lrng_c_assert_held(lock: *mut raw_spinlock_t);

    pub(crate) safe fn lrng_c_cycles() -> u64;
    pub(crate) safe fn lrng_c_cpu_seed(word: &mut c_ulong) -> bool;
    pub(crate) safe fn lrng_c_cpu_random(word: &mut c_ulong) -> bool;
    pub(crate) fn lrng_c_mask_interrupts() -> c_ulong;
    pub(crate) fn lrng_c_restore_interrupts(flags: c_ulong);
    pub(crate) safe fn lrng_c_in_nmi() -> bool;
    pub(crate) safe fn lrng_c_cpu() -> c_uint;
    pub(crate) safe fn lrng_c_node_of_cpu(cpu: c_uint) -> c_int;
    pub(crate) safe fn lrng_c_node() -> c_uint;
    pub(crate) safe fn lrng_c_node_count() -> c_uint;
    pub(crate) safe fn lrng_c_node_online(node: c_uint) -> bool;
    pub(crate) safe fn lrng_c_cond_resched();
    pub(crate) fn lrng_c_page_address(page: *mut page) -> *mut c_void;
    pub(crate) safe fn lrng_c_tracepoint_barrier();
    pub(crate) fn lrng_c_allow_nowait(file: *mut file);
    pub(crate) fn lrng_c_may_wait(request: *const kiocb) -> bool;

    pub(crate) safe fn lrng_c_chacha20_block(state: &ChaChaState, out: &mut [u8; 64]);
    pub(crate) fn lrng_c_chacha20_groups(state: &ChaChaState, out: *mut u8, groups: usize) -> bool;
    pub(crate) safe fn lrng_c_aes256_expand(key: &[u8; 32], schedule: &mut [u8; 240]) -> bool;
    pub(crate) fn lrng_c_aes256_encrypt(schedule: &[u8; 240], at: *mut u8, count: usize) -> bool;

    pub(crate) fn lrng_c_worker_start();
    pub(crate) fn lrng_c_worker_drain(cpu: c_uint);
    pub(crate) safe fn lrng_c_worker_kick();
    pub(crate) safe fn lrng_c_worker_kick_after(msecs: c_uint);
    pub(crate) safe fn lrng_c_worker_stop();

    pub(crate) fn lrng_c_crypto_alloc(name: *const c_char) -> *mut c_void;
    pub(crate) fn lrng_c_crypto_free(rng: *mut c_void);
    pub(crate) fn lrng_c_crypto_seed_size(rng: *mut c_void) -> c_uint;
    pub(crate) fn lrng_c_crypto_reset(rng: *mut c_void, seed: *const u8, len: c_uint) -> c_int;
    pub(crate) fn lrng_c_crypto_generate(rng: *mut c_void, out: *mut u8, len: c_uint) -> c_int;

    pub(crate) fn lrng_c_param_at_load(name: *const c_char) -> *const c_char;
    pub(crate) fn lrng_c_params_register() -> c_int;
    pub(crate) fn lrng_c_params_unregister();
    #[cfg(not(CONFIG_LRNG))]
    pub(crate) fn lrng_c_hwrng_register() -> c_int;
    #[cfg(not(CONFIG_LRNG))]
    pub(crate) fn lrng_c_hwrng_unregister();
    #[cfg(not(CONFIG_LRNG))]
    pub(crate) fn lrng_c_input_register() -> c_int;
    #[cfg(not(CONFIG_LRNG))]
    pub(crate) fn lrng_c_input_unregister();
    pub(crate) fn lrng_c_proc_register() -> c_int;
    pub(crate) fn lrng_c_proc_unregister();
    pub(crate) fn lrng_c_wake_register() -> c_int;
    pub(crate) fn lrng_c_wake_unregister();
    pub(crate) fn lrng_c_idle_wake_register() -> c_int;
    pub(crate) fn lrng_c_idle_wake_unregister();

    #[cfg(CONFIG_LRNG)]
    pub(crate) safe fn lrng_c_rekeyed();
    #[cfg(CONFIG_LRNG)]
    pub(crate) safe fn lrng_c_ready();
}
