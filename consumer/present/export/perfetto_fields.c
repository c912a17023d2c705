// SPDX-License-Identifier: MIT
#include "consumer/present/export/perfetto_fields.h"

#include "consumer/present/export/perfetto_writer.h"

/* Each with its number in FtraceEvent, and its fields in the order of theirs. */
static const struct {
	const char *event;
	u32 kind;
	const char *fields[PERFETTO_FIELDS_MAX];
} messages[] = {
	/* clang-format off */
	{ "sched:sched_switch", PERFETTO_SWITCH, { "prev_comm", "prev_pid", "prev_prio",
						   "prev_state", "next_comm", "next_pid", "next_prio" } },
	{ "sched:sched_waking", 20, { "comm", "pid", "prio", NULL, "target_cpu" } },
	{ "sched:sched_wakeup", 17, { "comm", "pid", "prio", NULL, "target_cpu" } },
	{ "sched:sched_wakeup_new", 114, { "comm", "pid", "prio", NULL, "target_cpu" } },
	{ "sched:sched_process_exec", 237, { "filename", "pid", "old_pid" } },
	{ "sched:sched_process_exit", 238, { "comm", "pid", NULL, "prio" } },
	{ "sched:sched_process_fork", 239, { "parent_comm", "parent_pid", "child_comm", "child_pid" } },
	{ "sched:sched_process_free", 240, { "comm", "pid", "prio" } },
	{ "irq:irq_handler_entry", PERFETTO_IRQ_ENTRY, { "irq", "name" } },
	{ "irq:irq_handler_exit", PERFETTO_IRQ_EXIT, { "irq", "ret" } },
	{ "irq:softirq_entry", 24, { "vec" } },
	{ "irq:softirq_exit", 25, { "vec" } },
	{ "irq:softirq_raise", 26, { "vec" } },
	{ "block:block_rq_issue", 45, { "dev", "sector", "nr_sector", "bytes", "rwbs", "comm" } },
	{ "block:block_rq_complete", 125, { "dev", "sector", "nr_sector", "error", "rwbs" } },
	{ "power:cpu_frequency", PERFETTO_FREQUENCY, { "state", "cpu_id" } },
	{ "power:cpu_idle", 13, { "state", "cpu_id" } },
	{ "power:suspend_resume", 113, { "action", "val", "start" } },
	/* clang-format on */
};

/* The field numbers of a message that holds a name and a value. */
struct pair_message {
	u32 number; /* its own, in what holds it */
	u32 name;
	u32 text;
	u32 signed_number;
	u32 unsigned_number;
	u32 real; /* only logs have these, and they are never generic */
};

static const struct pair_message generic_field = { 2, 1, 3, 4, 5 };
static const struct pair_message annotation = { PERFETTO_ANNOTATION, 10, 6, 4, 3, 5 };

#define GENERIC_NAME 1

struct perfetto_form perfetto_form_of(const struct schema_class *class)
{
	struct perfetto_form form = { PERFETTO_GENERIC };
	size_t i = 0;

	while (i < ARRAY_SIZE(messages) && strcmp(messages[i].event, class->name))
		i++;
	if (i == ARRAY_SIZE(messages))
		return form;
	form.kind = messages[i].kind;
	for (int f = 0; f < PERFETTO_FIELDS_MAX; f++) {
		const char *name = messages[i].fields[f];

		form.fields[f] = name ? schema_field_index(class, name) : -ENOENT;
	}
	return form;
}

/* Perfetto has no arrays here, so they are shown as `print` shows them. */
static void put_array(struct outbuf *out, u32 number, const struct schema_field *field,
		      struct field_value value)
{
	size_t begin = proto_begin(out, number);
	char *to = out->failure ? NULL : outbuf_reserve(out, value.length * OUTBUF_NUMBER_MAX);

	if (!to)
		return;
	*to++ = '[';
	for (u32 i = 0; i < value.length; i++) {
		u64 element = field_load(field, value.data + i * field->size);

		to = i ? put_literal(to, ",") : to;
		to = field->is_signed ? put_signed(to, element) : put_unsigned(to, element);
	}
	outbuf_commit(out, put_literal(to, "]"));
	proto_end(out, begin);
}

static void put_value(struct outbuf *out, u32 number, const struct schema_field *field,
		      struct field_value value)
{
	if (field->type == SCHEMA_INTEGER)
		proto_number(out, number, value.number);
	else if (field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE)
		put_array(out, number, field, value);
	else
		proto_text(out, number, value.data, value.length);
}

static inline void put_pair(struct outbuf *out, const struct pair_message *pair,
			    const struct schema_field *field, struct field_value value)
{
	size_t begin = proto_begin(out, pair->number);

	proto_string(out, pair->name, field->name);
	if (field->display == SCHEMA_REAL && pair->real)
		proto_double(out, pair->real, value.number);
	else if (field->type != SCHEMA_INTEGER)
		put_value(out, pair->text, field, value);
	else
		proto_number(out, field->is_signed ? pair->signed_number : pair->unsigned_number,
			     value.number);
	proto_end(out, begin);
}

static void put_pairs(struct outbuf *out, const struct pair_message *pair,
		      const struct rubato_item *event)
{
	const struct schema_class *class = event->type->class;
	const u8 *at = event->payload;

	for (u32 i = 0; i < class->field_count; i++) {
		struct field_value value;

		at = field_read(event, &class->fields[i], at, &value);
		put_pair(out, pair, &class->fields[i], value);
	}
}

void perfetto_put_fields(struct outbuf *out, const struct perfetto_form *form,
			 const struct rubato_item *event)
{
	const struct schema_class *class = event->type->class;

	if (form->kind == PERFETTO_GENERIC) {
		proto_string(out, GENERIC_NAME, class->name);
		put_pairs(out, &generic_field, event);
		return;
	}
	for (int f = 0; f < PERFETTO_FIELDS_MAX; f++)
		if (form->fields[f] >= 0)
			put_value(out, f + 1, &class->fields[form->fields[f]],
				  field_get(event, form->fields[f]));
}

void perfetto_annotate(struct outbuf *out, const struct rubato_item *event)
{
	put_pairs(out, &annotation, event);
}

void perfetto_annotate_kept(struct outbuf *out, const struct kept_event *event)
{
	for (u32 i = 0; i < event->class->field_count; i++)
		put_pair(out, &annotation, &event->class->fields[i], kept_field(event, i));
}

void perfetto_annotate_number(struct outbuf *out, const char *name, u64 number)
{
	const struct schema_field field = { .name = name, .type = SCHEMA_INTEGER };

	put_pair(out, &annotation, &field, (struct field_value){ .number = number });
}

void perfetto_put_arrival(struct outbuf *out, const struct actor *actor)
{
	enum {
		PREV_COMM = 1,
		PREV_PID,
		PREV_PRIO,
		PREV_STATE,
		NEXT_COMM,
		NEXT_PID,
		NEXT_PRIO
	};

	proto_string(out, PREV_COMM, "swapper");
	proto_number(out, PREV_PID, 0);
	proto_number(out, PREV_PRIO, PRIO_NORMAL);
	proto_number(out, PREV_STATE, 0);
	proto_text(out, NEXT_COMM, actor->task.comm, actor->task.comm_length);
	proto_number(out, NEXT_PID, actor->task.tid);
	proto_number(out, NEXT_PRIO, actor->prio);
}
