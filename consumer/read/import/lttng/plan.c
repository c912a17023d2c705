// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/plan.h"

#include "consumer/base/text/words.h"
#include "consumer/format/kernel/task_state.h"
#include "consumer/read/import/lttng/names.h"

/* LTTng takes this from the kernel's priorities, which are then below the second. */
#define PRIORITY_OFFSET 100
#define OFFSET_PRIORITY_END 40
#define ERRNO_MAX 4095

enum action {
	TAKE_SIGNED,
	TAKE_UNSIGNED,
	TAKE_TEXT,
	TAKE_ARRAY,
	TAKE_ELEMENT,
	TAKE_PRIORITY,
	TAKE_PRIORITY_OF_2_7,
	TAKE_STATE,
	TAKE_RWBS,
	TAKE_NARROW_RESULT,
	TAKE_NO_CALL,
	TAKE_NOTHING
};

struct draft {
	const struct origin *origin;
	char name[EVENT_NAME_SIZE];
	u32 count;
	struct schema_field fields[NAMED_FIELDS_MAX];
	struct plan_step steps[NAMED_FIELDS_MAX];
};

/* LTTng has these only at the call's exit. An empty array keeps the later ones in their places. */
static const struct {
	const char *event;
	u32 place;
	const char *name;
} outputs[] = {
	{ "sys_enter_pipe2", 0, "fildes" },
	{ "sys_enter_recvfrom", 1, "ubuf" },
};

static bool is_a(const bt_field_class *class, bt_field_class_type type)
{
	return bt_field_class_type_is(bt.field_class_get_type(class), type);
}

static bool has_prefix(const struct draft *draft, const char *prefix)
{
	return !strncmp(draft->name, prefix, strlen(prefix));
}

static void add(struct draft *draft, struct schema_field field, struct plan_step step)
{
	const struct schema_class earlier = { .fields = draft->fields,
					      .field_count = draft->count };

	if (draft->count == NAMED_FIELDS_MAX || schema_field_index(&earlier, field.name) >= 0)
		return;
	draft->fields[draft->count] = field;
	draft->steps[draft->count++] = step;
}

static struct schema_field integer_field(const char *name, const bt_field_class *class)
{
	u64 bits = bt.field_class_integer_get_field_value_range(class);
	u32 base = bt.field_class_integer_get_preferred_display_base(class);
	struct schema_field field = { name, .size = 1 };

