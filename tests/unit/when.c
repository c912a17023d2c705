// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "consumer/base/text/value.h"
#include "consumer/read/timing/when.h"

#define S ((s64)NS_PER_SECOND)
#define MARCH_14 1741941000LL /* 2025-03-14 09:30:00 in Berlin */
#define OCTOBER_26 1761436800LL /* 2025-10-26 02:00:00 there, the first time */

/* The trace starts 100 s after boot. */
static struct wall_step steps[2];
static struct wall_clock wall = { steps, 1 };
static u64 end;

static void trace_at(s64 unix_time, s64 seconds)
{
	steps[0] = (struct wall_step){ 100 * S, (unix_time - 100) * S };
	wall.count = 1;
	end = (100 + seconds) * S;
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

static void means(const char *text, s64 expected)
{
	s64 time = -1;
	const char *problem = when_parse(text, 100 * S, end, &wall, &time);

	if (problem || time != expected)
		fail_msg("'%s' gave %lld, not %lld: %s", text, time, expected, problem ?: "");
}

static void refused(const char *text, const char *cause)
{
	s64 time = -1;
	const char *problem = when_parse(text, 100 * S, end, &wall, &time);

	if (!problem || !strstr(problem, cause) || time != -1)
		fail_msg("'%s' gave %lld: %s", text, time, problem ?: "no message");
}

static void numbers_are_exact(void **state)
{
	trace_at(MARCH_14, 60);
	means("12.5", 12500000000);
	means("12,5", 12500000000);
	means("[   12.500000]\r\n", 12500000000);
	means("98765432.123456789", 98765432123456789);
	means("12500000001ns", 12500000001);
	means("+2s", 102 * S);
	means("+ 2 Seconds", 102 * S);
	means("+1m30.5s", 190500000000);
	means("+.5", 100500000000);
	means("+250\u00b5s", 100000250000);
	means("-2s", 158 * S);
	means("\u22122", 158 * S);
	means("-1h", (160 - 3600) * S);
	means("@1741941001.25", 101250000000);
}

static void one_moment_in_many_spellings(void **state)
{
	static const char *const spellings[] = {
		"2025-03-14 09:31:00",
		"2025-03-14T09:31",
		"2025-03-14t08:31:00z",
		"2025-03-14T10:31:00.000+02:00",
		"2025-03-14 03:31:00 -0500",
		"2025-03-14 11:31 UTC+3",
		"2025-3-14 9:31",
		"2025/03/14 09:31",
		"20250314T093100",
		"20250314-093100",
		"14.03.2025 09:31",
		"14/03/2025 09:31",
		"3/14/2025 9:31 AM",
		"14-Mar-2025 09:31",
		"14/Mar/2025:09:31:00 +0100",
		"Mar 14 09:31:00",
		"march 14th, 2025 at 9:31am",
		"14 March 2025 09:31",
		"Fri Mar 14 09:31:00 CET 2025",
		"Fri Mar 14 08:31:00 AM UTC 2025",
		"Fri 2025-03-14 09:31:00 CET",
		"Fri, 14 Mar 2025 08:31:00 GMT",
		"09:31",
		" 9:31:00\r",
		"08:31 utc",
	};

	trace_at(MARCH_14, 600);
	for (size_t i = 0; i < sizeof(spellings) / sizeof(*spellings); i++)
		means(spellings[i], 160 * S);
	means("09:30:01,25", 101250000000);
	means("2025-03-14 09:30:01.123456789", 101123456789);
	means("10am", 1900 * S);
	means("12:00 pm", 9100 * S);
	means("2025-03-14", (100 - 34200) * S);
}

static void a_time_of_day_is_sought_in_the_trace(void **state)
{
	trace_at(MARCH_14, 20 * 3600);
	means("01:30", (100 + 16 * 3600) * S);
	trace_at(MARCH_14, 30 * 3600);
	refused("10:00", "add the full date");
	means("Mar 15 09:30", (100 + 24 * 3600) * S);
}

static void doubt_gets_a_message(void **state)
{
	trace_at(MARCH_14, 60);
	refused("03/04/2025 09:30", "either way round");
	refused("14.03.25 09:30", "four digits");
	refused("1,500", "comma");
	refused("1741941001", "@");
	refused("12500000001", "ns");
	refused("5 minutes ago", "-2s");
	refused("09:30 IST", "time zone");
	refused("2025-02-30", "no such date");
	refused("2025-03-30 02:30", "no such date");
	refused("9999-01-01", "year");
	refused("+2 fortnights", "length of time");
	refused("+1m30", "length of time");
	refused("25:00", "not a time");
	refused("", "not a time");
	refused("1e3", "not a time");
}

static void the_end_of_summer_time_repeats_an_hour(void **state)
{
	trace_at(OCTOBER_26, 7200);
	refused("2025-10-26 02:30", "came twice");
	means("2025-10-26 02:30 CEST", 1900 * S);
	means("2025-10-26 02:30 +01:00", 5500 * S);
	trace_at(OCTOBER_26, 3000);
	means("2025-10-26 02:30", 1900 * S);
}

static void dates_follow_the_steps(void **state)
{
	trace_at(MARCH_14, 600);
	steps[1] = (struct wall_step){ 400 * S, steps[0].offset + 3600 * S };
	wall.count = 2;
	means("09:31", 160 * S);
	means("10:00", 400 * S);
	means("10:36", 460 * S);
	assert_int_equal(wall_from_boot(&wall, 400 * S - 1), (MARCH_14 + 300) * S - 1);
	assert_int_equal(wall_from_boot(&wall, 400 * S), (MARCH_14 + 3900) * S);

	steps[1].offset = steps[0].offset - 120 * S;
	means("09:31", 160 * S);
	refused("09:34", "set back");
	means("09:36", 580 * S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_exact),
		cmocka_unit_test(one_moment_in_many_spellings),
		cmocka_unit_test(a_time_of_day_is_sought_in_the_trace),
		cmocka_unit_test(doubt_gets_a_message),
		cmocka_unit_test(the_end_of_summer_time_repeats_an_hour),
		cmocka_unit_test(dates_follow_the_steps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
