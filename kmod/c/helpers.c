// SPDX-License-Identifier: GPL-2.0
/* Macros and inline functions, as functions that Rust can call. */

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/timex.h>
#include <linux/topology.h>
#include <linux/tracepoint.h>
#include <asm/archrandom.h>

#include "glue.h"

void lrng_c_lock_init(raw_spinlock_t *lock, const char *name, struct lock_class_key *key)
{
	raw_spin_lock_init(lock);
	lockdep_set_class_and_name(lock, key, name);
}

unsigned long lrng_c_lock(raw_spinlock_t *lock)
{
	unsigned long flags;

	raw_spin_lock_irqsave(lock, flags);
	return flags;
}

bool lrng_c_try_lock(raw_spinlock_t *lock, unsigned long *flags)
{
	return raw_spin_trylock_irqsave(lock, *flags);
}

void lrng_c_unlock(raw_spinlock_t *lock, unsigned long flags)
{
	raw_spin_unlock_irqrestore(lock, flags);
}

void lrng_c_assert_held(raw_spinlock_t *lock)
{
	lockdep_assert_held(lock);
}

u64 lrng_c_cycles(void)
{
	return random_get_entropy();
}

bool lrng_c_cpu_seed(unsigned long *word)
{
	return arch_get_random_seed_longs(word, 1);
}

bool lrng_c_cpu_random(unsigned long *word)
{
	return arch_get_random_longs(word, 1);
}

unsigned long lrng_c_mask_interrupts(void)
{
	unsigned long flags;

	local_irq_save(flags);
	return flags;
}

void lrng_c_restore_interrupts(unsigned long flags)
{
	local_irq_restore(flags);
}

bool lrng_c_in_nmi(void)
{
	return in_nmi();
}

unsigned int lrng_c_cpu(void)
{
	return raw_smp_processor_id();
}

int lrng_c_node_of_cpu(unsigned int cpu)
{
	return cpu_possible(cpu) ? cpu_to_node(cpu) : NUMA_NO_NODE;
}

unsigned int lrng_c_node(void)
{
	return numa_node_id();
}

unsigned int lrng_c_node_count(void)
{
	return nr_node_ids;
}

bool lrng_c_node_online(unsigned int node)
{
	return node < nr_node_ids && node_online(node);
}

void lrng_c_cond_resched(void)
{
	cond_resched();
}

void *lrng_c_page_address(struct page *page)
{
	return page_address(page);
}

void lrng_c_tracepoint_barrier(void)
{
	tracepoint_synchronize_unregister();
}

void lrng_c_allow_nowait(struct file *file)
{
	file->f_mode |= FMODE_NOWAIT;
}

bool lrng_c_may_wait(const struct kiocb *request)
{
	return !(request->ki_flags & (IOCB_NOWAIT | IOCB_NOIO)) &&
	       !(request->ki_filp->f_flags & O_NONBLOCK);
}
