/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_SCHEMA_PAYLOAD_H
#define RUBATO_SCHEMA_PAYLOAD_H

#include "consumer/format/schema/schema.h"

/* Returns -1 if the payload passes `end`. */
static inline long schema_payload_size(const struct schema_class *class, const u8 *payload,
				       const u8 *end)
{
	size_t room = end - payload, size = class->fixed_lead;

	for (const struct schema_field *field = class->first_varying; field;
	     field = field->next_varying) {
		u16 count;

		if (size >= room)
			return -1;
		if (field->type == SCHEMA_STRING) {
			size += strnlen((const char *)payload + size, room - size) + 1;
		} else {
			if (room - size < sizeof(count))
				return -1;
			memcpy(&count, payload + size, sizeof(count));
			size += sizeof(count) + (size_t)count * field->size;
		}
		size += field->fixed_after;
	}
	return size <= room ? (long)size : -1;
}

#endif
