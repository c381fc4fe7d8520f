// SPDX-License-Identifier: GPL-2.0
/* Output for the kernel, from src/generator/atomic.rs. */

#include <linux/export.h>
#include <linux/random.h>

#include "builtin.h"

void get_random_bytes(void *buf, size_t len)
{
	lrng_rs_fill(buf, len);
}
EXPORT_SYMBOL(get_random_bytes);

#define LRNG_DRAW(type)					\
	type get_random_##type(void)			\
	{						\
		return lrng_rs_##type();		\
	}						\
	EXPORT_SYMBOL(get_random_##type)

LRNG_DRAW(u8);
LRNG_DRAW(u16);
LRNG_DRAW(u32);
LRNG_DRAW(u64);

/*
 * By the method of Daniel Lemire, "Fast Random Integer Generation in an Interval" (2019). A ceiling
 * of 0 stands for 2^32.
 */
u32 __get_random_u32_below(u32 ceil)
{
	if (!ceil)
		return get_random_u32();
	for (;;) {
		u64 scaled = mul_u32_u32(get_random_u32(), ceil);
		u32 fraction = lower_32_bits(scaled);

		/* The first test spares nearly every call the division. */
		if (fraction >= ceil || fraction >= -ceil % ceil)
			return upper_32_bits(scaled);
	}
}
EXPORT_SYMBOL(__get_random_u32_below);

#ifdef CONFIG_SMP
/* A CPU's batch expires by itself while it is offline, and its collector is kept. */

int random_prepare_cpu(unsigned int cpu)
{
	return 0;
}

int random_online_cpu(unsigned int cpu)
{
	return 0;
}
#endif
