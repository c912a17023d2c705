// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/nearest.h"
#include "consumer/base/text/value.h"
#include "daemon/trace/options.h"

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define SECOND NS_PER_SECOND

typedef int parse_fn(const char *text, u64 *value, struct error *error);

static void accepts(parse_fn *parse, u64 expected, const char *const *texts)
{
	for (; *texts; texts++) {
		u64 value = ~expected;

		if (parse(*texts, &value, NULL) || value != expected)
			fail_msg("'%s' gives %llu", *texts, value);
	}
}

static void refuses(parse_fn *parse, const char *const *texts)
{
	for (; *texts; texts++) {
		struct error error = { 0 };
		u64 value = 7;

		if (!parse(*texts, &value, &error) || value != 7 || !error.usage ||
		    !strstr(error.cause, *texts))
			fail_msg("'%s' gives %llu: %s", *texts, value, error.cause);
	}
}

#define TEXTS(...) ((const char *[]){ __VA_ARGS__, NULL })

static void sizes(void **state)
{
	accepts(value_parse_size, 64 * MIB,
		TEXTS("64m", "64M", "64MiB", "64mb", " 64 MB\r\n", "65536k", "67108864",
		      "0.0625G"));
	accepts(value_parse_size, 1536, TEXTS("1.5k", "1536B", "1.500000000000000000000000K"));
	refuses(value_parse_size, TEXTS("", "M", "-1", "1,5M", "4MM", "1M1K", "0x10", "1e3", ".",
					"1.2.3", "16777216T", "18446744073709551616"));
}

static void times(void **state)
{
	accepts(value_parse_time, 90 * SECOND,
		TEXTS("90", "90s", "1.5m", "1.5 MIN", "1m30s", "1 minute 30 seconds", "90000ms"));
	accepts(value_parse_time, SECOND / 10, TEXTS("0.1", ".1s", "100ms", "100000\u00b5s"));
	accepts(value_parse_time, 7 * 86400 * SECOND, TEXTS("7d", "1w", "168H"));
	refuses(value_parse_time,
		TEXTS("", "s", "-1s", "1h30", "1 2", "5 months", "1:30", "20000w"));
}

static void numbers(void **state)
{
	accepts(value_parse_number, 10, TEXTS("10", " 010 "));
	refuses(value_parse_number, TEXTS("", "-1", "1.0", "1k", "18446744073709551616"));
}

static void values_are_shown_rounded(void **state)
{
	assert_string_equal(value_size(1536 * KIB).text, "1.5 MiB");
	assert_string_equal(value_size(0).text, "0 B");
	assert_string_equal(value_time(SECOND / 5).text, "200 ms");
	assert_string_equal(value_count(1234567).text, "1,234,567");
	assert_string_equal(value_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void cpu_lists(void **state)
{
	struct cpu_list list = { 0 };

	assert_int_equal(cpu_list_parse(" 0, 2 - 4,3 8191,\r\n", &list, NULL), 0);
	assert_int_equal(list.bits[0], 0x1d);
	assert_true(cpu_list_has(&list, 8191));
	for (const char **text = TEXTS("", ",", "1-", "-1", "4-2", "1x", "1,8192", "1-2-3"); *text;
	     text++)
		assert_int_equal(cpu_list_parse(*text, &list, NULL), -EINVAL);
	assert_int_equal(list.count, 5);
}

static void nearest_names_come_best_first(void **state)
{
	struct nearest nearest = { .typed = "Pirnt" };
	struct error error = { 0 };

	for (const char **name = TEXTS("record", "paint", "print", "print", "info"); *name; name++)
		nearest_offer(&nearest, *name);
	nearest_remedy(&nearest, "none", &error);
	assert_string_equal(error.remedy, "did you mean print or paint?");
}

static void assert_packs_to(const char *typed, size_t typed_size, const char *clean, size_t size)
{
	struct trace_options options = { 0 };
	CLEANUP(free) char *packed = NULL;
	size_t length;

	assert_int_equal(option_unpack(trace_option_table, &options, typed, typed_size, NULL), 0);
	assert_int_equal(option_pack(trace_option_table, &options, &packed, &length, NULL), 0);
	option_release(trace_option_table, &options);
	assert_int_equal(length, size);
	assert_memory_equal(packed, clean, size);
}

static void options_that_mean_the_same_pack_the_same(void **state)
{
	static const char typed[] = "Keep_For=1.5h\0cpu=3,0\0cpu=2\0events=a=b\0MODE=Overwrite\0"
				    "buffer=1\0buffer=65536 kb\0force=off\0events=c";
	static const char clean[] = "events=a=b\0events=c\0mode=overwrite\0buffer=64M\0cpu=0,2-3\0"
				    "keep-for=5400s";

	assert_packs_to(typed, sizeof(typed), clean, sizeof(clean));
	assert_packs_to(clean, sizeof(clean), clean, sizeof(clean));
	assert_packs_to("", 0, "", 0);
}

static void buffers_get_a_shape_that_the_module_takes(void **state)
{
	static const struct {
		u64 buffer, subbuf_size;
		struct rubato_geometry expected;
	} cases[] = {
		{ 0, 0, { 256 * KIB, 16 } },
		{ 1, 0, { 4 * KIB, 2 } },
		{ 16 * KIB, 0, { 4 * KIB, 4 } },
		{ 100 * KIB, 0, { 16 * KIB, 8 } },
		{ 3 * MIB, 100, { 4 * KIB, 1024 } },
		{ 0, 8 * MIB, { 8 * MIB, 4 } },
		{ 1024 * MIB, 4 * KIB, { 16 * KIB, RUBATO_SUBBUFS_MAX } },
	};
	struct rubato_geometry geometry[RUBATO_CHANNELS];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct trace_options options = { .buffer = cases[i].buffer,
						 .subbuf_size = cases[i].subbuf_size };

		assert_int_equal(trace_options_geometry(&options, 1000, 4096, geometry, NULL), 0);
		assert_memory_equal(geometry, &cases[i].expected, sizeof(*geometry));
		assert_int_equal(geometry[RUBATO_CHANNEL_FREQUENCY].subbuf_size, 128 * KIB);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes),
		cmocka_unit_test(times),
		cmocka_unit_test(numbers),
		cmocka_unit_test(values_are_shown_rounded),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(nearest_names_come_best_first),
		cmocka_unit_test(options_that_mean_the_same_pack_the_same),
		cmocka_unit_test(buffers_get_a_shape_that_the_module_takes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
