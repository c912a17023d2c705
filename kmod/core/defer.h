/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_DEFER_H
#define RUBATO_KMOD_DEFER_H

#include <linux/irq_work.h>

/*
 * The module's only way to irq_work_queue(), with preemption off. It drops the work where suspend
 * or hotplug would strand it, and on a CPU that is not traced, so each part that uses it needs a
 * `catch_up`.
 */
void rubato_defer(struct irq_work *work);
/* True for a tracepoint that this causes. */
bool rubato_is_deferring(void);
/* Whether the work has an interrupt of its own, and need not wait for a tick. It may sleep. */
bool rubato_defer_is_prompt(void);

/* Work is held around every kind of sleep, also one in which the clocks run on. */
void rubato_defer_hold(bool held);
bool rubato_defer_is_held(void);
/* After a hold or a hotplug: wakes every reader, and has each part catch up. */
void rubato_defer_catch_up(void);
/* Before the module goes. */
void rubato_defer_wait(void);

#endif
