// SPDX-License-Identifier: GPL-2.0
/*
 * For the tests of the built-in kernel: calls from as early in boot as a parameter is read. That
 * is before the kernel's own first call, and before there is a heap or memory for each CPU.
 */

#define pr_fmt(fmt) "lrng test: " fmt

#include <linux/export.h>
#include <linux/init.h>
#include <linux/notifier.h>
#include <linux/printk.h>
#include <linux/random.h>
#include <lrng.h>

#include "../builtin/interrupt.h"
#include "calls.h"

/* For lrng_cost.c. Only a kernel that is built for the tests exports it. */
EXPORT_SYMBOL_GPL(lrng_add_interrupt);

static int on_ready(struct notifier_block *nb, unsigned long action, void *data)
{
	pr_info("called back, ready %d, calls gave %d\n", rng_is_initialized(), call_kernel());
	return NOTIFY_DONE;
}

static int __init draw_first(char *unused)
{
	u8 bytes[16];

	get_random_bytes(bytes, sizeof(bytes));
	pr_info("first output %16phN\n", bytes);
	return 0;
}
early_param("lrng_test_first", draw_first);

/* Those that cannot sleep must work, and the others refuse. */
static bool __init exports_work(void)
{
	static struct notifier_block unheard = { .notifier_call = on_ready };
	u8 a[34] = { };

	lrng_get_random_bytes(a, 33);
	lrng_add_device_randomness(a, 33);
	lrng_add_hwgenerator_randomness(a, 33, 256);
	return filled_exactly(a, 33) && (lrng_get_random_u32() || lrng_get_random_u32()) &&
	       lrng_get_random_u64() != lrng_get_random_u64() &&
	       lrng_get_random_bytes_full(a, 33) == -EAGAIN && mem_is_zero(a, 33) &&
	       lrng_register_ready_notifier(&unheard) == -EAGAIN &&
	       lrng_unregister_ready_notifier(&unheard) == -EAGAIN &&
	       lrng_wait_for_random_bytes() == -EAGAIN && wait_for_random_bytes() == -EAGAIN;
}

static int __init call_early(char *unused)
{
	static struct notifier_block ready = { .notifier_call = on_ready };

	pr_info("early, ready %d, calls gave %d\n", rng_is_initialized(), call_kernel());
	pr_info("early, exports work %d\n", exports_work());
	return execute_with_initialized_rng(&ready);
}
early_param("lrng_test_calls", call_early);

static int __init seed_as_bootloader(char *text)
{
	add_bootloader_randomness(text, strlen(text));
	return 0;
}
early_param("lrng_test_seed", seed_as_bootloader);

static int (*early_wait)(void) __initdata;

static int __init choose_wait(char *name)
{
	early_wait = strcmp(name, "lrng") ? wait_for_random_bytes : lrng_wait_for_random_bytes;
	return 0;
}
early_param("lrng_test_wait", choose_wait);

/* It is linked ahead of the initcall that starts the generator. */
static int __init wait_early(void)
{
	if (early_wait) {
		bool before = rng_is_initialized();
		int err = early_wait();

		pr_info("ready %d, wait gave %d, ready %d\n", before, err, rng_is_initialized());
	}
	return 0;
}
early_initcall(wait_early);
