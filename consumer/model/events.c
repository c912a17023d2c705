// SPDX-License-Identifier: MIT
/* The events that a report understands, found by their names and those of their fields. */
#include <fnmatch.h>

#include "consumer/model/descriptors.h"

struct known_event {
	const char *glob;
	event_handler *handle;
	enum event_kind kind;
	const char *fields[BINDING_FIELDS]; /* integers, or after a '$' texts */
	int variant;
};

/* clang-format off */
static const struct known_event known_events[] = {
	{ "sched:sched_switch", on_switch, EVENT_SWITCH,
	  { "prev_prio", "prev_state", "next_pid", "next_prio" } },
	{ "sched:sched_waking", on_wake, EVENT_WAKE, { "pid", "prio", "target_cpu" }, WAKE_BEGUN },
	{ "sched:sched_wakeup", on_wake, EVENT_WAKE, { "pid", "prio", "target_cpu" }, WAKE_QUEUED },
	{ "sched:sched_wakeup_new", on_wake, EVENT_OTHER, { "pid", "prio", "target_cpu" }, WAKE_NEW },
	{ "sched:sched_migrate_task", on_migrate, EVENT_OTHER, { "pid", "dest_cpu" } },
	{ "sched:sched_process_fork", on_fork, EVENT_FORK, { "child_pid" } },
	{ "sched:sched_process_exec", on_exec },
	{ "sched:sched_process_exit", on_task_exit },
	{ "irq:irq_handler_entry", on_interrupt_entry, EVENT_IRQ, { "irq", "$name" } },
	{ "irq:irq_handler_exit", on_interrupt_exit, EVENT_IRQ, { "irq" } },
	{ "irq_vectors:*_entry", on_interrupt_entry, EVENT_VECTOR, { "vector" } },
	{ "irq_vectors:*_exit", on_interrupt_exit, EVENT_VECTOR, { "vector" } },
	{ "irq:softirq_entry", on_interrupt_entry, EVENT_SOFTIRQ, { "vec" } },
	{ "irq:softirq_exit", on_interrupt_exit, EVENT_SOFTIRQ, { "vec" } },
	{ "power:cpu_idle", on_idle, EVENT_IDLE, { "state" } },
	{ "timer:*timer_expire_entry", on_timer, EVENT_TIMER, { "function" } },
	{ "vmscan:mm_vmscan_direct_reclaim_begin", on_reclaim_begin, EVENT_RECLAIM },
	{ "vmscan:mm_vmscan_node_reclaim_begin", on_reclaim_begin, EVENT_RECLAIM },
	{ "vmscan:mm_vmscan_memcg_reclaim_begin", on_reclaim_begin, EVENT_RECLAIM, { 0 },
	  RECLAIM_CGROUP },
	{ "compaction:mm_compaction_begin", on_reclaim_begin, EVENT_OTHER, { 0 },
	  RECLAIM_COMPACTION },
	{ "vmscan:mm_vmscan_direct_reclaim_end", on_reclaim_end },
	{ "vmscan:mm_vmscan_node_reclaim_end", on_reclaim_end },
	{ "vmscan:mm_vmscan_memcg_reclaim_end", on_reclaim_end },
	{ "compaction:mm_compaction_end", on_reclaim_end },
	{ "block:block_rq_complete", on_request_complete, EVENT_OTHER,
	  { "dev", "nr_sector", "$rwbs" } },
	{ "span:block", on_request, EVENT_REQUEST, { "duration", "dev", "bytes", "$rwbs", "error" } },
	{ "syscalls:sys_enter_*", on_call_entry, EVENT_CALL_ENTRY },
	{ "syscalls:sys_exit_*", on_call_exit, EVENT_CALL_EXIT, { "ret" } },
	{ "raw_syscalls:sys_enter", on_call_entry, EVENT_CALL_ENTRY, { "id" }, CALL_NUMBERED },
	{ "raw_syscalls:sys_exit", on_call_exit, EVENT_CALL_EXIT, { "ret", "id" }, CALL_NUMBERED },
	{ "power:wakeup_source_activate", on_wakeup_source, EVENT_WAKEUP_SOURCE, { "$name" }, true },
	{ "power:wakeup_source_deactivate", on_wakeup_source, EVENT_OTHER, { "$name" }, false },
	{ "rubato:sample", on_sample, EVENT_SAMPLE },
	{ "rubato:mark", on_mark, EVENT_OTHER, { "kind", "$text" } },
	{ "span:mark", on_mark_span, EVENT_OTHER, { "duration", "$text" } },
	{ "rubato:trigger", on_trigger, EVENT_OTHER, { "duration_ns" } },
	{ "frequency:state", on_online, EVENT_OTHER, { "cpu", "online" } },
	{ "frequency:hotplug", on_online, EVENT_OTHER, { "cpu", "online" } },
	{ "frequency:suspend", on_suspend, EVENT_OTHER, { "suspended", "slept_ns" } },
	{ "frequency:pause", on_pause, EVENT_OTHER, { "paused" } },
};
/* clang-format on */

