// SPDX-License-Identifier: GPL-2.0
/*
 * The entry points of interrupts. They read the clock and the context with the kernel's inline
 * functions, so that the Rust code behind them calls nothing and needs no stack frame.
 */

#include <linux/interrupt.h>
#include <linux/smp.h>
#include <linux/timex.h>

#include "../builtin/interrupt.h"
#include "glue.h"

/* A handler that a clock drives, or that is a CPU's own, is no device's. */
static __always_inline bool is_of_device(const struct irqaction *action)
{
	return !(action->flags & (__IRQF_TIMER | IRQF_PERCPU));
}

static __always_inline void stamp_interrupt(bool from_device)
{
	int cpu = in_hardirq() && !in_nmi() ? raw_smp_processor_id() : -1;

	lrng_rs_interrupt(get_cycles(), cpu, from_device);
}

void lrng_c_on_local_timer(void *data, int vector)
{
	stamp_interrupt(false);
}

#ifdef CONFIG_LRNG
void lrng_add_interrupt(const struct irqaction *action)
{
	stamp_interrupt(action && is_of_device(action));
}
#else
void lrng_c_on_handler(void *data, int irq, struct irqaction *action)
{
	/* The tracepoint fires for each handler on a shared line, but that is one event. */
	if (!action->next)
		stamp_interrupt(is_of_device(action));
}
#endif
