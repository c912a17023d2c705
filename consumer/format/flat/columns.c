// SPDX-License-Identifier: MIT
#include "consumer/format/flat/columns.h"

#include <stdint.h>

#include "consumer/format/flat/planes.h"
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
	u32 rank; /* among all, when they are grouped by shape */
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
	u32 rank = 0, body = table_size(layout) + BYTES_PER_RECORD * layout->records;

	for (u32 i = 0; i < layout->shape_count; i++) {
		const struct shape *shape = &layout->shapes[i];

		layout->places[i] = (struct place){ rank, body, shape->count };
		rank += shape->count;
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
static long body_size(const struct schema_class *class, bool wide, const u8 *body, const u8 *end)
{
	long counter = wide ? sizeof(u64) : 0, size;

	if (!class || end - body < counter)
		return -1;
	size = schema_payload_size(class, body + counter, end);
	return size < 0 ? size : counter + size;
}

/* Finds shapes, as their indexes plus one. With base/map.h an export takes 5% more instructions. */
struct shape_table {
	u16 by_id[RUBATO_ID_WIDE + 1]; /* for ids that have only one */
	u16 slots[1 << SLOT_BITS]; /* by a hash of the id and the size */
};

/* Returns 0 if there are too many. */
static u32 find_shape(struct layout *layout, u16 *slots, u16 id, u16 size)
{
	u32 slot = (id | (u32)size << 16) * 0x9e3779b1U >> (32 - SLOT_BITS);

	for (; slots[slot]; slot = (slot + 1) % (1 << SLOT_BITS)) {
		const struct shape *shape = &layout->shapes[slots[slot] - 1];

		if (shape->id == id && shape->size == size)
			return slots[slot];
	}
	if (layout->shape_count == COLUMNS_SHAPES_MAX)
		return 0;
	layout->shapes[layout->shape_count++] = (struct shape){ id, size };
	slots[slot] = layout->shape_count;
	return slots[slot];
}

/* For a record that its id does not tell enough of. Returns 0 if it cannot have a shape. */
static u32 measure(struct layout *layout, struct shape_table *table, const struct schema *schema,
		   const u8 *record, const u8 *end)
{
	u32 word = word_at(record), id = word & RUBATO_ID_WIDE, number;
	bool wide = id == RUBATO_ID_WIDE;
	const struct schema_class *class = schema_class_by_id(schema,
							      wide ? word >> RUBATO_ID_BITS : id);
	long size = body_size(class, wide, record + RUBATO_SHORT_HEADER, end);

	if (size < 0 || size > UINT16_MAX)
		return 0;
	number = find_shape(layout, table->slots, id, size);
	if (!wide && !class->size_varies)
		table->by_id[id] = number;
	return number;
}

/* Gives each record its shape, and returns where the last one ends. */
static const u8 *survey(struct layout *layout, const struct schema *schema, const u8 *at,
			const u8 *end, u16 *shapes)
{
	struct shape_table table = { 0 };
	u16 *next = shapes;

	while (end - at >= RUBATO_SHORT_HEADER) {
		size_t number = table.by_id[word_at(at) & RUBATO_ID_WIDE], size;

		if (unlikely(!number)) {
			number = measure(layout, &table, schema, at, end);
			if (!number)
				break;
		}
		size = RUBATO_SHORT_HEADER + layout->shapes[number - 1].size;
		if (unlikely(size > end - at))
			break;
		layout->shapes[number - 1].count++;
		*next++ = number - 1;
		at += size;
	}
	layout->records = next - shapes;
	return at;
}

/* Writes the planes of shapes and of stamps, and sorts the bodies by shape. */
static void split_words(struct layout *layout, const u8 *records, struct columns_scratch *scratch,
			u8 *columns)
{
	const size_t count = layout->records, start = table_size(layout);
	u8 *order = columns + start, *stamps = order + 2 * count;
	u32 previous = 0, at = 0;

	for (size_t i = 0; i < count; i++) {
		const u32 index = scratch->shapes[i];
		const size_t rank = layout->places[index].rank++;
		u32 stamp = word_at(records + at) >> RUBATO_ID_BITS;

		if (likely(layout->shapes[index].id != RUBATO_ID_WIDE)) {
			u32 step = (stamp - previous) & STAMP_MASK;

			previous = stamp;
			stamp = step;
		}
		at += RUBATO_SHORT_HEADER;
		scratch->bodies[rank] = at;
		at += layout->shapes[index].size;
		order[i] = index;
		order[count + i] = index >> 8;
		stamps[rank] = stamp;
		stamps[count + rank] = stamp >> 8;
		stamps[2 * count + rank] = stamp >> 16;
	}
}

size_t columns_split(const struct schema *schema, const u8 *records, size_t length,
		     struct columns_scratch *scratch, u8 *columns, size_t *size)
{
	struct rows rows = { records, length, scratch->bodies };
	struct layout layout;
	const u8 *end;

	layout.shape_count = 0;
	end = survey(&layout, schema, records, records + length, scratch->shapes);
	*size = lay_out(&layout);
	memcpy(mempcpy(columns, &layout.shape_count, sizeof(layout.shape_count)), layout.shapes,
	       layout.shape_count * sizeof(struct shape));
	split_words(&layout, records, scratch, columns);

	for (u32 i = 0; i < layout.shape_count; i++, rows.offsets += rows.count) {
		u8 *to = columns + layout.places[i].body;

		rows.count = layout.shapes[i].count;
		rows.size = layout.shapes[i].size;
		if (rows.size <= PLANES_MAX)
			planes_split(&rows, to);
		else
			for (size_t row = 0; row < rows.count; row++)
				to = mempcpy(to, records + rows.offsets[row], rows.size);
	}
	return end - records;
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
		from = order + 2 * (size_t)count + place->rank++;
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
