// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/store/sink/tidy.h"

#define HOUR (3600 * NS_PER_SECOND)
#define TODAY (480000 * HOUR) /* in 2024 */

/* Hours since that boot, and the date that its clock showed. */
#define AT(boot, hours, date)            \
	{                                \
		boot, (hours)*HOUR, date \
	}

/* The age in hours of the chunk with this index. They are oldest first. */
#define AGE(now, times, index) age_of(&(now), times, ARRAY_SIZE(times), index)

static u64 age_of(const struct series_time *now, const struct series_time *times, size_t count,
		  size_t index)
{
	struct retention_walk walk = { .now = now };
	u64 age = 0;

	while (count > index)
		age = retention_age(&walk, &times[--count]);
	return age / HOUR;
}

static void learning_the_date_ages_nothing(void **state)
{
	struct series_time times[] = { AT("a", 1, HOUR), AT("a", 4, 4 * HOUR), AT("a", 6, TODAY) };
	struct series_time now = AT("a", 7, TODAY + HOUR);

	assert_int_equal(AGE(now, times, 0), 6);
	assert_int_equal(AGE(now, times, 1), 3);
}

static void an_earlier_boot_is_dated_by_its_last_chunk(void **state)
{
	struct series_time times[] = { AT("a", 1, HOUR), AT("a", 3, TODAY - 9000 * HOUR),
				       AT("a", 4, TODAY - 3 * HOUR) };
	struct series_time now = AT("b", 1, TODAY);

	assert_int_equal(AGE(now, times, 0), 6);
	assert_int_equal(AGE(now, times, 1), 4);
}

static void without_any_date_only_uptime_counts(void **state)
{
	struct series_time times[] = { AT("a", 9, 9 * HOUR), AT("b", 1, HOUR), AT("b", 3, 3 * HOUR),
				       AT("", 0, 4 * HOUR) };
	struct series_time now = AT("c", 2, TODAY);

	assert_int_equal(AGE(now, times, 0), 5);
	assert_int_equal(AGE(now, times, 1), 4);
	assert_int_equal(AGE(now, times, 3), 0);
}

static void a_clock_that_went_back_ages_nothing(void **state)
{
	struct series_time times[] = { AT("a", 1, TODAY) }, now = AT("b", 1, HOUR);

	assert_int_equal(AGE(now, times, 0), 1);
}

static void size_and_free_space_leave_room_for_the_open_chunk(void **state)
{
	struct retention_facts facts = { .kept = 400, .free = 1000, .coming = 100 };

	assert_false(retention_is_crowded(&(struct retention){ .size = 500 }, &facts));
	assert_true(retention_is_crowded(&(struct retention){ .size = 499 }, &facts));
	assert_false(retention_is_crowded(&(struct retention){ .free = 900 }, &facts));
	assert_true(retention_is_crowded(&(struct retention){ .free = 901 }, &facts));
}

/* A real series, which is long enough to be watched and not listed. */
#define KEPT 100
#define CHUNK_BYTES 1000
#define CHUNK "chunk-%08u-20240101T000000Z"

static char folder[32];
static struct tidy tidy;
static struct retention_toll toll;
static unsigned int newest;

static PRINTF_LIKE(1) const char *named(const char *format, ...)
{
	static char names[2][128];
	static unsigned int turn;
	char *name = names[turn++ % 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof(*names), format, arguments);
	va_end(arguments);
	return name;
}

static void add_chunk(u32 events)
{
	struct rubato_packet_header
		packet[CHUNK_BYTES / sizeof(struct rubato_packet_header) + 1] = {
			{ RUBATO_PACKET_MAGIC, .channel = RUBATO_CHANNEL_EVENTS, .events = events }
		};
	const struct folder_owner owner = { 0 };
	CLEANUP(close)
	int chunk = folder_create(tidy.ledger.series, named(CHUNK, ++newest), &owner);
	CLEANUP(close) int side = folder_create(chunk, FOLDER_SIDE, &owner);
	struct sink_file stream = { "events_0", (char *)packet, CHUNK_BYTES };
	struct series_time now;
	u64 bytes;

	rubato_packet_set_size(packet, CHUNK_BYTES);
	series_now(&now);
	assert_true(side >= 0);
	assert_int_equal(folder_put(chunk, &stream, &owner, false), 0);
	assert_int_equal(series_mark_finished(chunk, &now, &owner, &bytes), 0);
	assert_int_equal(bytes, CHUNK_BYTES);
}

