// SPDX-License-Identifier: MIT
#include "daemon/trace/names/addresses.h"

#include <stdint.h>
#include <sys/param.h>

#include "consumer/format/schema/payload.h"
#include "consumer/read/item/item.h"
#include "consumer/read/trace/packet.h"

#define PLACES_MAX 2

/* For a class whose few addresses are words at fixed places. Any other's is zeroed. */
struct shortcut {
	const struct schema_class *class;
	u32 size; /* of the record, or 0 if that varies */
	u16 places[PLACES_MAX]; /* in the record; 0 for none */
};

struct address_finder {
	struct recording recording;
	struct shortcut shortcuts[RUBATO_ID_WIDE + 1]; /* by the id in a record's first word */
};

static bool is_address(const struct schema_field *field)
{
	return field->display == SCHEMA_SYMBOL && field->type == SCHEMA_INTEGER;
}

static bool has_addresses(const struct schema *schema)
{
	for (size_t i = 0; i < schema_class_count(schema); i++) {
		const struct schema_class *class = schema_class_at(schema, i);

		for (u32 j = 0; j < class->field_count; j++)
			if (is_address(&class->fields[j]))
				return true;
	}
	return false;
}

static struct shortcut shortcut_for(const struct schema_class *class)
{
	struct shortcut shortcut = { class };
	u32 count = 0;

	if (!class->size_varies)
		shortcut.size = RUBATO_SHORT_HEADER + class->min_size;
	for (u32 i = 0; i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];

		if (!is_address(field))
			continue;
		if (count == PLACES_MAX || field->size != sizeof(long) ||
		    field->offset > UINT16_MAX - RUBATO_SHORT_HEADER)
			return (struct shortcut){ 0 };
		shortcut.places[count++] = RUBATO_SHORT_HEADER + field->offset;
	}
	return shortcut;
}

int address_finder_new(const struct recording *recording, struct address_finder **out)
{
	struct address_finder *finder;

	if (!has_addresses(recording->schema)) {
		*out = NULL;
		return 0;
	}
	finder = calloc(1, sizeof(*finder));
	if (!finder)
		return -ENOMEM;
	finder->recording = *recording;
	for (u32 id = 0; id < MIN(recording->id_limit, RUBATO_ID_WIDE); id++)
		if (recording->types[id].class)
			finder->shortcuts[id] = shortcut_for(recording->types[id].class);
	*out = finder;
	return 0;
}

void address_finder_free(struct address_finder *finder)
{
	free(finder);
}

/*
 * Some fields that the kernel prints as symbols, such as a page fault's, hold a program's address
 * as often as not. A 64-bit kernel has no name for any in the lower half.
 */
static inline void offer(struct address_listener *listener, u64 address, size_t size)
{
	u64 *slot;

	if (size == sizeof(u64) && (s64)address >= 0)
		return;
	slot = &listener->recent[(u32)address * 0x9e3779b1U >> (32 - ADDRESS_SLOT_BITS)];
	if (likely(*slot == address))
		return;
	*slot = address;
	listener->found(listener->context, address);
}

/* For any record. Returns its size, as record_parse() does. */
static long search_record(const struct recording *recording, const u8 *at, const u8 *end,
			  struct address_listener *listener)
{
	struct rubato_item event;
	struct record record;
	u64 counter = 0;
	long size = record_parse(recording, at, end, &counter, &record);

	if (size <= 0)
		return size;
	event = (struct rubato_item){ .type = record.type, .payload = record.payload };
	for (u32 i = 0; i < record.type->class->field_count; i++) {
		const struct schema_field *field = &record.type->class->fields[i];

		if (is_address(field))
			offer(listener, field_number(&event, i), field->size);
	}
	return size;
}

void address_finder_search(const struct address_finder *finder, const struct iovec *packet,
			   struct address_listener *listener)
{
	const u8 *at = (const u8 *)packet->iov_base + sizeof(struct rubato_packet_header);
	const u8 *end = (const u8 *)packet->iov_base + packet->iov_len;

	for (long size; end - at >= RUBATO_SHORT_HEADER; at += size) {
		const struct shortcut *shortcut =
			&finder->shortcuts[record_word(at) & RUBATO_ID_WIDE];

		size = shortcut->size;
		if (likely(size)) {
			if (size > end - at)
				return;
		} else if (shortcut->class) {
			size = schema_payload_size(shortcut->class, at + RUBATO_SHORT_HEADER, end);
			if (size < 0)
				return;
			size += RUBATO_SHORT_HEADER;
		} else {
			size = search_record(&finder->recording, at, end, listener);
			if (size <= 0)
				return;
		}
#pragma GCC unroll 2
		for (u32 i = 0; i < PLACES_MAX; i++) {
			unsigned long address;

			if (!shortcut->places[i])
				break;
			memcpy(&address, at + shortcut->places[i], sizeof(address));
			offer(listener, address, sizeof(address));
		}
	}
}
