// SPDX-License-Identifier: MIT
/* Which of a packet's fields the recorder asks the kernel to name. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "daemon/trace/names/addresses.h"

#include <cmocka.h>

#define CODE 0xffffffff81000000ULL
#define SYMBOL(name)                                      \
	{                                                 \
		name, .size = 8, .display = SCHEMA_SYMBOL \
	}
#define POINTER(name)                                  \
	{                                              \
		name, .size = 8, .display = SCHEMA_HEX \
	}
#define TEXT(name)                  \
	{                           \
		name, SCHEMA_STRING \
	}
#define CLASS(id, ...)                                                                      \
	{                                                                                   \
		id, .name = "test:event", .fields = (struct schema_field[]){ __VA_ARGS__ }, \
		    .field_count = sizeof((struct schema_field[]){ __VA_ARGS__ }) /         \
				   sizeof(struct schema_field)                              \
	}

enum {
	PLAIN = 100,
	TWO,
	THREE,
	BEFORE_TEXT,
	AFTER_TEXT,
	NARROW,
	UNKNOWN,
	LONG_ID = 5000
};

static const struct schema_class classes[] = {
	CLASS(PLAIN, POINTER("a")),
	CLASS(TWO, SYMBOL("a"), POINTER("b"), SYMBOL("c")),
	CLASS(THREE, SYMBOL("a"), SYMBOL("b"), SYMBOL("c")),
	CLASS(BEFORE_TEXT, SYMBOL("a"), TEXT("b")),
	CLASS(AFTER_TEXT, TEXT("a"), SYMBOL("b")),
	CLASS(NARROW, { "a", .size = 4, .display = SCHEMA_SYMBOL }, { "b", .size = 4 }),
	CLASS(LONG_ID, SYMBOL("a")),
};

/* Seven letters and a NUL. */
#define WORD_OF_TEXT 0x61616161616161ULL

static struct {
	u8 packet[1024];
	u8 *end;
	u64 found[16];
	size_t count;
} test;

static void put_words(u32 id, const u64 *words, size_t size)
{
	u8 *at = (id < RUBATO_ID_WIDE ? rubato_record_put_short : rubato_record_put_wide)(test.end,
											  id, 0);

	test.end = mempcpy(at, words, size);
}

#define WORDS(...) (const u64[]){ __VA_ARGS__ }, sizeof((const u64[]){ __VA_ARGS__ })
#define put(id, ...) put_words(id, WORDS(__VA_ARGS__))

static void note(void *context, u64 address)
{
	assert_true(test.count < ARRAY_SIZE(test.found));
	test.found[test.count++] = address;
}

static void expect(const u64 *addresses, size_t size)
{
	CLEANUP(schema_free) struct schema *schema = schema_new();
	struct recording recording = { .schema = schema };
	struct address_listener listener = { note };
	struct address_finder *finder;

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		assert_int_equal(schema_add_class(schema, &classes[i]), 0);
	assert_int_equal(recording_list_types(&recording), 0);
	assert_int_equal(address_finder_new(&recording, &finder), 0);
	test.count = 0;
	address_finder_search(finder, &(struct iovec){ test.packet, test.end - test.packet },
			      &listener);
	address_finder_free(finder);
	free(recording.types);
	assert_int_equal(test.count * sizeof(u64), size);
	assert_memory_equal(test.found, addresses, size);
}

static int begin_packet(void **state)
{
	test.end = test.packet + sizeof(struct rubato_packet_header);
	return 0;
}

static void addresses_are_found_wherever_they_stand(void **state)
{
	put(PLAIN, CODE + 100);
	put(TWO, CODE + 1, CODE + 101, CODE + 2);
	put(THREE, CODE + 3, CODE + 4, CODE + 5);
	put(BEFORE_TEXT, CODE + 6, WORD_OF_TEXT);
	put(AFTER_TEXT, WORD_OF_TEXT, CODE + 7);
	put(NARROW, 0xffffffff7f000008);
	put(LONG_ID, CODE + 9);
	expect(WORDS(CODE + 1, CODE + 2, CODE + 3, CODE + 4, CODE + 5, CODE + 6, CODE + 7,
		     0x7f000008, CODE + 9));
}

static void repeats_and_user_addresses_are_passed_over(void **state)
{
	for (u64 page = 0; page < 10; page++) {
		put(TWO, 0x7f0000000000 + 4096 * page, 0, CODE);
		put(LONG_ID, 0x400000 + page);
	}
	expect(WORDS(CODE));
}

static void the_search_ends_at_damage(void **state)
{
	static const u32 ids[] = { TWO, BEFORE_TEXT, AFTER_TEXT, UNKNOWN };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		begin_packet(state);
		put(LONG_ID, CODE);
		put(ids[i], CODE + 0x10101, CODE + 0x20202);
		test.end -= 4;
		expect(WORDS(CODE));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(addresses_are_found_wherever_they_stand, begin_packet),
		cmocka_unit_test_setup(repeats_and_user_addresses_are_passed_over, begin_packet),
		cmocka_unit_test(the_search_ends_at_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
