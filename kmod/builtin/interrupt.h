/* SPDX-License-Identifier: GPL-2.0 */
/* What linux.patch has the kernel's interrupt handler call. */
#ifndef _LRNG_INTERRUPT_H
#define _LRNG_INTERRUPT_H

struct irqaction;

/* Stamps an interrupt. `action` is the first handler of its line, or NULL if it has none left. */
void lrng_add_interrupt(const struct irqaction *action);

#endif /* _LRNG_INTERRUPT_H */
