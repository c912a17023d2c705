// SPDX-License-Identifier: MIT
#include "consumer/format/flat/columns.h"

#include <stdint.h>

#include "consumer/format/schema/payload.h"

#define PLANES_MAX 32 /* longer bodies are mostly text, which does better in one piece */
#define STAMP_MASK (RUBATO_STAMP_RANGE - 1)
#define BYTES_PER_RECORD 5 /* two of its shape and three of its stamp */
#define SLOT_BITS 11

/* Records with one id and size. A body is all that follows a record's first word. */
struct shape {
	u16 id;
	u16 size; /* of each body */
	u32 count;
} __packed;

/* Where the next record of a shape goes. */
struct place {
	u32 stamp;
	u32 body;
	u32 left;
};

struct layout {
	u32 shape_count;
	u32 records;
	struct shape shapes[COLUMNS_SHAPES_MAX];
	struct place places[COLUMNS_SHAPES_MAX];
};

static size_t table_size(const struct layout *layout)
{
	return sizeof(layout->shape_count) + layout->shape_count * sizeof(struct shape);
}

/* Returns the size of the columns. The counts must be known to be small. */
static size_t lay_out(struct layout *layout)
{
	u32 stamp = table_size(layout) + 2 * layout->records, body = stamp + 3 * layout->records;

	for (u32 i = 0; i < layout->shape_count; i++) {
		const struct shape *shape = &layout->shapes[i];

		layout->places[i] = (struct place){ stamp, body, shape->count };
		stamp += shape->count;
		body += shape->count * shape->size;
	}
	return body;
}

static u32 word_at(const u8 *at)
{
	u32 word;

	memcpy(&word, at, sizeof(word));
	return word;
}

/* Negative if the record is unknown, or passes `end`. */
static long body_size(const struct schema *schema, const u8 *record, const u8 *end)
{
	u32 word = word_at(record), id = word & RUBATO_ID_WIDE;
	long counter = id == RUBATO_ID_WIDE ? sizeof(u64) : 0, size;
	const struct schema_class *class =
		schema_class_by_id(schema, counter ? word >> RUBATO_ID_BITS : id);

	if (!class || end - record < RUBATO_SHORT_HEADER + counter + class->min_size)
		return -1;
	if (!class->size_varies)
		return counter + class->min_size;
	size = schema_payload_size(class, record + RUBATO_SHORT_HEADER + counter, end);
	return size < 0 ? size : counter + size;
}

/*
 * `slots` is a hash table of indexes plus one. It is asked for each record that is compressed, and
 * with base/map.h in its place an export takes 5% more instructions. -1: there are too many shapes.
 */
static int find_shape(struct layout *layout, u16 *slots, u16 id, u16 size)
{
	u32 slot = (id | (u32)size << 16) * 0x9e3779b1U >> (32 - SLOT_BITS);

	for (; slots[slot]; slot = (slot + 1) % (1 << SLOT_BITS)) {
		const struct shape *shape = &layout->shapes[slots[slot] - 1];

		if (shape->id == id && shape->size == size)
			return slots[slot] - 1;
	}
	if (layout->shape_count == COLUMNS_SHAPES_MAX)
		return -1;
	layout->shapes[layout->shape_count++] = (struct shape){ id, size };
	slots[slot] = layout->shape_count;
	return slots[slot] - 1;
}

static void survey(struct layout *layout, const struct schema *schema, const u8 *at, const u8 *end,
		   u16 *shapes)
{
	u16 slots[1 << SLOT_BITS] = { 0 };

	while (end - at >= RUBATO_SHORT_HEADER) {
		long size = body_size(schema, at, end);
		int index;

		if (size < 0 || size > UINT16_MAX)
			return;
		index = find_shape(layout, slots, word_at(at) & RUBATO_ID_WIDE, size);
		if (index < 0)
			return;
		layout->shapes[index].count++;
		shapes[layout->records++] = index;
		at += RUBATO_SHORT_HEADER + size;
	}
}

