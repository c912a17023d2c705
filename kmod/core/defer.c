// SPDX-License-Identifier: GPL-2.0-only
/*
 * Deferred work. A CPU that has left the online mask would never run it. In a suspend, its
 * interrupt is lost with the controller's state, and the CPU's queue then stands still: whoever
 * adds to a queue that is not empty raises no interrupt, and irq_work_sync() spins for ever.
 * So nothing is queued at those times, and everything that might have been is done afterwards.
 *
 * A CPU that no trace records is not to be interrupted. It has a traced one do everything instead.
 */
#include <linux/delay.h>

#include "kmod/core/defer.h"
#include "kmod/core/part.h"
#include "kmod/core/ring.h"

/* Far longer than an interrupt takes to arrive, and far shorter than a tick. */
#define PROMPT_US 20

/* Outside an NMI, and in one: its events are no part of what it interrupts. */
static DEFINE_PER_CPU(unsigned int, deferring[2]);
static bool work_held;

void rubato_defer_hold(bool held)
{
	/* What a resume has forgotten is seen first. Pairs with readers of rubato_defer_is_held(). */
	smp_store_release(&work_held, held);
}

bool rubato_defer_is_held(void)
{
	return READ_ONCE(work_held);
}

static bool is_traced(unsigned int cpu)
{
	struct rubato_trace *trace;

	rubato_for_each_trace(trace)
		if (rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS))
			return true;
	return false;
}

void rubato_defer_catch_up(void)
{
	struct rubato_cpu_ring *ring;
	struct rubato_trace *trace;
	unsigned int cpu;

	preempt_disable_notrace();
	rubato_for_each_trace(trace) {
		rubato_parts_call(catch_up, trace);
		for_each_possible_cpu(cpu)
			rubato_for_each_ring_on(ring, trace, cpu)
				rubato_cpu_ring_wake(ring);
	}
	preempt_enable_notrace();
}

static atomic_t relay_pending;

static void on_relay(void *unused)
{
	/* Fully ordered: we see what those have stored who found it pending. */
	atomic_xchg(&relay_pending, false);
	rubato_defer_catch_up();
}

static call_single_data_t relay = CSD_INIT(on_relay, NULL);

/* Returns false if no traced CPU is online. */
static bool relay_to_traced_cpu(void)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		if (!is_traced(cpu))
			continue;
		if (!atomic_xchg(&relay_pending, true) &&
		    smp_call_function_single_async(cpu, &relay))
			atomic_set(&relay_pending, false);
		return true;
	}
	return false;
}

static void defer(struct irq_work *work)
{
	unsigned int cpu = smp_processor_id();

	/* Either we see the hold's end, or the work after it sees what the caller has stored. */
	smp_mb();
	if (READ_ONCE(work_held) || !cpu_online(cpu))
		return;
	/* An NMI may not interrupt another CPU. */
	if (is_traced(cpu) || in_nmi() || !relay_to_traced_cpu())
		irq_work_queue(work);
}

void rubato_defer(struct irq_work *work)
{
	unsigned long flags;

	/* The interrupt that it raises must not count as part of it. */
	local_irq_save(flags);
	__this_cpu_inc(deferring[!!in_nmi()]);
	defer(work);
	__this_cpu_dec(deferring[!!in_nmi()]);
	local_irq_restore(flags);
}

bool rubato_is_deferring(void)
{
	return __this_cpu_read(deferring[!!in_nmi()]);
}

static void do_nothing(struct irq_work *work)
{
}

/* The kernel's own answer rests on a symbol that 32-bit ARM does not export. */
bool rubato_defer_is_prompt(void)
{
	struct irq_work work = IRQ_WORK_INIT_HARD(do_nothing);
	bool done;

	preempt_disable();
	irq_work_queue(&work);
	udelay(PROMPT_US);
	done = !irq_work_is_busy(&work);
	preempt_enable();
	irq_work_sync(&work);
	return done;
}

void rubato_defer_wait(void)
{
	while (atomic_read(&relay_pending))
		cond_resched();
	/* on_relay() runs with interrupts off. */
	synchronize_rcu();
}
