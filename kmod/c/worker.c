// SPDX-License-Identifier: GPL-2.0
/* The work items: one for each CPU that drains its ring of events, and one that seeds. */

#include <linux/irq_work.h>
#include <linux/percpu.h>
#include <linux/workqueue.h>

#include "glue.h"

struct lrng_drain {
	struct work_struct work;
	unsigned int cpu;
};
static DEFINE_PER_CPU(struct lrng_drain, lrng_drains);

static void lrng_drain_fn(struct work_struct *work)
{
	lrng_rs_drain(container_of(work, struct lrng_drain, work)->cpu);
}

void lrng_c_worker_start(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct lrng_drain *drain = per_cpu_ptr(&lrng_drains, cpu);

		INIT_WORK(&drain->work, lrng_drain_fn);
		drain->cpu = cpu;
	}
}

/* The queue is unbound, so that an isolated CPU leaves the work to another. */
void lrng_c_worker_drain(unsigned int cpu)
{
	queue_work(system_dfl_wq, &per_cpu_ptr(&lrng_drains, cpu)->work);
}

static void lrng_work_fn(struct work_struct *work)
{
	lrng_rs_work();
}
static DECLARE_DELAYED_WORK(lrng_work, lrng_work_fn);

static void lrng_kick_fn(struct irq_work *work)
{
	mod_delayed_work(system_dfl_wq, &lrng_work, 0);
}
static DEFINE_IRQ_WORK(lrng_kick, lrng_kick_fn);

/* This goes by way of irq_work, which is safe under any lock. */
void lrng_c_worker_kick(void)
{
	irq_work_queue(&lrng_kick);
}

/* A kick that is pending already is not put off. */
void lrng_c_worker_kick_after(unsigned int msecs)
{
	queue_delayed_work(system_dfl_wq, &lrng_work, msecs_to_jiffies(msecs));
}

/* In this order, because both kinds of work item can kick the one that seeds. */
void lrng_c_worker_stop(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		disable_work_sync(&per_cpu_ptr(&lrng_drains, cpu)->work);
	disable_delayed_work_sync(&lrng_work);
	irq_work_sync(&lrng_kick);
}
