// SPDX-License-Identifier: MIT
#include "consumer/format/schema/fixed.h"

#include "common/payload.h"
#include "consumer/format/schema/layout.h"
#include "consumer/format/schema/stretch.h"

/* An anchor record's counter is in its header. */
struct anchor_payload {
	u64 boot_ns;
	u64 raw_ns;
	u32 uncertainty_ns;
	u32 khz;
	u32 flags;
} __packed;

static_assert(RUBATO_WIDE_HEADER + sizeof(struct anchor_payload) == RUBATO_ANCHOR_RECORD,
	      "follows struct rubato_anchor");

static const struct schema_symbol anchor_symbols[] = {
	LAYOUT_BIT("break", RUBATO_ANCHOR_BREAK),
	LAYOUT_BIT("firm", RUBATO_ANCHOR_FIRM),
	LAYOUT_BIT("measured", RUBATO_ANCHOR_MEASURED),
};
static const struct schema_table anchor_flags = LAYOUT_TABLE("anchor_flags", anchor_symbols);

static const struct schema_symbol mark_symbols[] = {
	{ "point", RUBATO_MARK_POINT },
	{ "begin", RUBATO_MARK_BEGIN },
	{ "end", RUBATO_MARK_END },
};
static const struct schema_table mark_kinds = LAYOUT_TABLE("mark_kind", mark_symbols);

static const struct schema_symbol khz_symbols[] = { { "unknown", 0 } };
static const struct schema_table khz_values = LAYOUT_TABLE("khz", khz_symbols);

#define KHZ(record, member) \
	LAYOUT_INTEGER(record, member, .display = SCHEMA_ENUM, .table = &khz_values)

static const struct schema_symbol source_symbols[] = {
	{ "kernel", RUBATO_KHZ_KERNEL },
	{ "kernel_below_top", RUBATO_KHZ_KERNEL_BELOW_TOP },
	{ "none", RUBATO_KHZ_NONE },
	{ "measured", RUBATO_KHZ_MEASURED },
};
static const struct schema_table sources = LAYOUT_TABLE("frequency_source", source_symbols);

static const struct schema_field anchor[] = {
	LAYOUT_INTEGER(anchor_payload, boot_ns),
	LAYOUT_INTEGER(anchor_payload, raw_ns),
	LAYOUT_INTEGER(anchor_payload, uncertainty_ns),
	LAYOUT_INTEGER(anchor_payload, khz),
	LAYOUT_INTEGER(anchor_payload, flags, .display = SCHEMA_FLAGS, .table = &anchor_flags),
};

static const struct schema_field sighting[] = {
	LAYOUT_INTEGER(rubato_sighting_record, raw_ns),
	LAYOUT_INTEGER(rubato_sighting_record, uncertainty_ns),
};

static const struct schema_field task[] = {
	LAYOUT_INTEGER(rubato_task_record, tid),      LAYOUT_INTEGER(rubato_task_record, pid),
	LAYOUT_INTEGER(rubato_task_record, start_ns), LAYOUT_INTEGER(rubato_task_record, cgroup),
	LAYOUT_CHARS(rubato_task_record, comm),
};

static const struct schema_field cgroup[] = {
	LAYOUT_INTEGER(rubato_cgroup_record, id),
	LAYOUT_STRING(rubato_cgroup_record, path),
};

static const struct schema_field context[] = {
	LAYOUT_INTEGER(rubato_context_record, tid),
};

static const struct schema_field late_path[] = {
	LAYOUT_INTEGER(rubato_late_path_record, ticket),
	LAYOUT_STRING(rubato_late_path_record, path),
};

static const struct schema_field unread_path[] = {
	LAYOUT_INTEGER(rubato_unread_path_record, argument),
	LAYOUT_INTEGER(rubato_unread_path_record, ticket),
	LAYOUT_INTEGER(rubato_unread_path_record, address, .display = SCHEMA_HEX),
};

#define FRAMES(record)                                                          \
	{                                                                       \
		.name = "frames", .type = SCHEMA_SEQUENCE, .size = sizeof(u64), \
		.offset = offsetof(struct record, count), .display = SCHEMA_HEX \
	}

static const struct schema_field stack[] = { FRAMES(rubato_stack_record) };

static const struct schema_field frames[] = {
	LAYOUT_INTEGER(rubato_frames_record, caller),
	FRAMES(rubato_frames_record),
};

static const struct schema_field stack_origin[] = {
	LAYOUT_INTEGER(rubato_stack_origin, end),
	LAYOUT_INTEGER(rubato_stack_origin, pid),
	LAYOUT_INTEGER(rubato_stack_origin, local_pid),
	LAYOUT_INTEGER(rubato_stack_origin, ticket),
};

static const struct schema_field shared_stack[] = {
	LAYOUT_INTEGER(rubato_shared_stack, kernel),
	LAYOUT_INTEGER(rubato_shared_stack, user),
	LAYOUT_INTEGER(rubato_shared_stack, pid),
	LAYOUT_INTEGER(rubato_shared_stack, end),
};

