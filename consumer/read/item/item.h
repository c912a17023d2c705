/* SPDX-License-Identifier: MIT */
/* An item and its fields, as Rubato's own tools see them. */
#ifndef RUBATO_ITEM_ITEM_H
#define RUBATO_ITEM_ITEM_H

#include "consumer/read/timing/segment.h"
#include "consumer/read/trace/task.h"
#include "consumer/read/trace/trace.h"

/* A path argument that was not in memory at the call's entry. */
struct unread_path {
	const char *path; /* as read later, or NULL */
	u64 address;
	u8 argument;
};

struct rubato_item {
	enum rubato_item_kind kind;
	int cpu; /* or -1 */
	struct rubato_stamp stamp;
	u64 counter;
	const struct task *task; /* never NULL */
	const struct trace_stream *stream; /* NULL if it is from no ring */
	u64 sequence; /* of its packet */
	u32 position; /* among that packet's events, from 1 */

	/* An event. */
	const struct record_type *type;
	const u8 *payload;
	u32 size;
	u32 attached_size; /* of the attached records, which follow the payload */
	const struct task_table *tasks; /* for the fields that name one; may be NULL */
	u32 unread_count;
	struct unread_path unread[RUBATO_SYSCALL_PATHS];
	const char *text; /* what printf gave, if the event is a message; else NULL */
	u32 text_length;

	/* A span with a stack: when that was taken, and in which process. Else 0. */
	u64 stack_time;
	s32 stack_pid;

	/* A loss. */
	u64 lost;
	u64 since;

	/* Damage. */
	const char *message;
	u32 unsound; /* events that the index counts as recorded; a loss follows for them */
};

struct field_value {
	u64 number; /* sign-extended; for a path that was never read, its address */
	const u8 *data; /* text, or an array's elements; NULL if the text is unknown */
	u32 length; /* in bytes of text, or in elements */
};

static inline u64 field_load(const struct schema_field *field, const u8 *at)
{
	u64 wide;
	u32 word;
	u16 half;

	switch (field->size) {
	case 1:
		return field->is_signed ? (u64)(s8)*at : *at;
	case 2:
		memcpy(&half, at, sizeof(half));
		return field->is_signed ? (u64)(s16)half : half;
	case 4:
		memcpy(&word, at, sizeof(word));
		return field->is_signed ? (u64)(s32)word : word;
	default:
		memcpy(&wide, at, sizeof(wide));
		return wide;
	}
}

/* Reads the field that starts at `at`, and returns where the next one does. */
const u8 *field_read(const struct rubato_item *item, const struct schema_field *field, const u8 *at,
		     struct field_value *value);
struct field_value field_get(const struct rubato_item *item, u32 index);

/* Of an integer field. */
static inline u64 field_number(const struct rubato_item *item, u32 index)
{
	const struct schema_field *field = &item->type->class->fields[index];

	if (likely(field->offset != SCHEMA_OFFSET_VARIES))
		return field_load(field, item->payload + field->offset);
	return field_get(item, index).number;
}

/* Steps through an event's attached records, from *offset = 0. Returns false after the last. */
bool item_next_attached(const struct rubato_item *item, u32 *offset, struct rubato_item *attached);

#endif
