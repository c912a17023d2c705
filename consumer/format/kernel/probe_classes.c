// SPDX-License-Identifier: MIT
/* Fields have the names and the order of the kernel's own events. Those that it lacks come last. */
#include "consumer/format/kernel/probe_classes.h"

#include "common/payload.h"
#include "consumer/format/schema/layout.h"

static const struct schema_symbol state_symbols[] = {
	{ "R", 0, 0x1ff },     { "R+", 0x100, 0x1ff }, LAYOUT_BIT("S", 0x01), LAYOUT_BIT("D", 0x02),
	LAYOUT_BIT("T", 0x04), LAYOUT_BIT("t", 0x08),  LAYOUT_BIT("X", 0x10), LAYOUT_BIT("Z", 0x20),
	LAYOUT_BIT("P", 0x40), LAYOUT_BIT("I", 0x80),
};
static const struct schema_table states = LAYOUT_TABLE("task_state", state_symbols);

static const struct schema_symbol result_symbols[] = {
	{ "unhandled", 0 },
	{ "handled", 1 },
	{ "wake_thread", 2 },
};
static const struct schema_table irq_results = LAYOUT_TABLE("irq_result", result_symbols);

static const struct schema_symbol softirq_symbols[] = {
	{ "HI", 0 },	   { "TIMER", 1 },   { "NET_TX", 2 }, { "NET_RX", 3 },	{ "BLOCK", 4 },
	{ "IRQ_POLL", 5 }, { "TASKLET", 6 }, { "SCHED", 7 },  { "HRTIMER", 8 }, { "RCU", 9 },
};
static const struct schema_table softirqs = LAYOUT_TABLE("softirq", softirq_symbols);

static const struct schema_symbol waker_symbols[] = {
	{ "task", RUBATO_WAKER_TASK },
	{ "softirq", RUBATO_WAKER_SOFTIRQ },
	{ "hardirq", RUBATO_WAKER_HARDIRQ },
	{ "nmi", RUBATO_WAKER_NMI },
};
static const struct schema_table wakers = LAYOUT_TABLE("waker_context", waker_symbols);

static const struct schema_symbol idle_symbols[] = { { "exit", 0xffffffff } };
static const struct schema_table idle_states = LAYOUT_TABLE("idle_state", idle_symbols);

static const struct schema_field sched_switch[] = {
	LAYOUT_COMM("prev_comm", "prev_pid"),
	LAYOUT_INTEGER(rubato_sched_switch, prev_pid),
	LAYOUT_INTEGER(rubato_sched_switch, prev_prio),
	LAYOUT_INTEGER(rubato_sched_switch, prev_state, .display = SCHEMA_FLAGS, .table = &states),
	LAYOUT_COMM("next_comm", "next_pid"),
	LAYOUT_INTEGER(rubato_sched_switch, next_pid),
	LAYOUT_INTEGER(rubato_sched_switch, next_prio),
};

static const struct schema_field wake[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_sched_wake, pid),
	LAYOUT_INTEGER(rubato_sched_wake, prio),
	LAYOUT_INTEGER(rubato_sched_wake, target_cpu),
};

static const struct schema_field waking[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_sched_waking, pid),
	LAYOUT_INTEGER(rubato_sched_waking, prio),
	LAYOUT_INTEGER(rubato_sched_waking, target_cpu),
	LAYOUT_INTEGER(rubato_sched_waking, waker_context, .display = SCHEMA_ENUM,
		       .table = &wakers),
};

static const struct schema_field migrate[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_sched_migrate_task, pid),
	LAYOUT_INTEGER(rubato_sched_migrate_task, prio),
	LAYOUT_INTEGER(rubato_sched_migrate_task, orig_cpu),
	LAYOUT_INTEGER(rubato_sched_migrate_task, dest_cpu),
};

