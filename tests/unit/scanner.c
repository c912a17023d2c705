// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/read/scan/scanner.h"

/* Follows the naive scan, one match at a time. */
struct oracle {
	const struct needle *needles;
	size_t count;
	const struct haystack *haystack;
	size_t place; /* offset * count + needle */
	size_t matches;
};

static bool naive_match(const struct needle *needle, const struct haystack *haystack, size_t at)
{
	if (at + needle->size > haystack->size ||
	    (needle->aligned && (haystack->address + at) % needle->size))
		return false;
	for (u32 i = 0; i < needle->size; i++) {
		u8 byte = haystack->data[at + i];

		if (needle->text ? byte != (u8)needle->text[i] :
				   (u8)((byte ^ needle->value >> 8 * i) & needle->mask >> 8 * i))
			return false;
	}
	return true;
}

static size_t next_match(struct oracle *oracle)
{
	for (size_t end = oracle->haystack->starts * oracle->count; oracle->place < end;) {
		size_t place = oracle->place++;

		if (naive_match(&oracle->needles[place % oracle->count], oracle->haystack,
				place / oracle->count))
			return place;
	}
	return SIZE_MAX;
}

static int check_match(void *context, size_t offset, size_t needle)
{
	struct oracle *oracle = context;

	assert_int_equal(offset * oracle->count + needle, next_match(oracle));
	oracle->matches++;
	return 0;
}

/* Taken from the data, often from its very end. */
static struct needle random_needle(const u8 *data, size_t size)
{
	struct needle needle = { .size = 1 << rand() % 4,
				 .aligned = rand() % 2,
				 .mask = UINT64_MAX };
	bool text = rand() % 2;
	const u8 *from;

	if (text)
		needle = (struct needle){ .size = 1 + rand() % 90 };
	from = data + (rand() % 4 ? rand() % (size - needle.size) : size - needle.size);
	if (text)
		needle.text = (const char *)from;
	else
		memcpy(&needle.value, from, needle.size);
	if (rand() % 2)
		needle.mask = (u64)rand() << 33 ^ rand();
	return needle;
}

static void agree_with_naive_scan(enum scanner_engine engine)
{
	static const u8 alphabet[] = { 0, 0xff, 'a', 0x81, 'b', 0x10 };
	size_t matches = 0;

	srand(engine);
	for (int round = 0; round < 150; round++) {
		size_t size = 100 + rand() % 10000, letters = 2 + rand() % 5;
		CLEANUP(free) u8 *data = malloc(size);
		struct haystack haystack = { data, size, size - rand() % 2 * (rand() % size),
					     rand() };
		struct needle needles[5];
		struct oracle oracle = { needles, 1 + rand() % ARRAY_SIZE(needles), &haystack };
		struct scanner *scanner;
		int ret;

		for (size_t i = 0; i < size; i++)
			data[i] = alphabet[rand() % letters];
		for (size_t i = 0; i < oracle.count; i++)
			needles[i] = random_needle(data, size);
		ret = scanner_new(needles, oracle.count, engine, &scanner);
		if (ret == -EOPNOTSUPP) {
			free(TAKE(data));
			print_message("this CPU lacks the instructions\n");
			skip();
		}
		assert_int_equal(ret, 0);
		assert_int_equal(scanner_scan(scanner, &haystack, check_match, &oracle), 0);
		assert_int_equal(next_match(&oracle), SIZE_MAX);
		matches += oracle.matches;
		scanner_free(scanner);
	}
	assert_true(matches > 10000);
}

static void portable_agrees_with_naive_scan(void **state)
{
	agree_with_naive_scan(SCANNER_PORTABLE);
}

static void avx2_agrees_with_naive_scan(void **state)
{
	agree_with_naive_scan(SCANNER_AVX2);
}

static void avx512_agrees_with_naive_scan(void **state)
{
	agree_with_naive_scan(SCANNER_AVX512);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(portable_agrees_with_naive_scan),
		cmocka_unit_test(avx2_agrees_with_naive_scan),
		cmocka_unit_test(avx512_agrees_with_naive_scan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
