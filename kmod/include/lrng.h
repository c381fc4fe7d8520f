/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What lrng.ko exports to other modules. "Any context" is any but NMI.
 *
 * Built in, they can be called from the start of boot. Until the scheduler runs, those that may
 * sleep return -EAGAIN, or give no credit.
 */
#ifndef _LRNG_H
#define _LRNG_H

#include <linux/notifier.h>
#include <linux/types.h>

/*
 * Output of the atomic ChaCha20 DRNG, in any context. These never wait and never fail, so their
 * output is fit for keys only once lrng_wait_for_random_bytes() has returned 0.
 *
 * Words come from a batch for each CPU. After a fork of the machine that nobody reports, every copy
 * gets the same rest of that batch, so make keys and nonces with lrng_get_random_bytes().
 */
void lrng_get_random_bytes(void *buf, size_t len);
u32 lrng_get_random_u32(void);
u64 lrng_get_random_u64(void);

/*
 * Output of the selected DRNG. May sleep, but does not wait for a seed. Takes 8 KiB of stack.
 * Returns 0, or -EIO with @buf zeroed if the DRNG or a self-test has failed.
 */
int __must_check lrng_get_random_bytes_full(void *buf, size_t len);

/* Sleeps until the generator is fully seeded. Returns 0, or -ERESTARTSYS after a signal. */
int __must_check lrng_wait_for_random_bytes(void);

/*
 * Has @nb called whenever the generator becomes fully seeded, and at once if it is now. The
 * callback may sleep and draw bytes, but must not wait for a seed, register or unregister. Both
 * may sleep.
 */
int lrng_register_ready_notifier(struct notifier_block *nb);
int lrng_unregister_ready_notifier(struct notifier_block *nb);

/* Mixes in data that earns no credit, such as a serial number. Any context. */
void lrng_add_device_randomness(const void *buf, size_t len);

/*
 * Mixes in a hardware generator's output, and credits @entropy_bits on the caller's word. Never
 * credit what came from this module or from a generator that it feeds. May sleep.
 */
void lrng_add_hwgenerator_randomness(const void *buf, size_t len, size_t entropy_bits);

#endif /* _LRNG_H */
