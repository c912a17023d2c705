// SPDX-License-Identifier: GPL-2.0-only
/* An event's way into a ring in a module that is built without rules/. */
#include "kmod/core/event.h"

void rubato_event_init(struct rubato_event *event, struct rubato_trace *trace, u32 id)
{
	*event = (struct rubato_event){ .direct = &trace->cpus->active, .id = id, .trace = trace };
}

void rubato_event_offer(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other, bool switches)
{
	const struct rubato_record record = { .id = event->id, .size = size, .data = data };
	struct rubato_cpu_ring *ring = __this_cpu_read(event->trace->cpus->active);

	if (ring)
		rubato_records_write(ring, &record, 1, other, switches);
}

bool rubato_event_submit(const struct rubato_event *event, const struct rubato_record *records,
			 unsigned int count, struct pt_regs *regs)
{
	struct rubato_cpu_ring *ring = __this_cpu_read(event->trace->cpus->active);

	return ring && rubato_records_write(ring, records, count, NULL, false);
}

/* No event has a filter, so these two are only here to be linked. */

bool rubato_event_passes_from(const struct rubato_test *test, const void *data, u32 size)
{
	return true;
}

bool rubato_match_task(struct rubato_trace *trace, const struct task_struct *task)
{
	return true;
}
