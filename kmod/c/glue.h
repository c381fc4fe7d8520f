/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The seam between C and Rust. C holds only what the kernel's Rust bindings lack: macros, inline
 * functions and the headers that they leave out. src/os/ffi.rs declares the first half again.
 */
#ifndef _LRNG_GLUE_H
#define _LRNG_GLUE_H

#include <linux/spinlock.h>
#include <linux/types.h>

struct crypto_rng;
struct file;
struct irqaction;
struct kiocb;
struct page;
struct seq_file;

/* Defined in C. */

void lrng_c_lock_init(raw_spinlock_t *lock, const char *name, struct lock_class_key *key);
unsigned long lrng_c_lock(raw_spinlock_t *lock);
bool lrng_c_try_lock(raw_spinlock_t *lock, unsigned long *flags);
void lrng_c_unlock(raw_spinlock_t *lock, unsigned long flags);
void lrng_c_assert_held(raw_spinlock_t *lock);

u64 lrng_c_cycles(void);
bool lrng_c_cpu_seed(unsigned long *word);
bool lrng_c_cpu_random(unsigned long *word);
unsigned long lrng_c_mask_interrupts(void);
void lrng_c_restore_interrupts(unsigned long flags);
bool lrng_c_in_nmi(void);
unsigned int lrng_c_cpu(void);
int lrng_c_node_of_cpu(unsigned int cpu);
unsigned int lrng_c_node(void);
unsigned int lrng_c_node_count(void);
bool lrng_c_node_online(unsigned int node);
void lrng_c_cond_resched(void);
void *lrng_c_page_address(struct page *page);
void lrng_c_tracepoint_barrier(void);
void lrng_c_allow_nowait(struct file *file);
bool lrng_c_may_wait(const struct kiocb *request);

void lrng_c_chacha20_block(const u32 *state, u8 *out);
bool lrng_c_chacha20_groups(const u32 *state, u8 *out, size_t groups);
bool lrng_c_aes256_expand(const u8 *key, u8 *schedule);
bool lrng_c_aes256_encrypt(const u8 *schedule, u8 *blocks, size_t count);

void lrng_c_on_handler(void *data, int irq, struct irqaction *action);
void lrng_c_on_local_timer(void *data, int vector);

void lrng_c_worker_start(void);
void lrng_c_worker_drain(unsigned int cpu);
void lrng_c_worker_kick(void);
void lrng_c_worker_kick_after(unsigned int msecs);
void lrng_c_worker_stop(void);

struct crypto_rng *lrng_c_crypto_alloc(const char *name);
void lrng_c_crypto_free(struct crypto_rng *rng);
unsigned int lrng_c_crypto_seed_size(struct crypto_rng *rng);
int lrng_c_crypto_reset(struct crypto_rng *rng, const u8 *seed, unsigned int len);
int lrng_c_crypto_generate(struct crypto_rng *rng, u8 *out, unsigned int len);

const char *lrng_c_param_at_load(const char *name);
int lrng_c_params_register(void);
void lrng_c_params_unregister(void);
int lrng_c_hwrng_register(void);
void lrng_c_hwrng_unregister(void);
int lrng_c_input_register(void);
void lrng_c_input_unregister(void);
int lrng_c_proc_register(void);
void lrng_c_proc_unregister(void);
int lrng_c_wake_register(void);
void lrng_c_wake_unregister(void);
int lrng_c_idle_wake_register(void);
void lrng_c_idle_wake_unregister(void);

/* Defined in Rust. */

/* As Sysctl in src/interface/sysctl.rs. */
enum lrng_sysctl {
	LRNG_POOLSIZE,
	LRNG_ENTROPY_AVAIL,
	LRNG_WRITE_WAKEUP_THRESHOLD,
	LRNG_MIN_RESEED_SECS,
	LRNG_SYSTEM_STRENGTH,
	LRNG_SYSTEM_ENTROPY_AVAIL,
	LRNG_SYSTEM_RESEED_SECS,
};

void lrng_rs_work(void);
void lrng_rs_drain(unsigned int cpu);
void lrng_rs_woke(void);
void lrng_rs_interrupt(u64 stamp, int cpu, bool from_device);
void lrng_rs_input_event(unsigned int type, unsigned int code, int value);
int lrng_rs_hwrng_read(u8 *buf, size_t len, bool wait, bool for_kernel);
int lrng_rs_param_get(const char *name, char *page);
int lrng_rs_param_set(const char *name, const char *value);
void lrng_rs_status_show(struct seq_file *m, bool for_root);
unsigned int lrng_rs_sysctl_get(enum lrng_sysctl which);
int lrng_rs_sysctl_set(enum lrng_sysctl which, unsigned int value);
void lrng_rs_uuid(bool of_load, u8 (*uuid)[16]);

#endif /* _LRNG_GLUE_H */