size_t columns_split(const struct schema *schema, const u8 *records, size_t length, u16 *shapes,
		     u8 *columns, size_t *size)
{
	struct layout layout = { 0 };
	const u8 *at = records;
	u32 previous = 0, count;
	u8 *order;

	survey(&layout, schema, records, records + length, shapes);
	*size = lay_out(&layout);
	count = layout.records;
	order = mempcpy(columns, &layout.shape_count, sizeof(layout.shape_count));
	order = mempcpy(order, layout.shapes, layout.shape_count * sizeof(struct shape));

	for (u32 i = 0; i < count; i++) {
		const struct shape shape = layout.shapes[shapes[i]];
		struct place *place = &layout.places[shapes[i]];
		u32 stamp = word_at(at) >> RUBATO_ID_BITS;
		u8 *to = columns + place->body;

		if (shape.id != RUBATO_ID_WIDE) {
			stamp = (stamp - previous) & STAMP_MASK;
			previous += stamp;
		}
		order[i] = shapes[i];
		order[count + i] = shapes[i] >> 8;
		for (u32 byte = 0; byte < 3; byte++)
			columns[place->stamp + byte * count] = stamp >> 8 * byte;
		place->stamp++;

		at += RUBATO_SHORT_HEADER;
		if (shape.size > PLANES_MAX)
			memcpy(to, at, shape.size);
		else
			for (u32 byte = 0; byte < shape.size; byte++, to += shape.count)
				*to = at[byte];
		place->body += shape.size > PLANES_MAX ? shape.size : 1;
		at += shape.size;
	}
	return at - records;
}

static bool read_layout(struct layout *layout, const u8 *columns, size_t size, size_t length)
{
	u64 records = 0, bodies = 0;

	if (size < sizeof(layout->shape_count))
		return false;
	layout->shape_count = word_at(columns);
	if (layout->shape_count > COLUMNS_SHAPES_MAX || size < table_size(layout))
		return false;
	memcpy(layout->shapes, columns + sizeof(layout->shape_count),
	       layout->shape_count * sizeof(struct shape));
	for (u32 i = 0; i < layout->shape_count; i++) {
		records += layout->shapes[i].count;
		bodies += (u64)layout->shapes[i].count * layout->shapes[i].size;
	}
	if (records * RUBATO_SHORT_HEADER + bodies != length ||
	    table_size(layout) + records * BYTES_PER_RECORD + bodies != size)
		return false;
	layout->records = records;
	lay_out(layout);
	return true;
}

int columns_join(const u8 *columns, size_t size, u8 *records, size_t length)
{
	struct layout layout;
	u32 previous = 0, count;
	const u8 *order;

	if (!read_layout(&layout, columns, size, length))
		return -EBADMSG;
	order = columns + table_size(&layout);
	count = layout.records;

	for (u32 i = 0; i < count; i++) {
		u32 index = order[i] | order[count + i] << 8, word;
		struct place *place;
		struct shape shape;
		const u8 *from;

		if (index >= layout.shape_count || !layout.places[index].left--)
			return -EBADMSG;
		place = &layout.places[index];
		shape = layout.shapes[index];
		from = columns + place->stamp++;
		word = from[0] | from[count] << 8 | from[2 * (size_t)count] << 16;
		if (shape.id != RUBATO_ID_WIDE)
			word = previous += word;
		word = word << RUBATO_ID_BITS | shape.id;
		records = mempcpy(records, &word, sizeof(word));

		from = columns + place->body;
		if (shape.size > PLANES_MAX)
			memcpy(records, from, shape.size);
		else
			for (u32 byte = 0; byte < shape.size; byte++, from += shape.count)
				records[byte] = *from;
		place->body += shape.size > PLANES_MAX ? shape.size : 1;
		records += shape.size;
	}
	return 0;
}
