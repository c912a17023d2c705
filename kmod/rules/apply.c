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
	const struct rubato_test *first = filter ? filter->first : RUBATO_ACCEPT;
	bool selects = filter && (filter->flags & RUBATO_RULE_SELECTED_ONLY);
	u8 stacks = filter ? filter->flags & RUBATO_RULE_STACKS : 0;

	*event = (struct rubato_event){
		.direct = filter ? &trace->cpus->never : &trace->cpus->active,
		.accepted = stacks || id >= RUBATO_ID_WIDE ? &trace->cpus->never :
							     &trace->cpus->active,
		.id = id,
		.tests = selects ? &filter->selected : first,
		.own_tests = first,
		.filter = filter,
		.watch = watch,
		.trace = trace,
		.stacks = stacks,
		.selected_only = selects && !watch,
		.selects_tasks = selects,
		.tests_fields = first != RUBATO_ACCEPT,
		.needs_text = watch || (filter && filter->reads_strings),
	};
}

/* The general way. `test` is how far the filter has come. */
static noinline bool submit(const struct rubato_event *event, const struct rubato_record *records,
			    unsigned int count, const struct task_struct *other, bool switches,
			    struct pt_regs *regs, const struct rubato_test *test)
{
	struct rubato_trace *trace = event->trace;
	const struct rubato_subject subject = { records->data, records->size, records->text, other,
						records->hint };
	struct rubato_cpu_ring *ring = __this_cpu_read(trace->cpus->active);
	bool written = false;

	if (ring && (test == RUBATO_ACCEPT || rubato_match_from(test, &subject, NULL))) {
		if (event->stacks)
			written = write_with_stacks(event, ring, records, count, other, switches,
						    regs);
		else if (RUBATO_SMALL)
			written = rubato_records_write(ring, records, count, other, switches);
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
	const struct rubato_test *test = event->tests;
	bool has_unread_path = count > 1;

	if (has_unread_path && event->filter && event->filter->reads_strings)
		test = !event->selects_tasks || rubato_task_selected(event->trace, current) ?
			       RUBATO_ACCEPT :
			       RUBATO_REJECT;
	return submit(event, records, count, NULL, false, regs, test);
}

#ifdef RUBATO_HAS_UNWIND
void rubato_event_submit_about(const struct rubato_event *event,
			       const struct rubato_record *records, unsigned int count,
			       const struct task_struct *other)
{
	submit(event, records, count, other, false, NULL, event->tests);
}
#endif

static noinline void write_generally(const struct rubato_event *event, const void *data, u32 size,
				     const struct task_struct *other, bool switches)
{
	const struct rubato_record record = { event->id, size, data };

	submit(event, &record, 1, other, switches, NULL, RUBATO_ACCEPT);
}

static noinline void write_accepted(const struct rubato_event *event, const void *data, u32 size,
				    const struct task_struct *other, bool switches)
{
	const struct rubato_claim claim = { event->id, size, other, switches };
	struct rubato_ring *ring;
	struct rubato_slot slot;

	if (RUBATO_SMALL || !rubato_event_reserve(event->accepted, &claim, &ring, &slot))
		return write_generally(event, data, size, other, switches);
	rubato_copy_bytes(slot.payload, data, size);
	rubato_ring_commit(ring, &slot);
	if (event->watch)
		rubato_event_watch(event, data, size, other);
}

static __always_inline bool passes_from(const struct rubato_test *test, const void *data, u32 size,
					const struct task_struct *other)
{
	const struct rubato_subject subject = { data, size, .other = other };

	return rubato_match_from(test, &subject, NULL);
}

static noinline void offer_from(const struct rubato_event *event, const void *data, u32 size,
				const struct task_struct *other, bool switches,
				const struct rubato_test *test)
{
	if (passes_from(test, data, size, other))
		write_accepted(event, data, size, other, switches);
	else
		rubato_event_leave_out(event, data, size, other);
}

/* A filter rejects most of what it sees, so that case comes before any setting up. */
void rubato_event_offer(const struct rubato_event *event, const void *data, u32 size,
			const struct task_struct *other, bool switches)
{
	const struct rubato_subject subject = { data, size, .other = other };
	const struct rubato_test *test = rubato_match_quickly(event->tests, &subject, NULL, true);

	if (test == RUBATO_REJECT)
		rubato_event_leave_out(event, data, size, other);
	else if (test == RUBATO_ACCEPT)
		write_accepted(event, data, size, other, switches);
	else
		offer_from(event, data, size, other, switches, test);
}

static noinline bool passes_at_last(const struct rubato_test *test, const void *data, u32 size)
{
	return passes_from(test, data, size, NULL);
}

bool rubato_event_passes_from(const struct rubato_test *test, const void *data, u32 size)
{
	test = rubato_match_quickly(test, &(struct rubato_subject){ data, size }, NULL, true);
	return likely(rubato_is_verdict(test)) ? test == RUBATO_ACCEPT :
						 passes_at_last(test, data, size);
}