	while (8U * field.size < bits)
		field.size *= 2;
	field.is_signed = is_a(class, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
	if (base == 16 || base == 8)
		field.display = base == 16 ? SCHEMA_HEX : SCHEMA_OCTAL;
	return field;
}

/* Wakeups had the kernel's own until the end of 2015, which was in the time of 2.7. */
static enum action priority_action(const struct draft *draft)
{
	if (!has_prefix(draft, "sched_wak") || draft->origin->tracer > VERSION(2, 7))
		return TAKE_PRIORITY;
	return draft->origin->tracer == VERSION(2, 7) ? TAKE_PRIORITY_OF_2_7 : TAKE_SIGNED;
}

static void add_integer(struct draft *draft, struct schema_field field, u16 member)
{
	struct plan_step step = { field.is_signed ? TAKE_SIGNED : TAKE_UNSIGNED, .member = member,
				  .is_signed = field.is_signed };
	bool is_sched = has_prefix(draft, "sched_");

	if (is_sched && field.is_signed &&
	    name_is_among(field.name, " newprio next_prio oldprio prev_prio prio ")) {
		step.action = priority_action(draft);
	} else if (is_sched && !strcmp(field.name, "prev_state")) {
		step.action = TAKE_STATE;
	} else if (has_prefix(draft, "block_") && !strcmp(field.name, "rwbs")) {
		step.action = TAKE_RWBS;
		field = (struct schema_field){ field.name, SCHEMA_STRING };
	} else if (has_prefix(draft, "sys_exit") && !strcmp(field.name, "ret") &&
		   field.size == sizeof(u32)) {
		step.action = TAKE_NARROW_RESULT;
	}
	add(draft, field, step);
}

static void add_array(struct draft *draft, const char *name, const bt_field_class *class,
		      u16 member)
{
	const bt_field_class *element =
		bt.field_class_array_borrow_element_field_class_const(class);
	struct plan_step step = { TAKE_ARRAY, .member = member };
	struct schema_field field;
	u64 length = 0;

	if (!is_a(element, BT_FIELD_CLASS_TYPE_INTEGER))
		return;
	field = integer_field(name, element);
	step.size = field.size;
	step.is_signed = field.is_signed;
	if (is_a(class, BT_FIELD_CLASS_TYPE_STATIC_ARRAY))
		length = bt.field_class_array_static_get_length(class);
	if (length == 2 &&
	    name_is_among(draft->name, " sys_exit_pipe sys_exit_pipe2 sys_exit_socketpair ")) {
		for (step.action = TAKE_ELEMENT; step.element < length; step.element++) {
			field.name = step.element ? "second_fd" : "first_fd";
			add(draft, field, step);
		}
		return;
	}
	field.length = length <= NAMED_PAYLOAD_MAX ? length : 0;
	field.type = field.length ? SCHEMA_ARRAY : SCHEMA_SEQUENCE;
	add(draft, field, step);
}

/* Structures and variants, such as a packet's headers, are LTTng's additions and are left out. */
static void add_member(struct draft *draft, const bt_field_class_structure_member *member,
		       u16 index)
{
	const bt_field_class *class =
		bt.field_class_structure_member_borrow_field_class_const(member);
	const char *name = lttng_field_name(draft->name,
					    bt.field_class_structure_member_get_name(member));

	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
		if (draft->count == outputs[i].place && !strcmp(draft->name, outputs[i].event) &&
		    strcmp(name, outputs[i].name) != 0)
			add(draft,
			    (struct schema_field){ outputs[i].name, SCHEMA_SEQUENCE, .size = 1 },
			    (struct plan_step){ TAKE_NOTHING });
	/* A sequence has its own. */
	if (*name == '_' && strstr(name, "_length"))
		return;
	if (is_a(class, BT_FIELD_CLASS_TYPE_INTEGER))
		add_integer(draft, integer_field(name, class), index);
	else if (is_a(class, BT_FIELD_CLASS_TYPE_STRING))
		add(draft, (struct schema_field){ name, SCHEMA_STRING },
		    (struct plan_step){ TAKE_TEXT, .member = index });
	else if (is_a(class, BT_FIELD_CLASS_TYPE_ARRAY))
		add_array(draft, name, class, index);
}

static enum plan_purpose find_purpose(const struct draft *draft, const char *theirs)
{
	if (name_is_among(theirs, " sched_process_fork sched_switch "))
		return PLAN_OWN_TASK;
	if (!strcmp(theirs, "exit_syscall") && draft->count == 2 &&
	    draft->fields[1].type == SCHEMA_INTEGER)
		return PLAN_NAMELESS_EXIT;
	if (has_prefix(draft, "sys_enter") && !strstr(theirs, "syscall_entry_"))
		return PLAN_ENTRY;
	return has_prefix(draft, "lttng_statedump_") ? PLAN_DUMP : PLAN_PLAIN;
}

static int add_exit(struct import *import, const char *entry, struct named_class *exit)
{
	struct schema_field result = { "ret" };
	char name[EVENT_NAME_SIZE];

	if (!strcmp(entry, "sys_enter"))
		return 0;
	snprintf(name, sizeof(name), "sys_exit%.150s", entry + strlen("sys_enter"));
	return named_add_class(import, name, &result, 1, exit);
}

int plan_for_class(struct import *import, const struct origin *origin, const bt_event_class *class,
		   struct plan **made)
{
	const bt_field_class *payload = bt.event_class_borrow_payload_field_class_const(class);
	const char *theirs = bt.event_class_get_name(class) ?: "unnamed";
	u64 count = payload ? bt.field_class_structure_get_member_count(payload) : 0;
	CLEANUP(free) struct plan *plan = NULL;
	struct draft draft = { origin };
	int ret;

