// SPDX-License-Identifier: MIT
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/pool.h"

#define UNITS 300
#define RUN 1024
/* Every tenth unit writes nothing, and every hundredth overflows its buffer. */
#define RUNS(unit) ((unit) % 100 == 7 ? 600 : (unit) % 10)

/* Units write runs of consecutive numbers, so the whole output counts up from zero. */
struct tally {
	u64 next;
	u64 disorder;
	u64 failing_unit;
	u64 room;
	int states;
};

static u64 first_number(u64 unit)
{
	u64 runs = 0;

	while (unit--)
		runs += RUNS(unit);
	return runs * RUN;
}

static int enter(void *context, void **state)
{
	__atomic_add_fetch(&((struct tally *)context)->states, 1, __ATOMIC_RELAXED);
	*state = context;
	return 0;
}

static void leave(void *context, void *state)
{
	__atomic_sub_fetch(&((struct tally *)context)->states, 1, __ATOMIC_RELAXED);
}

static int work(void *state, u64 unit, struct pool_output *output)
{
	const struct tally *tally = state;
	u64 number = first_number(unit), run[RUN];
	int ret = 0;

	if (unit % 37 == 0)
		usleep(2000);
	for (int i = 0; i < RUNS(unit) && !ret; i++) {
		for (int j = 0; j < RUN; j++)
			run[j] = number++;
		ret = pool_write(output, run, sizeof(run));
	}
	return ret ?: unit == tally->failing_unit ? -EIO : 0;
}

static int emit(void *context, const void *data, size_t size)
{
	struct tally *tally = context;

	for (const u64 *number = data; size; size -= sizeof(*number))
		tally->disorder += *number++ != tally->next++;
	return tally->next > tally->room ? -EPIPE : 0;
}

static u64 count_output(unsigned int threads, u64 units, struct tally tally, int result)
{
	struct pool_job job = { units, threads, &tally, enter, leave, work, emit };

	assert_int_equal(pool_run(&job), result);
	assert_int_equal(tally.disorder, 0);
	assert_int_equal(tally.states, 0);
	return tally.next;
}

static const unsigned int thread_counts[] = { 1, 2, 3, 40 };

static void output_is_whole_and_in_order(void **state)
{
	struct tally tally = { .failing_unit = UINT64_MAX, .room = UINT64_MAX };

	for (int i = 0; i < ARRAY_SIZE(thread_counts); i++) {
		assert_int_equal(count_output(thread_counts[i], UNITS, tally, 0),
				 first_number(UNITS));
		assert_int_equal(count_output(thread_counts[i], 0, tally, 0), 0);
	}
}

static void output_ends_with_the_unit_that_fails(void **state)
{
	struct tally tally = { .failing_unit = 112, .room = UINT64_MAX };

	for (int i = 0; i < ARRAY_SIZE(thread_counts); i++)
		assert_int_equal(count_output(thread_counts[i], UNITS, tally, -EIO),
				 first_number(113));
}

static void a_failed_write_stops_every_thread(void **state)
{
	struct tally tally = { .failing_unit = UINT64_MAX, .room = 100000 };

	for (int i = 0; i < ARRAY_SIZE(thread_counts); i++)
		assert_true(count_output(thread_counts[i], UNITS, tally, -EPIPE) <=
			    first_number(8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(output_is_whole_and_in_order),
		cmocka_unit_test(output_ends_with_the_unit_that_fails),
		cmocka_unit_test(a_failed_write_stops_every_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
