// SPDX-License-Identifier: GPL-2.0-only
/* The general way into a ring: any record, any rules, any counter, any context. */
#include <linux/nospec.h>

#include "kmod/core/event.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/trigger.h"

static __always_inline u32 payload_size(const struct rubato_record *record)
{
	return record->size + (record->text ? record->text_length + 1 : 0);
}

static __always_inline u8 *put_payload(u8 *at, const struct rubato_record *record)
{
	memcpy(at, record->data, record->size);
	at += record->size;
	if (record->text) {
		memcpy(at, record->text, record->text_length);
		at += record->text_length;
		*at++ = '\0';
	}
	return at;
}

static __always_inline bool write_records(struct rubato_cpu_ring *ring,
					  const struct rubato_record *records, unsigned int count,
					  const struct task_struct *other, bool switches)
{
	struct rubato_claim claim = { records->id, payload_size(records), other, switches };
	struct rubato_slot slot;
	unsigned int i;
	u8 *at;

	for (i = 1; i < count; i++)
		claim.size += RUBATO_SHORT_HEADER + payload_size(&records[i]);
	if (!rubato_ring_reserve(&ring->ring, &claim, &slot))
		return false;

	at = put_payload(slot.payload, records);
	for (i = 1; i < count; i++)
		at = put_payload(rubato_record_put_short(at, records[i].id, slot.counter),
				 &records[i]);
	rubato_ring_commit(&ring->ring, &slot);
	return true;
}

bool rubato_records_write(struct rubato_cpu_ring *ring, const struct rubato_record *records,
			  unsigned int count, const struct task_struct *other, bool switches)
{
	return write_records(ring, records, count, other, switches);
}

static noinline bool write_with_stacks(const struct rubato_event *event,
				       struct rubato_cpu_ring *ring,
				       const struct rubato_record *records, unsigned int count,
				       const struct task_struct *other, bool switches,
				       struct pt_regs *regs)
{
	struct rubato_record all[1 + RUBATO_SYSCALL_PATHS + RUBATO_STACK_RECORDS];
	bool written;

	memcpy(all, records, count * sizeof(*records));
	count += rubato_stacks_take(event->trace, event->filter->flags, regs, all + count);
	written = rubato_records_write(ring, all, count, other, switches);
	rubato_stacks_done(event->trace);
	return written;
}

void rubato_event_init(struct rubato_event *event, struct rubato_trace *trace, u32 id)
{
	u32 index = array_index_nospec(id, RUBATO_RULE_IDS);
	const struct rubato_rule *filter = trace->rules ? trace->rules[index].filter : NULL;
	const struct rubato_rule *watch = trace->rules ? trace->rules[index].watch : NULL;

	*event = (struct rubato_event){
		.direct = filter ? &trace->cpus->never : &trace->cpus->direct,
		.id = id,
		.plain_filter = filter && !watch ? filter->plain_steps : RUBATO_NEVER_PLAIN,
		.filter = filter,
		.watch = watch,
		.trace = trace,
		.selected_only = filter && !watch && (filter->flags & RUBATO_RULE_SELECTED_ONLY),
		.needs_payload = filter && (filter->step_count || watch ||
					    (filter->flags & RUBATO_RULE_STACKS)),
	};
}

static __always_inline bool passes(const struct rubato_rule *filter,
				   const struct rubato_subject *subject, bool skip_steps)
{
	if ((filter->flags & RUBATO_RULE_SELECTED_ONLY) &&
	    !rubato_task_selected(subject->trace, current))
		return false;
	return skip_steps || rubato_match(filter, subject, NULL);
}

static __always_inline bool submit(const struct rubato_event *event,
				   const struct rubato_record *records, unsigned int count,
				   const struct task_struct *other, bool switches,
				   struct pt_regs *regs, bool matched)
{
	struct rubato_trace *trace = event->trace;
	const struct rubato_subject subject = { records->data, records->size, event->id,
						records->text, other,	      trace };
	struct rubato_cpu_ring *ring = __this_cpu_read(trace->cpus->active);
	const struct rubato_rule *filter = event->filter;
	bool has_unread_path = count > 1, written = false;

	if (ring && (!filter || passes(filter, &subject,
				       matched || (has_unread_path && filter->reads_strings)))) {
		struct rubato_record copy = *records;

		if (filter && (filter->flags & RUBATO_RULE_STACKS))
			written = write_with_stacks(event, ring, count > 1 ? records : &copy, count,
						    other, switches, regs);
		else
			written = write_records(ring, records, count, other, switches);
	}
	/* A span may end on a CPU that is not recorded. */
	if (event->watch && rubato_trace_is_running(trace))
		rubato_triggers_watch(event->watch, &subject);
	return written;
}

bool rubato_event_submit(const struct rubato_event *event, const struct rubato_record *records,
			 unsigned int count, struct pt_regs *regs)
{
	return submit(event, records, count, NULL, false, regs, false);
}

static noinline void write_generally(const struct rubato_event *event, const void *data, u32 size,
				     const struct task_struct *other, bool switches)
{
	const struct rubato_record record = { event->id, size, data };

	preempt_disable_notrace();
	submit(event, &record, 1, other, switches, NULL, size >= event->plain_filter);
	preempt_enable_notrace();
}

/* A filter rejects most of what it sees, so that case comes before any setting up. */
void rubato_event_write(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other, bool switches)
{
	if (size < event->plain_filter || rubato_match_plain(event->filter, data))
		write_generally(event, data, size, other, switches);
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
