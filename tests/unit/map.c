// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "consumer/base/map.h"

#define KEYS 5000

static void agrees_with_an_array_through_removals(void **state)
{
	static u64 expected[KEYS];
	struct map map = { .value_size = sizeof(u64) };
	u32 count = 0;

	for (u64 step = 1; step < 400000; step++) {
		u64 key = random() % (step < 1000 ? 20 : KEYS);
		struct map_entry *entry = map_find(&map, MAP_KEY(key));

		assert_int_equal(entry ? *entry->value : 0, expected[key]);
		if (entry) {
			assert_true(map.entries && map.entries[entry->number] == entry);
			map_remove(&map, entry);
			expected[key] = 0;
			count--;
		} else {
			entry = map_add(&map, MAP_KEY(key));
			assert_int_equal(*entry->value, 0);
			*entry->value = expected[key] = step;
			count++;
		}
		assert_int_equal(map.count, count);
	}
	map_release(&map);
}

static void keys_differ_by_length(void **state)
{
	static const char zeroes[20];
	struct map map = { 0 };

	for (int round = 0; round < 2; round++)
		for (size_t size = 0; size <= sizeof(zeroes); size++)
			assert_int_equal(map_add(&map, zeroes, size)->number, size);
	map_release(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_an_array_through_removals),
		cmocka_unit_test(keys_differ_by_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
