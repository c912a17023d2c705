// SPDX-License-Identifier: MIT
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/present/rows/rows.h"

#define STRING(literal)                                                     \
	{                                                                   \
		ROWS_STRING, .text = literal, .length = sizeof(literal) - 1 \
	}

static const char *const names[] = { "=name", "n" };

static const struct rows_cell table[][2] = {
	{ STRING("=1+\"2\""), { ROWS_SIGNED, .integer = -5 } },
	{ STRING("\033[2J\n"), { ROWS_UNSIGNED, .natural = UINT64_MAX, "many", 4 } },
	{ { ROWS_BYTES, .text = "\0\377", 2 }, { ROWS_REAL, .real = 0.1 } },
	{ { ROWS_NESTED, .text = "[1]", 3 }, { ROWS_REAL, .real = 2 } },
	{ { ROWS_NULL }, { ROWS_REAL, .real = INFINITY } },
};

static void check(enum rows_format format, size_t count, const char *expected)
{
	struct outbuf output = { .fd = -1 };
	CLEANUP(rows_free) struct rows *rows = rows_new(format, names, 2, &output);

	for (size_t i = 0; i < count; i++) {
		assert_int_equal(rows_put(rows, table[i]), 0);
		if (!i)
			assert_int_equal(rows_put_line(rows, "  a\rline", 8), 0);
	}
	assert_int_equal(rows_end(rows), 0);
	outbuf_append(&output, "", 1);
	assert_string_equal(output.data, expected);
	outbuf_release(&output);
}

static void text_is_aligned_and_cannot_move_the_cursor(void **state)
{
	check(ROWS_TEXT, ARRAY_SIZE(table),
	      "=name         n\n"
	      "=1+\\\"2\\\"     -5\n"
	      "  a\\x0dline\n"
	      "\\x1b[2J\\n  many\n"
	      "00ff        0.1\n"
	      "[1]         2.0\n"
	      "-           inf\n");
	check(ROWS_TEXT, 0, "=name  n\n");
}

static void json_is_an_array_of_objects(void **state)
{
	check(ROWS_JSON, ARRAY_SIZE(table),
	      "[\n{\"=name\":\"=1+\\\"2\\\"\",\"n\":-5},\n"
	      "{\"=name\":\"\\u001b[2J\\n\",\"n\":18446744073709551615},\n"
	      "{\"=name\":\"00ff\",\"n\":0.1},\n"
	      "{\"=name\":[1],\"n\":2.0},\n"
	      "{\"=name\":null,\"n\":null}\n]\n");
	check(ROWS_JSON, 0, "[]\n");
}

static void csv_holds_no_formula(void **state)
{
	check(ROWS_CSV, ARRAY_SIZE(table),
	      "\"'=name\",\"n\"\n"
	      "\"'=1+\"\"2\"\"\",-5\n"
	      "\"\\x1b[2J\\n\",18446744073709551615\n"
	      "\"00ff\",0.1\n"
	      "\"[1]\",2.0\n"
	      ",inf\n");
	check(ROWS_CSV, 0, "\"'=name\",\"n\"\n");
}

static void long_text_is_not_held_to_the_end(void **state)
{
	struct outbuf output = { .fd = -1 };
	CLEANUP(rows_free) struct rows *rows = rows_new(ROWS_TEXT, names, 2, &output);
	size_t lines = 0;

	for (int i = 0; i < 2500; i++)
		assert_int_equal(rows_put(rows, table[0]), 0);
	assert_true(output.length > 0);
	assert_int_equal(rows_end(rows), 0);
	for (size_t i = 0; i < output.length; i++)
		lines += output.data[i] == '\n';
	assert_int_equal(lines, 2501);
	outbuf_release(&output);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_aligned_and_cannot_move_the_cursor),
		cmocka_unit_test(json_is_an_array_of_objects),
		cmocka_unit_test(csv_holds_no_formula),
		cmocka_unit_test(long_text_is_not_held_to_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
