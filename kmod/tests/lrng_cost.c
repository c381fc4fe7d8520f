// SPDX-License-Identifier: GPL-2.0
/*
 * For the comparison by instructions: what a call or an interrupt costs in the LRNG and in the stock
 * generator. Under QEMU's -icount, the cycle counter counts instructions.
 *
 * Write a job to the parameter "run". "rounds" is then how often it ran, "in_call" the count inside
 * the calls, and "in_all" the count from start to end, with whatever else ran meanwhile. The caller
 * subtracts the counts of the job "nothing".
 */

#include <linux/interrupt.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/timex.h>
#include <linux/tracepoint.h>
#include <lrng.h>

#include "../builtin/interrupt.h"

static unsigned int rounds = 1000, seed;
static unsigned long long in_call, in_all;
module_param(rounds, uint, 0600);
module_param(seed, uint, 0600);
module_param(in_call, ullong, 0400);
module_param(in_all, ullong, 0400);

static u8 output[32];
static struct irqaction device_action;

static void nothing(void)
{
}

static void stock_word(void)
{
	get_random_u32();
}

static void stock_bytes(void)
{
	get_random_bytes(output, sizeof(output));
}

static void stock_interrupt(void)
{
	add_interrupt_randomness(0);
}

#ifdef CONFIG_LRNG
/*
 * Built in, the LRNG has the stock generator's names. This module also loads into the kernel without
 * the LRNG, so it looks the interrupt hook up when it needs it.
 */
#define our_word stock_word
#define our_bytes stock_bytes

static typeof(lrng_add_interrupt) *our_hook;

static void our_interrupt(void)
{
	our_hook(&device_action);
}

static bool find_interrupt_hook(void)
{
	our_hook = symbol_get(lrng_add_interrupt);
	return our_hook;
}
#else
static struct tracepoint_func our_probe;

/* The module's probe is called through a tracepoint like the kernel's, so that this is counted too. */
DECLARE_TRACE_EVENT(lrng_cost, TP_PROTO(int irq, struct irqaction *action), TP_ARGS(irq, action));
DEFINE_TRACE(lrng_cost, TP_PROTO(int irq, struct irqaction *action), TP_ARGS(irq, action));

static void our_word(void)
{
	lrng_get_random_u32();
}

static void our_bytes(void)
{
	lrng_get_random_bytes(output, sizeof(output));
}

static void our_interrupt(void)
{
	trace_lrng_cost(0, &device_action);
}

static void find_probe(struct tracepoint *tracepoint, void *unused)
{
	struct tracepoint_func *probes = rcu_dereference_raw(tracepoint->funcs);

	if (!strcmp(tracepoint->name, "irq_handler_entry") && probes && !probes[1].func)
		our_probe = probes[0];
}

static bool find_interrupt_hook(void)
{
	if (our_probe.func)
		return true;
	for_each_kernel_tracepoint(find_probe, NULL);
	return our_probe.func && !register_trace_lrng_cost(our_probe.func, our_probe.data);
}
#endif

static const struct {
	const char *name;
	void (*call)(void);
} jobs[] = {
	{ "nothing", nothing },
	{ "our-word", our_word },
	{ "stock-word", stock_word },
	{ "our-bytes", our_bytes },
	{ "stock-bytes", stock_bytes },
	{ "our-interrupt", our_interrupt },
	{ "stock-interrupt", stock_interrupt },
};

/*
 * The clock is deterministic, and the health tests would refuse it. So each round first spends a
 * pseudorandom number of instructions, which is the same in every job with the same seed.
 */
static void dawdle(u32 choice)
{
	for (u32 left = choice & 0x7f; left; left--)
		barrier();
	if (choice & 0x80)
		asm volatile("nop");
	if (choice & 0x100)
		asm volatile("nop; nop");
}

/* Each call is made as from a hard interrupt. */
static noinline void measure(void (*call)(void))
{
	struct rnd_state choices;
	u64 start;

	prandom_seed_state(&choices, seed);
	OPTIMIZER_HIDE_VAR(call);
	in_call = 0;
	start = get_cycles();
	for (unsigned int round = 0; round < rounds; round++) {
		u64 before;

		dawdle(prandom_u32_state(&choices));
		local_irq_disable();
		preempt_count_add(HARDIRQ_OFFSET);
		before = get_cycles();
		call();
		in_call += get_cycles() - before;
		preempt_count_sub(HARDIRQ_OFFSET);
		local_irq_enable();
		/* Deferred work gets its turn, as it would between two interrupts. */
		if (round % 16 == 0)
			yield();
	}
	in_all = get_cycles() - start;
}

static int run_job(const char *name, const struct kernel_param *kp)
{
	if (sysfs_streq(name, "our-interrupt") && !find_interrupt_hook())
		return -ENODEV;
	for (int i = 0; i < ARRAY_SIZE(jobs); i++) {
		if (sysfs_streq(name, jobs[i].name)) {
			measure(jobs[i].call);
			return 0;
		}
	}
	return -EINVAL;
}

static const struct kernel_param_ops run_ops = { .set = run_job };
module_param_cb(run, &run_ops, NULL, 0200);

/* While "count_words" is 1, "cpu_words" counts the words that the LRNG asks of RDRAND. */
static unsigned int cpu_words;
static struct kprobe word_probe;
module_param(cpu_words, uint, 0400);

static int count_word(struct kprobe *probe, struct pt_regs *regs)
{
	cpu_words++;
	return 0;
}

static void stop_counting(void)
{
	if (word_probe.addr)
		unregister_kprobe(&word_probe);
	word_probe = (struct kprobe){ .symbol_name = "lrng_c_cpu_random", .pre_handler = count_word };
}

static int count_words(const char *on, const struct kernel_param *kp)
{
	stop_counting();
	if (!sysfs_streq(on, "1"))
		return 0;
	cpu_words = 0;
	return register_kprobe(&word_probe);
}

static const struct kernel_param_ops count_ops = { .set = count_words };
module_param_cb(count_words, &count_ops, NULL, 0200);

static void __exit cost_exit(void)
{
	stop_counting();
#ifndef CONFIG_LRNG
	if (our_probe.func)
		unregister_trace_lrng_cost(our_probe.func, our_probe.data);
#endif
}

module_exit(cost_exit);
MODULE_DESCRIPTION("Counts the instructions of lrng and of the stock generator");
MODULE_LICENSE("GPL");
