// SPDX-License-Identifier: MIT
#include "consumer/base/text/json_write.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void expect(struct json *json, const char *text)
{
	outbuf_append(json->out, "", 1);
	assert_string_equal(json->out->data, text);
	outbuf_release(json->out);
}

static void commas_come_only_between_values(void **state)
{
	struct json *json = &JSON_IN_MEMORY;

	json->spaced = true;
	json_open(json, NULL, '{');
	json_open(json, "none", '[');
	json_close(json, ']');
	json_new_line(json);
	json_open(json, "some", '[');
	json_unsigned(json, NULL, UINT64_MAX);
	json_signed(json, NULL, INT64_MIN);
	json_optional(json, NULL, 1, false);
	json_close(json, ']');
	json_flag(json, "last", true);
	json_close(json, '}');
	expect(json,
	       "{\"none\": [],\n\"some\": [18446744073709551615, -9223372036854775808, null], "
	       "\"last\": true}");
}

static void keys_and_texts_stay_text(void **state)
{
	struct json *json = &JSON_IN_MEMORY;

	json->in_html = true;
	json_string(json, "a\"<", "</script>\n\xff");
	expect(json, "\"a\\\"\\u003c\":\"\\u003c/script>\\n\\ufffd\"");
}

static void what_is_no_number_is_null(void **state)
{
	struct json *json = &JSON_IN_MEMORY;

	json_real(json, NULL, 0.1, 3);
	json_real(json, NULL, 0.1, JSON_EXACT);
	json_real(json, NULL, NAN, 3);
	json_real(json, NULL, -INFINITY, JSON_EXACT);
	expect(json, "0.100,0.10000000000000001,null,null");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commas_come_only_between_values),
		cmocka_unit_test(keys_and_texts_stay_text),
		cmocka_unit_test(what_is_no_number_is_null),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
