// SPDX-License-Identifier: MIT
/* Records into columns and back. The buffers are exact, so that the sanitizer sees any overrun. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "consumer/format/flat/columns.h"
#include "consumer/format/flat/planes.h"

#include <cmocka.h>

#define SIZE_MAX_TRIED 40
#define FIRST_ID 100
#define TEXT_ID (FIRST_ID + SIZE_MAX_TRIED + 1)

static void planes_hold_each_byte_of_each_row(void **state)
{
	for (size_t size = 1; size <= SIZE_MAX_TRIED; size++) {
		for (size_t count = 1; count <= 50; count++) {
			size_t length = count * (size + 1) - 1;
			CLEANUP(free) u8 *data = malloc(length);
			CLEANUP(free) u8 *planes = malloc(count * size);
			u32 offsets[50];

			for (size_t i = 0; i < length; i++)
				data[i] = random();
			for (size_t row = 0; row < count; row++)
				offsets[row] = row * (size + 1);
			planes_split(&(struct rows){ data, length, offsets, count, size }, planes);
			for (size_t i = 0; i < count * size; i++)
				assert_int_equal(planes[i], data[offsets[i % count] + i / count]);
		}
	}
}

/* The id FIRST_ID + N has N bytes. TEXT_ID has a byte, a string, a sequence and a byte. */
static struct schema *make_schema(void)
{
	static const struct schema_field text[] = { { "a", .size = 1 },
						    { "b", SCHEMA_STRING },
						    { "c", SCHEMA_SEQUENCE, .size = 2 },
						    { "d", .size = 1 } };
	struct schema *schema = schema_new();

	for (u32 size = 0; size <= SIZE_MAX_TRIED; size++) {
		const struct schema_field field = { "bytes", SCHEMA_CHARS, .length = size };
		const struct schema_class class = { FIRST_ID + size, .name = "test:fixed",
						    .fields = &field, .field_count = !!size };

		assert_int_equal(schema_add_class(schema, &class), 0);
	}
	assert_int_equal(
		schema_add_class(schema, &(struct schema_class){ TEXT_ID, .name = "test:text",
								 .fields = text,
								 .field_count = ARRAY_SIZE(text) }),
		0);
	return schema;
}

static u8 *put_nonzero(u8 *at, size_t size)
{
	while (size--)
		*at++ = 1 + random() % 255;
	return at;
}

static u8 *put_record(u8 *at, u32 id)
{
	u16 count = random() % 4;

	at = (random() % 16 ? rubato_record_put_short : rubato_record_put_wide)(at, id, random());
	if (id != TEXT_ID)
		return put_nonzero(at, id - FIRST_ID);
	at = put_nonzero(at, 1 + random() % 8);
	*at++ = '\0';
	return put_nonzero(mempcpy(at, &count, sizeof(count)), 2 * count + 1);
}

static void round_trip(const struct schema *schema, const u8 *given, size_t length, size_t whole)
{
	CLEANUP(free) struct columns_scratch *scratch = malloc(sizeof(*scratch));
	CLEANUP(free) u8 *records = memcpy(malloc(length), given, length);
	CLEANUP(free) u8 *columns = malloc(COLUMNS_ROOM(length));
	CLEANUP(free) u8 *joined = malloc(whole);
	size_t size;

	assert_int_equal(columns_split(schema, records, length, scratch, columns, &size), whole);
	assert_int_equal(columns_join(columns, size, joined, whole), 0);
	assert_memory_equal(joined, given, whole);
}

static void all_whole_records_come_back(void **state)
{
	CLEANUP(schema_free) struct schema *schema = make_schema();
	static u8 records[FLAT_BLOCK_MAX];
	u8 *at = records;

	while (at < records + sizeof(records) / 4)
		at = put_record(at, FIRST_ID + random() % (TEXT_ID - FIRST_ID + 1));
	for (u32 id = TEXT_ID - 1; id <= TEXT_ID; id++) {
		u8 *end = put_record(at, id);

		for (const u8 *cut = at; cut < end; cut++)
			round_trip(schema, records, cut - records, at - records);
		round_trip(schema, records, end - records, end - records);
	}
	rubato_record_put_short(at, TEXT_ID + 1, 0);
	round_trip(schema, records, sizeof(records), at - records);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(planes_hold_each_byte_of_each_row),
		cmocka_unit_test(all_whole_records_come_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
