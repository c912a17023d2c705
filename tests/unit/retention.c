// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/store/sink/retention.h"

#define HOUR (3600 * NS_PER_SECOND)
#define TODAY (480000 * HOUR) /* in 2024 */

/* Hours since that boot, and the date that its clock showed. */
#define AT(boot, hours, date)                                      \
	{                                                          \
		.bytes = 100, .time = { boot, (hours)*HOUR, date } \
	}

static u64 wait_ns;

#define JUDGE(keep, facts, entries)                                                               \
	retention_judge(&(keep), &(struct series_list){ entries, ARRAY_SIZE(entries) }, &(facts), \
			&wait_ns)

static const struct retention five_hours = { .age_ns = 5 * HOUR };

static void learning_the_date_ages_nothing(void **state)
{
	struct series_entry entries[] = { AT("a", 1, HOUR), AT("a", 4, 4 * HOUR),
					  AT("a", 6, TODAY) };
	struct retention_facts facts = { .now = { "a", 7 * HOUR, TODAY + HOUR } };

	assert_int_equal(JUDGE(five_hours, facts, entries), 1);
	assert_int_equal(wait_ns, 2 * HOUR);
}

static void an_earlier_boot_is_dated_by_its_last_chunk(void **state)
{
	struct series_entry entries[] = { AT("a", 1, HOUR), AT("a", 3, TODAY - 9000 * HOUR),
					  AT("a", 4, TODAY - 3 * HOUR) };
	struct retention_facts facts = { .now = { "b", HOUR, TODAY } };

	assert_int_equal(JUDGE(five_hours, facts, entries), 1);
	assert_int_equal(wait_ns, HOUR);
}

static void without_any_date_only_uptime_counts(void **state)
{
	struct series_entry entries[] = { AT("a", 9, 9 * HOUR), AT("b", 1, HOUR),
					  AT("b", 3, 3 * HOUR), AT("", 0, 4 * HOUR) };
	struct retention_facts facts = { .now = { "c", 2 * HOUR, TODAY } };

	assert_int_equal(JUDGE(five_hours, facts, entries), 1);
	facts.now.boot_ns = 5 * HOUR;
	assert_int_equal(JUDGE(five_hours, facts, entries), 3);
}

static void a_clock_that_went_back_ages_nothing(void **state)
{
	struct series_entry entries[] = { AT("a", 1, TODAY) };
	struct retention_facts facts = { .now = { "b", HOUR, HOUR } };

	assert_int_equal(JUDGE(five_hours, facts, entries), 0);
}

static void size_and_free_space_leave_room_for_the_open_chunk(void **state)
{
	struct series_entry entries[] = { AT("a", 1, 0), AT("a", 2, 0), AT("a", 3, 0),
					  AT("a", 4, 0) };
	struct retention_facts facts = { .free = 1000, .coming = 100 };

	assert_int_equal(JUDGE((struct retention){ .size = 500 }, facts, entries), 0);
	assert_int_equal(JUDGE((struct retention){ .size = 499 }, facts, entries), 1);
	assert_int_equal(JUDGE((struct retention){ .free = 900 }, facts, entries), 0);
	assert_int_equal(JUDGE((struct retention){ .free = 1001 }, facts, entries), 2);
	assert_int_equal(JUDGE((struct retention){ .size = 1 }, facts, entries), 3);
	assert_int_equal(wait_ns, CLOCK_NEVER);
}

static void a_spared_chunk_goes_only_for_its_age(void **state)
{
	struct series_entry entries[] = { AT("a", 1, 0), AT("a", 2, 0), AT("a", 3, 0),
					  AT("a", 4, 0) };
	struct retention_facts facts = { .now = { "a", 6 * HOUR } };

	entries[0].spared = true;
	assert_int_equal(JUDGE((struct retention){ .size = 300 }, facts, entries), 2);
	assert_true(entries[0].spared);
	assert_int_equal(JUDGE(five_hours, facts, entries), 1);
	assert_false(entries[0].spared);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(learning_the_date_ages_nothing),
		cmocka_unit_test(an_earlier_boot_is_dated_by_its_last_chunk),
		cmocka_unit_test(without_any_date_only_uptime_counts),
		cmocka_unit_test(a_clock_that_went_back_ages_nothing),
		cmocka_unit_test(size_and_free_space_leave_room_for_the_open_chunk),
		cmocka_unit_test(a_spared_chunk_goes_only_for_its_age),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
