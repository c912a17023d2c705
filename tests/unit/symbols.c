// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "consumer/read/symbols/ranges.h"
#include "consumer/read/symbols/symbols.h"

static void ranges_agree_with_an_array(void **state)
{
	static char *owners[1 << 16], values[20000];
	struct ranges ranges = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		struct range range = { rand() % (ARRAY_SIZE(owners) - 8), 1 + rand() % 8,
				       values + i };
		bool taken = false;

		for (size_t j = 0; j < range.size; j++)
			taken |= !!owners[range.start + j];
		assert_int_equal(ranges_add(&ranges, &range), taken ? -EEXIST : 0);
		for (size_t j = 0; !taken && j < range.size; j++)
			owners[range.start + j] = range.value;
	}
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
		assert_ptr_equal(ranges_find(&ranges, i), owners[i]);
	assert_int_equal(ranges_add(&ranges, &(struct range){ UINT64_MAX, 2 }), -EINVAL);
	ranges_release(&ranges, NULL);
}

static void the_latest_of_overlapping_mappings_holds(void **state)
{
	static const char text[] = "rubato-symbols 1\n"
				   "file 1 wide\nmapping 7 10 1000 9000 0\n"
				   "file 2 narrow\nmapping 7 20 2000 1000 0\n"
				   "file 3 early\nmapping 7 5 4000 1000 0\n";
	CLEANUP(symbols_free) struct symbols *symbols = symbols_new();
	const struct symbol_process *process;

	assert_int_equal(symbols_parse(symbols, text, strlen(text)), 0);
	process = symbols_find_process(symbols, 7);
	assert_string_equal(symbols_find_mapping(process, 0x15, 0x2000)->object->name, "wide");
	assert_string_equal(symbols_find_mapping(process, 0x25, 0x2000)->object->name, "narrow");
	assert_string_equal(symbols_find_mapping(process, 0x25, 0x4000)->object->name, "wide");
	assert_string_equal(symbols_find_mapping(process, 0x01, 0x4000)->object->name, "early");
	assert_string_equal(symbols_find_mapping(process, 0x25, 0x9fff)->object->name, "wide");
	assert_null(symbols_find_mapping(process, 0x25, 0xa000));
}

static void past_a_process_s_limit_no_earlier_mapping_passes_for_the_latest(void **state)
{
	CLEANUP(symbols_free) struct symbols *symbols = symbols_new(), *read = symbols_new();
	const struct symbol_object *file = symbols_add_object(symbols,
							      &(struct symbol_object){ "a" });
	const struct symbol_process *process;
	CLEANUP(free) char *text = NULL;
	size_t size;

	symbols_add_mapping(symbols, &(struct symbol_mapping){ file, 7, 0, 0x9000, 0x1000 });
	for (u64 since = 1; since <= 5000; since++)
		symbols_add_mapping(symbols, &(struct symbol_mapping){ file, 7, since, 0, 0x1000 });
	assert_int_equal(symbols_format(symbols, &text, &size), 0);
	assert_int_equal(symbols_parse(read, text, size), 0);
	process = symbols_find_process(read, 7);
	assert_int_equal(symbols_find_mapping(process, 4095, 0x10)->since, 4095);
	assert_null(symbols_find_mapping(process, 4096, 0x10));
	assert_int_equal(symbols_find_mapping(process, 5000, 0x9000)->start, 0x9000);
}

static void a_text_past_its_limit_says_so_and_keeps_the_mappings(void **state)
{
	CLEANUP(symbols_free) struct symbols *symbols = symbols_new(), *read = symbols_new();
	const struct symbol_object *file = symbols_add_object(symbols,
							      &(struct symbol_object){ "a" });
	static char name[SYMBOLS_NAME_MAX];
	CLEANUP(free) char *text = NULL;
	size_t size;

	memset(name, 'x', sizeof(name) - 1);
	for (u64 i = 0; i < SYMBOLS_SIZE_MAX / sizeof(name); i++)
		assert_int_equal(symbols_add(symbols, &(struct symbol){ file, i, 1, name }), 0);
	symbols_add_mapping(symbols, &(struct symbol_mapping){ file, 7, .size = 1 });
	assert_int_equal(symbols_format(symbols, &text, &size), 0);
	assert_in_range(size, SYMBOLS_SIZE_MAX - 65536, SYMBOLS_SIZE_MAX);
	assert_int_equal(symbols_parse(read, text, size), -EOVERFLOW);
	file = symbols_find_mapping(symbols_find_process(read, 7), 0, 0)->object;
	assert_string_equal(symbols_find(read, file, 16000)->name, name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_agree_with_an_array),
		cmocka_unit_test(the_latest_of_overlapping_mappings_holds),
		cmocka_unit_test(past_a_process_s_limit_no_earlier_mapping_passes_for_the_latest),
		cmocka_unit_test(a_text_past_its_limit_says_so_and_keeps_the_mappings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
