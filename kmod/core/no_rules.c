// SPDX-License-Identifier: GPL-2.0-only
/* An event's way into a ring in a module that is built without rules/. */
#include "kmod/core/event.h"

void rubato_event_init(struct rubato_event *event, struct rubato_trace *trace, u32 id)
{
	*event = (struct rubato_event){ .direct = &trace->cpus->direct, .id = id, .trace = trace };
}

void rubato_event_write(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other, bool switches)
{
	const struct rubato_record record = { .id = event->id, .size = size, .data = data };
	struct rubato_cpu_ring *ring;

	preempt_disable_notrace();
	ring = __this_cpu_read(event->trace->cpus->active);
	if (ring)
		rubato_records_write(ring, &record, 1, other, switches);
	preempt_enable_notrace();
}

bool rubato_event_submit(const struct rubato_event *event, const struct rubato_record *records,
			 unsigned int count, struct pt_regs *regs)
{
	struct rubato_cpu_ring *ring = __this_cpu_read(event->trace->cpus->active);

	return ring && rubato_records_write(ring, records, count, NULL, false);
}

/* No event selects tasks, so this is only here to be linked. */
bool rubato_match_task(struct rubato_trace *trace, const struct task_struct *task)
{
	return true;
}