static bool bind(struct binding *binding, const struct known_event *known,
		 const struct schema_class *class)
{
	if (fnmatch(known->glob, class->name, 0))
		return false;
	for (int i = 0; i < BINDING_FIELDS && known->fields[i]; i++) {
		bool is_text = *known->fields[i] == '$';
		int index = schema_field_index(class, known->fields[i] + is_text);
		enum schema_type type = index < 0 ? SCHEMA_COMM : class->fields[index].type;

		if (is_text ? type != SCHEMA_STRING && type != SCHEMA_CHARS :
			      type != SCHEMA_INTEGER)
			return false;
		binding->fields[i] = index;
	}
	binding->handle = known->handle;
	binding->kind = known->kind;
	binding->variant = known->variant;
	return true;
}

/* Half of a pair would leave the model in an interrupt or in reclaim for ever. */
static void unbind_unless(struct analysis *analysis, event_handler *first, event_handler *second,
			  enum event_kind kind)
{
	struct binding *bindings = analysis->bindings,
		       *end = bindings + analysis->trace->type_count;

	for (struct binding *binding = bindings; binding < end; binding++)
		if (binding->handle == second && binding->kind == kind)
			return;
	for (struct binding *binding = bindings; binding < end; binding++)
		if (binding->handle == first && (kind == EVENT_OTHER || binding->kind == kind))
			*binding = (struct binding){ 0 };
}

int events_bind(struct analysis *analysis)
{
	const struct rubato_trace *trace = analysis->trace;

	analysis->bindings = calloc(trace->type_count + 1, sizeof(*analysis->bindings));
	if (!analysis->bindings)
		return -ENOMEM;
	for (u32 i = 0; i < trace->type_count; i++)
		for (size_t k = 0; k < ARRAY_SIZE(known_events); k++)
			if (bind(&analysis->bindings[i], &known_events[k], trace->types[i]->class))
				break;
	for (enum event_kind kind = EVENT_IRQ; kind <= EVENT_SOFTIRQ; kind++) {
		unbind_unless(analysis, on_interrupt_entry, on_interrupt_exit, kind);
		unbind_unless(analysis, on_interrupt_exit, on_interrupt_entry, kind);
	}
	unbind_unless(analysis, on_reclaim_begin, on_reclaim_end, EVENT_OTHER);
	for (u32 i = 0; i < trace->type_count; i++) {
		const struct binding *binding = &analysis->bindings[i];

		analysis->has[binding->kind] = true;
		analysis->has_all_calls |= binding->kind == EVENT_CALL_ENTRY &&
					   binding->variant == CALL_NUMBERED;
	}
	analysis->follows_descriptors = events_include(analysis, "syscalls:sys_exit_dup3") &&
					events_include(analysis, "syscalls:sys_enter_close");
	return 0;
}

bool events_include(const struct analysis *analysis, const char *name)
{
	for (u32 i = 0; i < analysis->trace->type_count; i++)
		if (!strcmp(analysis->trace->types[i]->class->name, name))
			return true;
	return false;
}

const char *event_text(struct analysis *analysis, const struct event *event, int field)
{
	struct field_value value = field_get(event->item, event->binding->fields[field]);

	return report_intern(analysis->report, value.data, value.length);
}
