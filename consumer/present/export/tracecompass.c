// SPDX-License-Identifier: MIT
/*
 * CTF for the kernel analysis of Trace Compass. For a tracer that it does not know, that expects
 * the names of the oldest LTTng. Events that it has no use for keep their own.
 */
#include "consumer/format/schema/layout.h"
#include "consumer/present/export/ctf_writer.h"
#include "consumer/present/export/names.h"
#include "consumer/read/frequency/speeds.h"

struct process_state {
	s32 tid;
	s32 pid;
	s32 ppid; /* unknown */
	s32 status; /* unknown */
	char name[];
} __packed;

struct cpu_frequency {
	u32 state;
	u32 cpu_id;
} __packed;

struct task_switch {
	char prev_comm[RUBATO_COMM_SIZE];
	s32 prev_tid;
	s32 prev_prio;
	s32 prev_state;
	char next_comm[RUBATO_COMM_SIZE];
	s32 next_tid;
	s32 next_prio;
} __packed;

struct handler {
	s32 irq;
	union {
		s32 ret;
		char name[1];
	};
} __packed;

static const struct schema_field state_fields[] = {
	LAYOUT_INTEGER(process_state, tid),  LAYOUT_INTEGER(process_state, pid),
	LAYOUT_INTEGER(process_state, ppid), LAYOUT_INTEGER(process_state, status),
	LAYOUT_STRING(process_state, name),
};
static const struct schema_field frequency_fields[] = {
	LAYOUT_INTEGER(cpu_frequency, state),
	LAYOUT_INTEGER(cpu_frequency, cpu_id),
};
static const struct schema_field switch_fields[] = {
	LAYOUT_CHARS(task_switch, prev_comm),	LAYOUT_INTEGER(task_switch, prev_tid),
	LAYOUT_INTEGER(task_switch, prev_prio), LAYOUT_INTEGER(task_switch, prev_state),
	LAYOUT_CHARS(task_switch, next_comm),	LAYOUT_INTEGER(task_switch, next_tid),
	LAYOUT_INTEGER(task_switch, next_prio),
};
static const struct schema_field entry_fields[] = {
	LAYOUT_INTEGER(handler, irq),
	LAYOUT_STRING(handler, name),
};
static const struct schema_field exit_fields[] = {
	LAYOUT_INTEGER(handler, irq),
	LAYOUT_INTEGER(handler, ret),
};

/* Those that stand for no class of the trace. They are declared first, so these are their ids. */
enum {
	ID_STATE,
	ID_FREQUENCY,
	ID_SWITCH,
	ID_VECTOR_ENTRY,
	ID_VECTOR_EXIT
};

static const struct schema_class own_classes[] = {
	{ .name = "lttng_statedump_process_state", LAYOUT_FIELDS(process_state, state_fields) },
	{ .name = "power_cpu_frequency", LAYOUT_FIELDS(cpu_frequency, frequency_fields) },
	{ .name = "sched_switch", LAYOUT_FIELDS(task_switch, switch_fields) },
	{ .name = "irq_handler_entry", LAYOUT_FIELDS(handler, entry_fields) },
	{ .name = "irq_handler_exit", LAYOUT_FIELDS(handler, exit_fields) },
};

/* The first that fits replaces the start of an event's name, or with `whole` all of it. */
static const struct {
	const char *ours;
	const char *theirs;
	bool whole;
} renamings[] = {
	{ "syscalls:sys_enter_", "sys_" },
	{ "syscalls:sys_exit_", "exit_syscall", true },
	{ "raw_syscalls:sys_enter", "sys_unknown", true },
	{ "raw_syscalls:sys_exit", "exit_syscall", true },
	{ "sched:", "" },
	{ "irq:", "" },
	{ "timer:hrtimer_", "hrtimer_" },
	{ "power:", "power_" },
};

struct plan {
	u32 id; /* or 0 until it is declared */
	struct vector vector;
	int state_field; /* a sched_switch's prev_state, or negative */
};

struct exporter {
	struct ctf_writer *writer;
	struct plan *plans; /* by record_type.index */
	struct speeds *speeds;
	struct map roll;
	u64 since;
};

