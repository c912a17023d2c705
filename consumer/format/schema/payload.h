/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_SCHEMA_PAYLOAD_H
#define RUBATO_SCHEMA_PAYLOAD_H

#include "consumer/format/schema/schema.h"

/* Returns -1 if the payload passes `end`. */
static inline long schema_payload_size(const struct schema_class *class, const u8 *payload,
				       const u8 *end)
{
	const u8 *at = payload;

	for (u32 i = 0; i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];
		size_t size = 0, room = end - at;
		u16 count;

		switch (field->type) {
		case SCHEMA_INTEGER:
			size = field->size;
			break;
		case SCHEMA_STRING:
			size = strnlen((const char *)at, room) + 1;
			break;
		case SCHEMA_CHARS:
			size = field->length;
			break;
		case SCHEMA_ARRAY:
			size = (size_t)field->length * field->size;
			break;
		case SCHEMA_SEQUENCE:
			if (room < sizeof(count))
				return -1;
			memcpy(&count, at, sizeof(count));
			size = sizeof(count) + (size_t)count * field->size;
			break;
		case SCHEMA_COMM:
			break;
		}
		if (size > room)
			return -1;
		at += size;
	}
	return at - payload;
}

#endif