static const struct schema_field process_fork[] = {
	LAYOUT_COMM("parent_comm", "parent_pid"),
	LAYOUT_INTEGER(rubato_sched_process_fork, parent_pid),
	LAYOUT_COMM("child_comm", "child_pid"),
	LAYOUT_INTEGER(rubato_sched_process_fork, child_pid),
};

static const struct schema_field bare_exec[] = {
	LAYOUT_INTEGER(rubato_sched_process_exec, pid),
	LAYOUT_INTEGER(rubato_sched_process_exec, old_pid),
	LAYOUT_STRING(rubato_sched_process_exec, filename),
};

static const struct schema_field process_exec[] = {
	LAYOUT_INTEGER(rubato_sched_process_exec, pid),
	LAYOUT_INTEGER(rubato_sched_process_exec, old_pid),
	LAYOUT_STRING(rubato_sched_process_exec, filename),
	{ .name = "args", .type = SCHEMA_STRING, .offset = SCHEMA_OFFSET_VARIES },
};

static const struct schema_field bare_exit[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_sched_bare_exit, pid),
	LAYOUT_INTEGER(rubato_sched_bare_exit, prio),
};

static const struct schema_field process_exit[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_sched_process_exit, pid),
	LAYOUT_INTEGER(rubato_sched_process_exit, prio),
	LAYOUT_INTEGER(rubato_sched_process_exit, exit_code),
};

static const struct schema_field steal[] = {
	LAYOUT_INTEGER(rubato_steal, ns),
};

static const struct schema_field handler_entry[] = {
	LAYOUT_INTEGER(rubato_irq_handler_entry, irq),
	LAYOUT_STRING(rubato_irq_handler_entry, name),
};

static const struct schema_field handler_exit[] = {
	LAYOUT_INTEGER(rubato_irq_handler_exit, irq),
	LAYOUT_INTEGER(rubato_irq_handler_exit, ret, .display = SCHEMA_ENUM, .table = &irq_results),
};

static const struct schema_field softirq[] = {
	LAYOUT_INTEGER(rubato_softirq, vec, .display = SCHEMA_ENUM, .table = &softirqs),
};

#if defined(__x86_64__) || defined(__i386__)
#define HAVE_IRQ_VECTORS
static const struct schema_field vector[] = {
	LAYOUT_INTEGER(rubato_irq_vector, vector),
};
#endif

static const struct schema_field rq_issue[] = {
	LAYOUT_INTEGER(rubato_block_rq_issue, dev, .display = SCHEMA_DEVICE),
	LAYOUT_INTEGER(rubato_block_rq_issue, sector),
	LAYOUT_INTEGER(rubato_block_rq_issue, nr_sector),
	LAYOUT_INTEGER(rubato_block_rq_issue, bytes),
	LAYOUT_STRING(rubato_block_rq_issue, rwbs),
	LAYOUT_COMM("comm", NULL),
};

static const struct schema_field bio_queue[] = {
	LAYOUT_INTEGER(rubato_block_bio_queue, dev, .display = SCHEMA_DEVICE),
	LAYOUT_INTEGER(rubato_block_bio_queue, sector),
	LAYOUT_INTEGER(rubato_block_bio_queue, nr_sector),
	LAYOUT_STRING(rubato_block_bio_queue, rwbs),
	LAYOUT_COMM("comm", NULL),
};

static const struct schema_field block_complete[] = {
	LAYOUT_INTEGER(rubato_block_complete, dev, .display = SCHEMA_DEVICE),
	LAYOUT_INTEGER(rubato_block_complete, sector),
	LAYOUT_INTEGER(rubato_block_complete, nr_sector),
	LAYOUT_INTEGER(rubato_block_complete, error, .display = SCHEMA_ERRNO),
	LAYOUT_STRING(rubato_block_complete, rwbs),
};

static const struct schema_field idle[] = {
	LAYOUT_INTEGER(rubato_cpu_state, state, .display = SCHEMA_ENUM, .table = &idle_states),
	LAYOUT_INTEGER(rubato_cpu_state, cpu_id),
};

