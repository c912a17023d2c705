// SPDX-License-Identifier: MIT
#include "consumer/analysis/search/event_match.h"

/* A negative number is also found by its stored bits: an s32 of -1 as 0xffffffff. */
static inline bool number_is(const struct schema_field *field, u64 number,
			     const struct needle *needle)
{
	u64 stored = number & ~0ULL >> (64 - 8 * field->size);

	return !((number ^ needle->value) & needle->mask) ||
	       !((stored ^ needle->value) & needle->mask);
}

static bool field_holds(const struct schema_field *field, const struct field_value *value,
			const struct needle *needle)
{
	if (field->type != SCHEMA_ARRAY && field->type != SCHEMA_SEQUENCE)
		return needle->text && value->data &&
		       memmem(value->data, value->length, needle->text, needle->size);
	for (u32 i = 0; i < value->length && !needle->text; i++)
		if (number_is(field, field_load(field, value->data + i * field->size), needle))
			return true;
	return false;
}

static bool record_holds(const struct rubato_item *record, const struct needle *needles,
			 size_t count)
{
	const struct schema_class *class = record->type->class;
	const struct needle *end = needles + count;
	const u8 *at = record->payload;

	for (const struct schema_field *field = class->fields;
	     field < class->fields + class->field_count; field++) {
		struct field_value value;

		if (likely(field->type == SCHEMA_INTEGER)) {
			for (const struct needle *needle = needles; needle < end; needle++)
				if (!needle->text &&
				    number_is(field, field_load(field, at), needle))
					return true;
			at += field->size;
			continue;
		}
		at = field_read(record, field, at, &value);
		for (const struct needle *needle = needles; needle < end; needle++)
			if (field_holds(field, &value, needle))
				return true;
	}
	return false;
}

bool event_holds(const struct rubato_item *event, const struct needle *needles, size_t count)
{
	struct rubato_item attached;

	if (record_holds(event, needles, count))
		return true;
	for (u32 offset = 0; event->attached_size && item_next_attached(event, &offset, &attached);)
		if (attached.type->class->id != RUBATO_ID_UNREAD_PATH &&
		    attached.type->class->id != RUBATO_ID_STACK_ORIGIN &&
		    record_holds(&attached, needles, count))
			return true;
	return false;
}
