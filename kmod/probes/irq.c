// SPDX-License-Identifier: GPL-2.0-only
/* Fast probes for interrupts and softirqs. */
#include <linux/interrupt.h>
#include <trace/events/irq.h>
#ifdef CONFIG_X86_LOCAL_APIC
#include <asm/trace/irq_vectors.h>
#endif

#include "kmod/probes/probe.h"

#define IRQ_NAME_MAX 255

static void on_irq_entry(void *event, int irq, struct irqaction *action)
{
	struct rubato_irq_handler_entry entry = { irq };

	rubato_event_write_text(event, &entry, sizeof(entry), action->name ?: "", IRQ_NAME_MAX);
}

static void on_irq_exit(void *event, int irq, struct irqaction *action, int ret)
{
	rubato_event_emit(event, NULL, false, rubato_irq_handler_exit, .irq = irq, .ret = ret);
}

static void on_softirq(void *event, unsigned int vec)
{
	rubato_event_emit(event, NULL, false, rubato_softirq, .vec = vec);
}

#ifdef CONFIG_X86_LOCAL_APIC
/* The timer and IPIs do not pass through irq_handler_entry here, as they do on ARM. */
static void on_vector(void *event, int vector)
{
	rubato_event_emit(event, NULL, false, rubato_irq_vector, .vector = vector);
}
#endif

const struct rubato_probe rubato_irq_probes[] = {
	RUBATO_PROBE(irq_handler_entry, on_irq_entry),
	RUBATO_PROBE(irq_handler_exit, on_irq_exit),
	RUBATO_PROBE(softirq_entry, on_softirq),
	RUBATO_PROBE(softirq_exit, on_softirq),
	RUBATO_PROBE(softirq_raise, on_softirq),
#ifdef CONFIG_X86_LOCAL_APIC
	RUBATO_PROBE(local_timer_entry, on_vector),
	RUBATO_PROBE(local_timer_exit, on_vector),
#ifdef CONFIG_SMP
	RUBATO_PROBE(reschedule_entry, on_vector),
	RUBATO_PROBE(reschedule_exit, on_vector),
	RUBATO_PROBE(call_function_entry, on_vector),
	RUBATO_PROBE(call_function_exit, on_vector),
	RUBATO_PROBE(call_function_single_entry, on_vector),
	RUBATO_PROBE(call_function_single_exit, on_vector),
#endif
#endif
	{}
};
