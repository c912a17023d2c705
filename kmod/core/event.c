// SPDX-License-Identifier: GPL-2.0-only
/* The general way into a ring: any record, any counter, any context. */
#include "kmod/core/event.h"

const struct rubato_test rubato_accept = { .end = U32_MAX };
const struct rubato_test rubato_reject = { .end = U32_MAX, .least_ns = U64_MAX };

bool rubato_records_write(struct rubato_cpu_ring *ring, const struct rubato_record *records,
			  unsigned int count, const struct task_struct *other, bool switches)
{
	return rubato_records_write_inline(ring, records, count, other, switches);
}

void rubato_event_write_text(const struct rubato_event *event, const void *data, u32 size,
			     const char *text, u32 text_max)
{
	const struct rubato_record record = { event->id, size, data, text,
					      strnlen(text, text_max) };

	preempt_disable_notrace();
	rubato_event_submit(event, &record, 1, NULL);
	preempt_enable_notrace();
}