static const struct schema_field state[] = {
	LAYOUT_INTEGER(rubato_frequency_state, time),
	LAYOUT_INTEGER(rubato_frequency_state, cpu),
	KHZ(rubato_frequency_state, khz),
	KHZ(rubato_frequency_state, min_khz),
	KHZ(rubato_frequency_state, max_khz),
	LAYOUT_INTEGER(rubato_frequency_state, online),
};

static const struct schema_field change[] = {
	LAYOUT_INTEGER(rubato_frequency_change, time),
	LAYOUT_INTEGER(rubato_frequency_change, cpu),
	KHZ(rubato_frequency_change, old_khz),
	KHZ(rubato_frequency_change, new_khz),
};

static const struct schema_field limits[] = {
	LAYOUT_INTEGER(rubato_frequency_limits, time),
	LAYOUT_INTEGER(rubato_frequency_limits, cpu),
	KHZ(rubato_frequency_limits, min_khz),
	KHZ(rubato_frequency_limits, max_khz),
};

static const struct schema_field average[] = {
	LAYOUT_INTEGER(rubato_frequency_average, time),
	LAYOUT_INTEGER(rubato_frequency_average, cpu),
	KHZ(rubato_frequency_average, khz),
	LAYOUT_INTEGER(rubato_frequency_average, since),
};

static const struct schema_field measured[] = {
	LAYOUT_INTEGER(rubato_frequency_measured, time),
	LAYOUT_INTEGER(rubato_frequency_measured, cpu),
	KHZ(rubato_frequency_measured, khz),
	LAYOUT_INTEGER(rubato_frequency_measured, since),
	LAYOUT_INTEGER(rubato_frequency_measured, busy_ns),
};

static const struct schema_field policy[] = {
	LAYOUT_INTEGER(rubato_frequency_policy, time),
	LAYOUT_INTEGER(rubato_frequency_policy, cpu),
	KHZ(rubato_frequency_policy, top_khz),
	LAYOUT_INTEGER(rubato_frequency_policy, source, .display = SCHEMA_ENUM, .table = &sources),
};

static const struct schema_field hotplug[] = {
	LAYOUT_INTEGER(rubato_hotplug, time),
	LAYOUT_INTEGER(rubato_hotplug, cpu),
	LAYOUT_INTEGER(rubato_hotplug, online),
};

static const struct schema_field suspend[] = {
	LAYOUT_INTEGER(rubato_suspend, time),
	LAYOUT_INTEGER(rubato_suspend, suspended),
	LAYOUT_INTEGER(rubato_suspend, slept_ns),
};

static const struct schema_field wall_clock[] = {
	LAYOUT_INTEGER(rubato_wall_clock, time),
	LAYOUT_INTEGER(rubato_wall_clock, offset_ns),
};

static const struct schema_field pause_state[] = {
	LAYOUT_INTEGER(rubato_pause, time),
	LAYOUT_INTEGER(rubato_pause, paused),
};

