// SPDX-License-Identifier: GPL-2.0
/* Starting up, and telling the kernel and the vDSO of each seed. Once ready, it stays ready. */

#include <linux/export.h>
#include <linux/fs.h>
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/utsname.h>
#include <linux/wait.h>
#include <vdso/datapage.h>

#include "builtin.h"

DEFINE_RAW_SPINLOCK(lrng_c_early_lock);
DEFINE_RAW_SPINLOCK(lrng_c_staging_lock);

/* Counts the atomic DRNG's seeds and copies. The vDSO's keys expire when it changes. */
static atomic_long_t lrng_keys;

DECLARE_WAIT_QUEUE_HEAD(lrng_ready_wait);
struct fasync_struct *lrng_async_files;

/* The lock orders the change of the flag against additions to the chain. */
static bool ready __read_mostly;
static RAW_NOTIFIER_HEAD(ready_chain);
static DEFINE_SPINLOCK(ready_lock);

bool rng_is_initialized(void)
{
	return smp_load_acquire(&ready);
}
EXPORT_SYMBOL(rng_is_initialized);

int wait_for_random_bytes(void)
{
	if (rng_is_initialized())
		return 0;
	if (!lrng_c_start())
		return -EAGAIN;
	return wait_event_interruptible(lrng_ready_wait, rng_is_initialized());
}
EXPORT_SYMBOL(wait_for_random_bytes);

int execute_with_initialized_rng(struct notifier_block *nb)
{
	scoped_guard(spinlock_irqsave, &ready_lock) {
		if (!ready)
			return raw_notifier_chain_register(&ready_chain, nb);
	}
	nb->notifier_call(nb, 0, NULL);
	return 0;
}

void lrng_c_rekeyed(void)
{
	/* Never 0, which to the vDSO means "no key". */
	unsigned long keys = atomic_long_inc_return(&lrng_keys);

	if (IS_ENABLED(CONFIG_VDSO_GETRANDOM))
		smp_store_release(&vdso_k_rng_data->generation, keys);
}

/* Called after each full seed of the atomic DRNG, by one task at a time. */
void lrng_c_ready(void)
{
	if (ready)
		return;

	scoped_guard(spinlock_irqsave, &ready_lock)
		smp_store_release(&ready, true);
	if (IS_ENABLED(CONFIG_VDSO_GETRANDOM))
		WRITE_ONCE(vdso_k_rng_data->is_ready, true);
	raw_notifier_call_chain(&ready_chain, 0, NULL);
	wake_up_all(&lrng_ready_wait);
	kill_fasync(&lrng_async_files, SIGIO, POLL_IN);
}

void __init random_init_early(const char *command_line)
{
	add_device_randomness(command_line, strlen(command_line));
	add_device_randomness(init_utsname(), sizeof(struct new_utsname));
	lrng_rs_stir();
}

void __init random_init(void)
{
	u64 wall_clock = ktime_get_real_ns();

	add_device_randomness(&wall_clock, sizeof(wall_clock));
	add_latent_entropy();
	lrng_rs_stir();
}

/*
 * Starts the generator unless it runs, or returns false so early in boot that nothing may sleep.
 * An initcall that waited for a seed without this would hold up the one below for ever.
 */
bool lrng_c_start(void)
{
	static DEFINE_MUTEX(start_lock);
	static bool started;

	if (smp_load_acquire(&started))
		return true;
	if (system_state < SYSTEM_SCHEDULING)
		return false;

	guard(mutex)(&start_lock);
	if (!started)
		lrng_rs_start();
	smp_store_release(&started, true);
	return true;
}

/* The first moment with memory, mutexes and work items, and ahead of every driver. */
static int __init lrng_start(void)
{
	lrng_c_start();
	return 0;
}
early_initcall(lrng_start);