static void rotate(unsigned int times, u32 events)
{
	while (times--) {
		add_chunk(events);
		assert_int_equal(tidy_series(&tidy, &toll, NULL), 0);
	}
}

static bool exists(unsigned int number)
{
	return !faccessat(tidy.ledger.series, named(CHUNK, number), F_OK, 0);
}

static int fill_series(void **state)
{
	static struct sink *const none;

	assert_non_null(mkdtemp(strcpy(folder, "/tmp/retention-XXXXXX")));
	tidy = (struct tidy){ .keep.size = (u64)KEPT * CHUNK_BYTES };
	toll = (struct retention_toll){ 0 };
	newest = 0;
	ledger_init(&tidy.ledger, folder, &none);
	ledger_reset(&tidy.ledger, folder_open(AT_FDCWD, folder));
	rotate(KEPT, 1);
	return 0;
}

static int remove_entry(int series, const char *name, void *context)
{
	return series_remove(series, name);
}

static int remove_series(void **state)
{
	folder_each(tidy.ledger.series, remove_entry, NULL);
	close(tidy.ledger.series);
	ledger_reset(&tidy.ledger, -1);
	return rmdir(folder);
}

static void the_oldest_go_and_are_counted(void **state)
{
	assert_int_equal(toll.chunks, 0);
	rotate(3, 7);
	assert_true(!exists(3) && exists(4));
	assert_int_equal(toll.events, 3);
	assert_int_equal(toll.bytes, 3 * CHUNK_BYTES);
	assert_int_equal(tidy.due_at, CLOCK_NEVER);
}

static void what_others_remove_or_rename_makes_room(void **state)
{
	int series = tidy.ledger.series;

	assert_int_equal(series_remove(series, named(CHUNK, 90)), 0);
	assert_int_equal(renameat(series, named(CHUNK, 50), series, "saved"), 0);
	rotate(2, 1);
	assert_int_equal(toll.chunks, 0);
	assert_int_equal(renameat(series, "saved", series, named(CHUNK, 50)), 0);
	rotate(1, 1);
	assert_true(!exists(2) && exists(3) && exists(50));
}

static void a_chunk_that_was_emptied_is_noticed(void **state)
{
	CLEANUP(close) int chunk = folder_open(tidy.ledger.series, named(CHUNK, 70));

	assert_int_equal(folder_clear(chunk), 0);
	for (int i = 0; i < KEPT / 10; i++)
		assert_int_equal(tidy_series(&tidy, &toll, NULL), 0);
	rotate(1, 1);
	assert_int_equal(toll.chunks, 0);
}

static void the_newest_events_go_only_for_their_age(void **state)
{
	rotate(KEPT + 10, 0);
	assert_true(!exists(KEPT - 1) && exists(KEPT) && !exists(KEPT + 11) && exists(KEPT + 12));
	tidy.keep = (struct retention){ .size = 1, .age_ns = HOUR };
	rotate(1, 0);
	assert_true(exists(KEPT) && !exists(newest - 1) && exists(newest));
	assert_in_range(tidy.due_at - clock_ns(CLOCK_BOOTTIME), HOUR / 2, HOUR);
	tidy.keep.age_ns = 1;
	assert_int_equal(tidy_series(&tidy, &toll, NULL), 0);
	assert_int_equal(toll.chunks, newest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(learning_the_date_ages_nothing),
		cmocka_unit_test(an_earlier_boot_is_dated_by_its_last_chunk),
		cmocka_unit_test(without_any_date_only_uptime_counts),
		cmocka_unit_test(a_clock_that_went_back_ages_nothing),
		cmocka_unit_test(size_and_free_space_leave_room_for_the_open_chunk),
		cmocka_unit_test_setup_teardown(the_oldest_go_and_are_counted, fill_series,
						remove_series),
		cmocka_unit_test_setup_teardown(what_others_remove_or_rename_makes_room,
						fill_series, remove_series),
		cmocka_unit_test_setup_teardown(a_chunk_that_was_emptied_is_noticed, fill_series,
						remove_series),
		cmocka_unit_test_setup_teardown(the_newest_events_go_only_for_their_age,
						fill_series, remove_series),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