#define STRETCH(member, ...) \
	LAYOUT_INTEGER_AS(#member, rubato_incomplete, stretch.member, __VA_ARGS__)

static const struct schema_field incomplete[] = {
	LAYOUT_INTEGER(rubato_incomplete, time),
	STRETCH(since),
	STRETCH(until),
	STRETCH(cpu),
	STRETCH(event),
	STRETCH(cause, .display = SCHEMA_ENUM, .table = &stretch_causes),
	STRETCH(counted),
};

static const struct schema_field mark[] = {
	LAYOUT_INTEGER(rubato_mark, kind, .display = SCHEMA_ENUM, .table = &mark_kinds),
	LAYOUT_STRING(rubato_mark, text),
};

static const struct schema_field value[] = {
	LAYOUT_INTEGER(rubato_value, value),
	LAYOUT_STRING(rubato_value, name),
};

/* kmod/core/printk.c writes these, and the reader fills in an empty message. */
static const struct schema_field printk[] = {
	{ "file", SCHEMA_STRING },
	{ "line", SCHEMA_INTEGER, .size = 4 },
	{ "message", SCHEMA_STRING },
	{ "format", SCHEMA_STRING },
	{ "arguments", SCHEMA_SEQUENCE, .size = 8, .is_signed = true },
	{ "strings", SCHEMA_STRING },
};

#define EVENTS(id, name) RUBATO_ID_##id, RUBATO_CHANNEL_EVENTS, "rubato:" name
#define FREQUENCY(id, name) RUBATO_ID_##id, RUBATO_CHANNEL_FREQUENCY, "frequency:" name

const struct schema_class schema_fixed_classes[] = {
	{ EVENTS(ANCHOR, "anchor"), LAYOUT_FIELDS(anchor_payload, anchor) },
	{ EVENTS(TASK, "task"), LAYOUT_FIELDS(rubato_task_record, task) },
	{ EVENTS(CONTEXT, "context"), "tid", LAYOUT_FIELDS(rubato_context_record, context) },
	{ EVENTS(LATE_PATH, "late_path"), LAYOUT_FIELDS(rubato_late_path_record, late_path) },
	{ EVENTS(CGROUP, "cgroup"), LAYOUT_FIELDS(rubato_cgroup_record, cgroup) },
	{ EVENTS(FRAMES, "frames"), LAYOUT_FIELDS(rubato_frames_record, frames) },
	{ EVENTS(SIGHTING, "sighting"), LAYOUT_FIELDS(rubato_sighting_record, sighting) },
	{ EVENTS(UNREAD_PATH, "unread_path"),
	  LAYOUT_FIELDS(rubato_unread_path_record, unread_path) },
	{ EVENTS(KERNEL_STACK, "kernel_stack"), LAYOUT_FIELDS(rubato_stack_record, stack) },
	{ EVENTS(USER_STACK, "user_stack"), LAYOUT_FIELDS(rubato_stack_record, stack) },
	{ EVENTS(STACK_ORIGIN, "stack_origin"), LAYOUT_FIELDS(rubato_stack_origin, stack_origin) },
	{ EVENTS(SHARED_STACK, "shared_stack"), LAYOUT_FIELDS(rubato_shared_stack, shared_stack) },
	{ FREQUENCY(FREQUENCY_STATE, "state"), LAYOUT_FIELDS(rubato_frequency_state, state) },
	{ FREQUENCY(FREQUENCY_CHANGE, "change"), LAYOUT_FIELDS(rubato_frequency_change, change) },
	{ FREQUENCY(FREQUENCY_LIMITS, "limits"), LAYOUT_FIELDS(rubato_frequency_limits, limits) },
	{ FREQUENCY(FREQUENCY_AVERAGE, "measured"),
	  LAYOUT_FIELDS(rubato_frequency_average, average) },
	{ FREQUENCY(FREQUENCY_MEASURED, "measured"),
	  LAYOUT_FIELDS(rubato_frequency_measured, measured) },
	{ FREQUENCY(HOTPLUG, "hotplug"), LAYOUT_FIELDS(rubato_hotplug, hotplug) },
	{ FREQUENCY(SUSPEND, "suspend"), LAYOUT_FIELDS(rubato_suspend, suspend) },
	{ FREQUENCY(WALL_CLOCK, "wall_clock"), LAYOUT_FIELDS(rubato_wall_clock, wall_clock) },
	{ FREQUENCY(PAUSE, "pause"), LAYOUT_FIELDS(rubato_pause, pause_state) },
	{ FREQUENCY(INCOMPLETE, "incomplete"), LAYOUT_FIELDS(rubato_incomplete, incomplete) },
	{ FREQUENCY(INCOMPLETE_SO_FAR, "incomplete_so_far"),
	  LAYOUT_FIELDS(rubato_incomplete, incomplete) },
	{ FREQUENCY(FREQUENCY_POLICY, "policy"), LAYOUT_FIELDS(rubato_frequency_policy, policy) },
	{ EVENTS(MARK, "mark"), LAYOUT_FIELDS(rubato_mark, mark) },
	{ EVENTS(VALUE, "value"), LAYOUT_FIELDS(rubato_value, value) },
	{ EVENTS(PRINTK, "printk"), .fields = printk, .field_count = ARRAY_SIZE(printk) },
};

const size_t schema_fixed_count = ARRAY_SIZE(schema_fixed_classes);

/* A later version may add fields at the end. */
static bool starts_like(const struct schema_class *class, const struct schema_class *fixed)
{
	if (class->channel != fixed->channel || class->field_count < fixed->field_count)
		return false;
	for (u32 i = 0; i < fixed->field_count; i++) {
		const struct schema_field *found = &class->fields[i], *wanted = &fixed->fields[i];

		if (found->type != wanted->type || found->size != wanted->size ||
		    found->length != wanted->length)
			return false;
	}
	return true;
}

/* The first traces of this format's version do not have these. */
static bool is_optional(const struct schema_class *fixed)
{
	return fixed->id == RUBATO_ID_INCOMPLETE || fixed->id == RUBATO_ID_INCOMPLETE_SO_FAR ||
	       fixed->id == RUBATO_ID_CGROUP || fixed->id == RUBATO_ID_PRINTK ||
	       fixed->id == RUBATO_ID_KERNEL_STACK || fixed->id == RUBATO_ID_USER_STACK ||
	       fixed->id == RUBATO_ID_FRAMES || fixed->id == RUBATO_ID_STACK_ORIGIN ||
	       fixed->id == RUBATO_ID_SHARED_STACK || fixed->id == RUBATO_ID_FREQUENCY_POLICY ||
	       fixed->id == RUBATO_ID_FREQUENCY_MEASURED || fixed->id == RUBATO_ID_SIGHTING;
}

const struct schema_class *schema_fixed_mismatch(const struct schema *schema)
{
	for (size_t i = 0; i < schema_fixed_count; i++) {
		const struct schema_class *fixed = &schema_fixed_classes[i];
		const struct schema_class *found = schema_class_by_id(schema, fixed->id);

		if (found ? !starts_like(found, fixed) : !is_optional(fixed))
			return fixed;
	}
	return NULL;
}
