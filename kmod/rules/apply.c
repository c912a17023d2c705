// SPDX-License-Identifier: GPL-2.0-only
/* Applies an event's rules on its way into a ring. core/event.h declares these functions. */
#include <linux/nospec.h>

#include "kmod/rules/stack.h"
#include "kmod/rules/trigger.h"

static noinline bool write_with_stacks(const struct rubato_event *event,
				       struct rubato_cpu_ring *ring,
				       const struct rubato_record *records, unsigned int count,
				       const struct task_struct *other, bool switches,
				       struct pt_regs *regs)
{
	struct rubato_record all[1 + RUBATO_SYSCALL_PATHS + RUBATO_STACK_RECORDS];
	bool written;

	memcpy(all, records, count * sizeof(*records));
	count += rubato_stacks_take(event->trace, event->stacks, regs, all + count);
	written = rubato_records_write(ring, all, count, other, switches);
	rubato_stacks_done(event->trace);
	return written;
}

static_assert(RUBATO_RULE_STACKS <= U8_MAX);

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
		.stacks = filter ? filter->flags & RUBATO_RULE_STACKS : 0,
		.selected_only = filter && !watch && (filter->flags & RUBATO_RULE_SELECTED_ONLY),
		.selects_tasks = filter && (filter->flags & RUBATO_RULE_SELECTED_ONLY),
		.tests_fields = filter && filter->step_count,
		.needs_text = watch || (filter && filter->reads_strings),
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
						records->text, other,	      trace,
						records->hint };
	struct rubato_cpu_ring *ring = __this_cpu_read(trace->cpus->active);
	const struct rubato_rule *filter = event->filter;
	bool has_unread_path = count > 1, written = false;

	if (ring && (!filter || passes(filter, &subject,
				       matched || (has_unread_path && filter->reads_strings)))) {
		struct rubato_record copy = *records;

		if (event->stacks)
			written = write_with_stacks(event, ring, count > 1 ? records : &copy, count,
						    other, switches, regs);
		else
			written = rubato_records_write_inline(ring, records, count, other,
							      switches);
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

#ifdef RUBATO_HAS_UNWIND
void rubato_event_submit_about(const struct rubato_event *event,
			       const struct rubato_record *records, unsigned int count,
			       const struct task_struct *other)
{
	submit(event, records, count, other, false, NULL, false);
}
#endif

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