static void rename_event(const struct schema_class *class, char *name, size_t size)
{
	snprintf(name, size, "%s", class->name);
	for (size_t i = 0; i < ARRAY_SIZE(renamings); i++) {
		const char *rest = name_after(class, renamings[i].ours);

		if (rest) {
			snprintf(name, size, "%s%s", renamings[i].theirs,
				 renamings[i].whole ? "" : rest);
			return;
		}
	}
}

/* Where the scheduler says pid, it means a thread. */
static const char *rename_field(const char *name)
{
	static const char *const names[][2] = {
		{ "pid", "tid" },	    { "prev_pid", "prev_tid" },
		{ "next_pid", "next_tid" }, { "parent_pid", "parent_tid" },
		{ "old_pid", "old_tid" },   { "child_pid", "child_tid" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i][0]))
			return names[i][1];
	return name;
}

static struct plan declare(struct ctf_writer *writer, const struct schema_class *class)
{
	struct plan plan = { .vector = vector_of(class), .state_field = -ENOENT };
	struct schema_field fields[SCHEMA_FIELDS_MAX];
	struct schema_class renamed = *class;
	char name[SCHEMA_NAME_MAX + 1];

	if (plan.vector.end) {
		plan.id = plan.vector.end == VECTOR_ENTRY ? ID_VECTOR_ENTRY : ID_VECTOR_EXIT;
		return plan;
	}
	rename_event(class, name, sizeof(name));
	renamed.name = name;
	if (name_after(class, "sched:")) {
		plan.state_field = integer_field(class, "prev_state");
		for (u32 i = 0; i < class->field_count; i++) {
			fields[i] = class->fields[i];
			fields[i].name = rename_field(fields[i].name);
		}
		renamed.fields = fields;
	}
	plan.id = ctf_declare(writer, &renamed);
	return plan;
}

/* In the bits that Linux had before 4.14. */
static u64 old_state(u64 state)
{
	static const u16 old[] = { 1, 2, 4, 8, 64, 64, 512, 1026, 2048 }; /* S D T t X Z P I R+ */
	u32 bit = __builtin_ctzll(state | 1ULL << 63);

	return bit < ARRAY_SIZE(old) ? old[bit] : state;
}

static void put_vector(struct ctf_writer *writer, const struct rubato_item *event,
		       const struct vector *vector)
{
	ctf_put(writer, &(s32){ field_number(event, vector->field) }, sizeof(s32));
	if (vector->end == VECTOR_ENTRY)
		ctf_put_string(writer, vector->name, vector->name_length);
	else
		ctf_put(writer, &(s32){ 1 }, sizeof(s32)); /* handled */
}

static void introduce(void *writer, const struct rubato_item *event, const struct task *task)
{
	ctf_begin_item(writer, event, ID_STATE);
	ctf_put(writer, &(struct process_state){ task->tid, task->pid },
		sizeof(struct process_state));
	ctf_put_string(writer, task->comm, task->comm_length);
}

static int put_event(struct exporter *exporter, const struct rubato_item *event)
{
	const struct schema_class *class = event->type->class;
	struct plan *plan = &exporter->plans[event->type->index];
	struct ctf_writer *writer = exporter->writer;
	const u8 *at = event->payload;

	if (roll_call(&exporter->roll, event, introduce, writer))
		return -ENOMEM;
	if (!plan->id)
		*plan = declare(writer, class);
	ctf_begin_item(writer, event, plan->id);
	if (plan->vector.end) {
		put_vector(writer, event, &plan->vector);
		return 0;
	}
	for (u32 i = 0; i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];

		if (i == plan->state_field) {
			ctf_put(writer, &(u64){ old_state(field_load(field, at)) }, field->size);
			at += field->size;
		} else {
			at = ctf_put_field(writer, event, field, at);
		}
	}
	return 0;
}

