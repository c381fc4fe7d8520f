// SPDX-License-Identifier: GPL-2.0
/*
 * For the tests: a module that calls what lrng.ko and <linux/random.h> export. Writing a command to
 * the parameter "run" carries it out, and the write fails if the result is wrong.
 */

#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <lrng.h>

#include "calls.h"
#include "contexts.h"

/* Several generate operations of either DRNG, and an odd end. */
#define LONG_LEN 10007

static unsigned int ready_calls;
module_param(ready_calls, uint, 0444);

static int draw_atomic(void)
{
	u8 a[34] = { }, b[34] = { };
	u32 words = 0;

	lrng_get_random_bytes(NULL, 0);
	lrng_add_device_randomness(NULL, 0);
	lrng_get_random_bytes(a, 33);
	lrng_add_device_randomness(a, 33);
	lrng_get_random_bytes(b, 33);
	for (int i = 0; i < 64; i++)
		words |= lrng_get_random_u32();
	if (!filled_exactly(a, 33) || !filled_exactly(b, 33) || !memcmp(a, b, 33))
		return -EBADMSG;
	if (words != U32_MAX || lrng_get_random_u64() == lrng_get_random_u64())
		return -EBADMSG;
	return 0;
}

static DEFINE_RAW_SPINLOCK(raw_lock);

static int run_in_every_context(int (*job)(void))
{
	unsigned long flags;
	int err;

	raw_spin_lock_irqsave(&raw_lock, flags);
	err = job();
	raw_spin_unlock_irqrestore(&raw_lock, flags);
	return err ?: run_in_interrupt(job, false) ?: run_in_interrupt(job, true) ?: job();
}

static int draw_long(bool full)
{
	u8 *buf __free(kfree) = kzalloc(LONG_LEN + 1, GFP_KERNEL);
	int err = 0;

	if (!buf)
		return -ENOMEM;
	if (full)
		err = lrng_get_random_bytes_full(buf, LONG_LEN);
	else
		lrng_get_random_bytes(buf, LONG_LEN);
	if (err)
		return mem_is_zero(buf, LONG_LEN) ? err : -EBADMSG;
	return filled_exactly(buf, LONG_LEN) ? 0 : -EBADMSG;
}

#ifdef CONFIG_LRNG
static int report_fork(void)
{
	u64 id = get_random_u64();

	add_vmfork_randomness(&id, sizeof(id));
	return 0;
}

/* A threaded interrupt's handler runs in a task, but with soft interrupts off, and may not sleep. */
static int report_forks(void)
{
	local_bh_disable();
	report_fork();
	local_bh_enable();
	return run_in_interrupt(report_fork, false) ?: run_in_interrupt(report_fork, true);
}
#endif

static int run_command(const char *command, const struct kernel_param *kp)
{
	unsigned int bits;
	u8 data[32];

	if (sysfs_streq(command, "atomic"))
		return run_in_every_context(draw_atomic) ?: draw_long(false);
	if (sysfs_streq(command, "kernel"))
		return run_in_every_context(call_kernel);
#ifdef CONFIG_LRNG
	if (sysfs_streq(command, "fork"))
		return report_forks();
#endif
	if (sysfs_streq(command, "kernel-wait"))
		return wait_for_random_bytes() ?: rng_is_initialized() ? 0 : -EBADMSG;
	if (sysfs_streq(command, "full"))
		return draw_long(true);
	if (sysfs_streq(command, "wait"))
		return lrng_wait_for_random_bytes();
	if (sscanf(command, "credit %u", &bits) != 1)
		return -EINVAL;
	get_random_bytes(data, sizeof(data));
	lrng_add_hwgenerator_randomness(data, sizeof(data), bits);
	return 0;
}

static const struct kernel_param_ops run_ops = { .set = run_command };
module_param_cb(run, &run_ops, NULL, 0200);

/* Only a callback that could draw from the selected DRNG counts. */
static int on_ready(struct notifier_block *nb, unsigned long action, void *data)
{
	if (!draw_long(true))
		WRITE_ONCE(ready_calls, ready_calls + 1);
	return NOTIFY_DONE;
}

static struct notifier_block ready = { .notifier_call = on_ready };

/* A word from a batch: if that had outlived the fork, every copy would log the same. */
static int on_fork(struct notifier_block *nb, unsigned long action, void *data)
{
	pr_info("lrng test: after a fork %016llx\n", get_random_u64());
	return NOTIFY_DONE;
}

static struct notifier_block forked = { .notifier_call = on_fork };

static int __init caller_init(void)
{
	int err = lrng_register_ready_notifier(&ready);

	if (!err)
		WARN_ON(register_random_vmfork_notifier(&forked));
	return err;
}

static void __exit caller_exit(void)
{
	WARN_ON(unregister_random_vmfork_notifier(&forked));
	WARN_ON(lrng_unregister_ready_notifier(&ready));
	WARN_ON(lrng_unregister_ready_notifier(&ready) != -ENOENT);
}

module_init(caller_init);
module_exit(caller_exit);
MODULE_DESCRIPTION("Calls the exports of lrng, for its tests");
MODULE_LICENSE("GPL");