static const struct schema_field frequency[] = {
	LAYOUT_INTEGER(rubato_cpu_state, state),
	LAYOUT_INTEGER(rubato_cpu_state, cpu_id),
};

/* clang-format off */
#define PROBE(event, record, list, ...) { .name = (event), LAYOUT_FIELDS(record, list), __VA_ARGS__ }
/* clang-format on */

const struct schema_class probe_classes[] = {
	PROBE("sched:sched_switch", rubato_sched_switch, sched_switch, .context = "next_pid"),
	PROBE("sched:sched_waking", rubato_sched_waking, waking),
	PROBE("sched:sched_wakeup", rubato_sched_wake, wake),
	PROBE("sched:sched_wakeup_new", rubato_sched_wake, wake),
	PROBE("sched:sched_migrate_task", rubato_sched_migrate_task, migrate),
	PROBE("sched:sched_process_fork", rubato_sched_process_fork, process_fork),
	PROBE("sched:sched_process_exec", rubato_sched_process_exec, process_exec),
	PROBE("sched:sched_process_exit", rubato_sched_process_exit, process_exit),
	PROBE("irq:irq_handler_entry", rubato_irq_handler_entry, handler_entry),
	PROBE("irq:irq_handler_exit", rubato_irq_handler_exit, handler_exit),
	PROBE("irq:softirq_entry", rubato_softirq, softirq),
	PROBE("irq:softirq_exit", rubato_softirq, softirq),
	PROBE("irq:softirq_raise", rubato_softirq, softirq),
#ifdef HAVE_IRQ_VECTORS
	PROBE("irq_vectors:local_timer_entry", rubato_irq_vector, vector),
	PROBE("irq_vectors:local_timer_exit", rubato_irq_vector, vector),
	PROBE("irq_vectors:reschedule_entry", rubato_irq_vector, vector),
	PROBE("irq_vectors:reschedule_exit", rubato_irq_vector, vector),
	PROBE("irq_vectors:call_function_entry", rubato_irq_vector, vector),
	PROBE("irq_vectors:call_function_exit", rubato_irq_vector, vector),
	PROBE("irq_vectors:call_function_single_entry", rubato_irq_vector, vector),
	PROBE("irq_vectors:call_function_single_exit", rubato_irq_vector, vector),
#endif
	PROBE("block:block_rq_issue", rubato_block_rq_issue, rq_issue),
	PROBE("block:block_rq_complete", rubato_block_complete, block_complete),
	PROBE("block:block_bio_queue", rubato_block_bio_queue, bio_queue),
	PROBE("block:block_bio_complete", rubato_block_complete, block_complete),
	PROBE("power:cpu_idle", rubato_cpu_state, idle),
	PROBE("power:cpu_frequency", rubato_cpu_state, frequency),
	PROBE("rubato:steal", rubato_steal, steal),
};

const size_t probe_count = ARRAY_SIZE(probe_classes);
static_assert(ARRAY_SIZE(probe_classes) <= PROBE_CLASSES_MAX, "sizes tables of them");

/*
 * A probe's earlier payloads, the oldest first; their number is the revision of its class above.
 * After an upgrade, the module that is still loaded may have no later one.
 */
const struct schema_class earlier_classes[] = {
	PROBE("sched:sched_waking", rubato_sched_wake, wake),
	PROBE("sched:sched_process_exec", rubato_sched_process_exec, bare_exec),
	PROBE("sched:sched_process_exit", rubato_sched_bare_exit, bare_exit),
};

const size_t earlier_count = ARRAY_SIZE(earlier_classes);

u32 probe_revision(const struct schema_class *class)
{
	u32 revision = 0;

	for (size_t i = 0; i < earlier_count && &earlier_classes[i] != class; i++)
		revision += !strcmp(earlier_classes[i].name, class->name);
	return revision;
}