	lttng_event_name(theirs, draft.name);
	if (!strcmp(theirs, "exit_syscall"))
		add(&draft, (struct schema_field){ "id", .size = sizeof(s32), .is_signed = true },
		    (struct plan_step){ TAKE_NO_CALL });
	for (u64 i = 0; i < MIN(count, UINT16_MAX); i++)
		add_member(&draft,
			   bt.field_class_structure_borrow_member_by_index_const(payload, i), i);
	plan = calloc(1, sizeof(*plan) + draft.count * sizeof(*plan->steps));
	if (!plan)
		return -ENOMEM;
	plan->purpose = find_purpose(&draft, theirs);
	plan->step_count = draft.count;
	memcpy(plan->steps, draft.steps, draft.count * sizeof(*plan->steps));
	ret = named_add_class(import, draft.name, draft.fields, draft.count, &plan->named);
	if (!ret && plan->purpose == PLAN_ENTRY)
		ret = add_exit(import, draft.name, &plan->exit);
	if (!ret)
		*made = TAKE(plan);
	return ret;
}

static u64 integer_of(const bt_field *field, const struct plan_step *step)
{
	return step->is_signed ? (u64)bt.field_integer_signed_get_value(field) :
				 bt.field_integer_unsigned_get_value(field);
}

static u64 element_of(const bt_field *array, const struct plan_step *step, u64 index)
{
	return integer_of(bt.field_array_borrow_element_field_by_index_const(array, index), step);
}

/* One that has no room makes its event too large. */
static void take_array(const bt_field *array, const struct plan_step *step,
		       struct named_value *value, struct plan_room *room)
{
	u64 length = bt.field_array_get_length(array);

	value->data = room->bytes + room->used;
	value->size = length * step->size;
	if (value->size > NAMED_PAYLOAD_MAX - room->used) {
		value->data = room->bytes;
		value->size = NAMED_PAYLOAD_MAX;
		return;
	}
	for (u64 i = 0; i < length; i++, room->used += step->size)
		memcpy(room->bytes + room->used, &(u64){ element_of(array, step, i) }, sizeof(u64));
}

/* An older LTTng gives a newer kernel's inner flags, and not what that kernel reports. */
static u64 state_of(const struct origin *origin, u64 bits)
{
	if (*origin->state_letters)
		return task_state_of_bits(bits, origin->state_letters);
	return task_state_is_reported(bits) ? bits : task_state_of_bits(bits, "SDTtXZPxKWNn");
}

static void convert(const bt_field *field, const struct plan_step *step,
		    const struct origin *origin, struct named_value *value, struct plan_room *room)
{
	u64 number = integer_of(field, step);

	if (step->action == TAKE_RWBS) {
		value->data = room->rwbs;
		value->size = lttng_rwbs(number, room->rwbs);
	} else if (step->action == TAKE_STATE) {
		number = state_of(origin, number);
	} else if (step->action == TAKE_NARROW_RESULT) {
		number = (u32)number >= (u32)-ERRNO_MAX ? (u64)(s32)number : (u32)number;
	} else if (step->action == TAKE_PRIORITY || (s64)number < OFFSET_PRIORITY_END) {
		number += PRIORITY_OFFSET;
	}
	value->number = number;
}

void plan_follow(const struct plan *plan, const struct origin *origin, const bt_event *event,
		 struct named_value *values, struct plan_room *room)
{
	const bt_field *payload = bt.event_borrow_payload_field_const(event);

	room->used = 0;
	for (u32 i = 0; i < plan->step_count; i++) {
		const struct plan_step *step = &plan->steps[i];
		struct named_value *value = &values[i];
		const bt_field *field;

		value->data = NULL;
		if (unlikely(step->action >= TAKE_NO_CALL)) {
			value->number = -1;
			continue;
		}
		field = bt.field_structure_borrow_member_field_by_index_const(payload,
									      step->member);
		if (likely(step->action <= TAKE_UNSIGNED)) {
			value->number = integer_of(field, step);
		} else if (step->action == TAKE_TEXT) {
			value->data = library_string(field);
			value->size = bt.field_string_get_length(field);
		} else if (step->action == TAKE_ARRAY) {
			take_array(field, step, value, room);
		} else if (step->action == TAKE_ELEMENT) {
			value->number = element_of(field, step, step->element);
		} else {
			convert(field, step, origin, value, room);
		}
	}
}
