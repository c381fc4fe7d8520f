/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The LRNG in the place of drivers/char/random.c. These files give that file's symbols their C
 * shape; src/interface/builtin/ gives them their meaning.
 */
#ifndef _LRNG_BUILTIN_H
#define _LRNG_BUILTIN_H

#include <linux/spinlock.h>
#include <linux/types.h>

/* Defined in C, for Rust. */

extern raw_spinlock_t lrng_c_early_lock, lrng_c_staging_lock;
void lrng_c_rekeyed(void);
void lrng_c_ready(void);
bool lrng_c_start(void);

/* Defined in C, for C. */

extern struct wait_queue_head lrng_ready_wait;
extern struct fasync_struct *lrng_async_files;

/* Defined in Rust. All but the first work from the start of boot, in any context but NMI. */

void lrng_rs_start(void);
void lrng_rs_fill(void *buf, size_t len);
u8 lrng_rs_u8(void);
u16 lrng_rs_u16(void);
u32 lrng_rs_u32(void);
u64 lrng_rs_u64(void);
void lrng_rs_stir(void);
void lrng_rs_forked(const void *id, size_t len);
void lrng_rs_add_data(const void *buf, size_t len);
void lrng_rs_add_hardware(const void *buf, size_t len, size_t bits);
void lrng_rs_add_bootloader(const void *buf, size_t len);
void lrng_rs_add_input(unsigned int type, unsigned int code, int value);

#endif /* _LRNG_BUILTIN_H */