static int put_speeds(struct exporter *exporter, u64 until)
{
	struct speed speed;
	int ret;

	while ((ret = speeds_next(exporter->speeds, until, &speed)) > 0) {
		const struct rubato_item change = { .cpu = speed.cpu,
						    .stamp = { speed.time, RUBATO_ERROR_UNKNOWN },
						    .task = &task_none };

		if (!speed.new_khz)
			continue;
		ctf_begin_item(exporter->writer, &change, ID_FREQUENCY);
		ctf_put(exporter->writer, &(struct cpu_frequency){ speed.khz, speed.cpu },
			sizeof(struct cpu_frequency));
	}
	return ret;
}

static void on_run(void *self, const struct run *run)
{
	const struct task *task = &run->actor->task;
	struct exporter *exporter = self;
	const struct rubato_item moment = { .cpu = run->cpu->number,
					    .stamp = { exporter->since, RUBATO_ERROR_UNKNOWN },
					    .task = &run->cpu->idle->task };
	struct task_switch arrival = { .prev_comm = "swapper",
				       .prev_prio = PRIO_NORMAL,
				       .next_tid = task->tid,
				       .next_prio = run->actor->prio };

	if (!needs_switch(run, exporter->since))
		return;
	if (roll_add(&exporter->roll, task))
		introduce(exporter->writer, &moment, task);
	memcpy(arrival.next_comm, task->comm, sizeof(arrival.next_comm));
	ctf_begin_item(exporter->writer, &moment, ID_SWITCH);
	ctf_put(exporter->writer, &arrival, sizeof(arrival));
}

/* CTF is in the order of time, so who runs at the start has to be known beforehand. */
static int put_running(const struct export_job *job, struct exporter *exporter)
{
	struct rubato_selection before = *job->selection;
	CLEANUP(map) struct map texts = { 0 };
	CLEANUP(model_free) struct model *model = NULL;
	int ret;

	if (exporter->since <= job->trace->start)
		return 0;
	before.until = exporter->since;
	before.has_until = true;
	ret = model_new(job->trace, &before, &texts, &model);
	if (ret || !takes_all_switches(model))
		return ret;
	model_listen(model, run, on_run, exporter);
	return model_run(model, (struct progress_report){ 0 });
}

static int copy_items(struct export_job *job, struct exporter *exporter,
		      struct rubato_reader *reader, struct error *error)
{
	const struct rubato_item *item;
	int ret;

	while ((ret = export_next(job, reader, &item, error)) > 0) {
		if (item->kind == RUBATO_ITEM_LOST)
			ctf_loss(exporter->writer, item);
		if (item->kind != RUBATO_ITEM_EVENT)
			continue;
		ret = put_speeds(exporter, item->stamp.time);
		if (!ret)
			ret = put_event(exporter, item);
		if (ret)
			return error_errno(error, ret, "cannot read the trace");
		if (ctf_check(exporter->writer, error))
			return error_code(error);
	}
	if (!ret && (ret = put_speeds(exporter, UINT64_MAX)))
		return error_errno(error, ret, "cannot read the trace");
	return ret;
}

static void cleanup_exporter(struct exporter *exporter)
{
	ctf_writer_free(exporter->writer);
	free(exporter->plans);
	speeds_free(exporter->speeds);
	map_release(&exporter->roll);
}

int export_tracecompass(struct export_job *job, struct error *error)
{
	CLEANUP(exporter)
	struct exporter exporter = { .roll = ROLL_INIT, .since = job->selection->since };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	int ret;

	exporter.plans = calloc(job->trace->type_count + 1, sizeof(*exporter.plans));
	ret = exporter.plans ? rubato_reader_new(job->trace, job->selection, &reader) : -ENOMEM;
	if (!ret)
		ret = speeds_new(job->trace, job->selection, &exporter.speeds);
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	ret = ctf_writer_new(job, &exporter.writer, error);
	if (ret)
		return ret;
	for (size_t i = 0; i < ARRAY_SIZE(own_classes); i++)
		ctf_declare(exporter.writer, &own_classes[i]);
	ret = put_running(job, &exporter);
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	ret = copy_items(job, &exporter, reader, error);
	if (ret)
		return ret;
	return ctf_finish(exporter.writer, error);
}
