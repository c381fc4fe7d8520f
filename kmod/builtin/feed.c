// SPDX-License-Identifier: GPL-2.0
/* Input from the kernel: the add_*_randomness() family. */

#include <linux/blkdev.h>
#include <linux/export.h>
#include <linux/kthread.h>
#include <linux/notifier.h>
#include <linux/random.h>
#include <linux/workqueue.h>

#include "../c/glue.h"
#include "builtin.h"

/* Without the hook, no interrupt would earn credit. */
#ifndef CONFIG_LRNG_IRQ_HOOK
#error "This tree has an older lrng patch. docs/drop-in.md says how to replace it."
#endif

/* How long a hardware generator's thread rests while its output is not needed. */
#define HWGENERATOR_REST (60 * HZ)

void add_device_randomness(const void *buf, size_t len)
{
	lrng_rs_add_data(buf, len);
}
EXPORT_SYMBOL(add_device_randomness);

void __init add_bootloader_randomness(const void *buf, size_t len)
{
	lrng_rs_add_bootloader(buf, len);
}

void add_hwgenerator_randomness(const void *buf, size_t len, size_t entropy, bool sleep_after)
{
	bool needed = entropy && !rng_is_initialized();

	lrng_rs_add_hardware(buf, len, entropy);
	if (sleep_after && !needed && !kthread_should_stop())
		schedule_timeout_interruptible(HWGENERATOR_REST);
}
EXPORT_SYMBOL_GPL(add_hwgenerator_randomness);

/*
 * The interrupt handler calls lrng_add_interrupt() instead. That leaves callers such as Hyper-V's,
 * which pass a timer's vector as they pass a device's, so these stamps count as a timer's.
 */
void add_interrupt_randomness(int irq)
{
	lrng_c_on_local_timer(NULL, irq);
}
EXPORT_SYMBOL_GPL(add_interrupt_randomness);

void add_input_randomness(unsigned int type, unsigned int code, unsigned int value)
{
	lrng_rs_add_input(type, code, value);
}
EXPORT_SYMBOL_GPL(add_input_randomness);

#ifdef CONFIG_BLOCK
/* A disk's timing is in its interrupts already (paper 2.6), so this adds and keeps nothing. */

void add_disk_randomness(struct gendisk *disk)
{
}
EXPORT_SYMBOL_GPL(add_disk_randomness);

void rand_initialize_disk(struct gendisk *disk)
{
}
#endif

#if IS_ENABLED(CONFIG_VMGENID)
/* The generator's own listener comes first on this chain. */
static BLOCKING_NOTIFIER_HEAD(fork_listeners);

static void tell_of_fork(struct work_struct *work)
{
	blocking_notifier_call_chain(&fork_listeners, 0, NULL);
}
static DECLARE_WORK(fork_work, tell_of_fork);

/*
 * With a device tree, this is called from an interrupt handler, which may be a threaded one. No test
 * of the context tells reliably whether sleeping is allowed, so this never sleeps. Every DRNG has a
 * new key or is marked stale on return, and the reseed and the listeners follow from a work item.
 */
void add_vmfork_randomness(const void *unique_vm_id, size_t len)
{
	add_device_randomness(unique_vm_id, len);
	lrng_rs_forked(unique_vm_id, len);
	queue_work(system_highpri_wq, &fork_work);
}
EXPORT_SYMBOL_GPL(add_vmfork_randomness);

int register_random_vmfork_notifier(struct notifier_block *nb)
{
	return blocking_notifier_chain_register(&fork_listeners, nb);
}
EXPORT_SYMBOL_GPL(register_random_vmfork_notifier);

int unregister_random_vmfork_notifier(struct notifier_block *nb)
{
	return blocking_notifier_chain_unregister(&fork_listeners, nb);
}
EXPORT_SYMBOL_GPL(unregister_random_vmfork_notifier);
#endif
