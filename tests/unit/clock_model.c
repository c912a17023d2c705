// SPDX-License-Identifier: MIT
/* The reader against seeded simulations of machines whose true time is known. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "consumer/read/reader/reader.h"
#include "tests/clock/recorder.h"

#define EVENTS_MAX 2000000
#define MACHINE(...) (&(struct machine){ __VA_ARGS__ })

static char folder[] = "/tmp/rubato-clock-XXXXXX";
static struct rubato_trace *trace;

static struct event {
	u64 counter;
	u64 truth;
	struct rubato_stamp stamp;
} events[EVENTS_MAX];
static size_t count;

static u64 error_of(u64 time, const struct event *event)
{
	return llabs((s64)(time - event->truth));
}

static void open_simulation(const struct machine *machine, unsigned int keep_one_in)
{
	char message[256];

	rubato_trace_close(TAKE(trace));
	record_machine(folder, machine, 1, keep_one_in);
	if (rubato_trace_open((const char *[]){ folder }, 1, &trace, message, sizeof(message)))
		fail_msg("%s", message);
}

/* Checks what must hold on any machine. */
static void simulate_with_losses(const struct machine *machine, unsigned int keep_one_in)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;

	open_simulation(machine, keep_one_in);
	assert_int_equal(rubato_reader_new(trace, NULL, &reader), 0);
	for (count = 0; rubato_reader_next(reader, &item) > 0;) {
		struct event *event = &events[count];

		if (item->kind == RUBATO_ITEM_LOST && keep_one_in)
			continue;
		if (item->kind != RUBATO_ITEM_EVENT || count == EVENTS_MAX)
			fail_msg("%s", item->message ?: "an unexpected item");
		*event = (struct event){ item->counter, field_number(item, 0), item->stamp };
		if (error_of(event->stamp.time, event) > event->stamp.error)
			fail_msg("the event at %llu is timed %llu, give or take %llu", event->truth,
				 event->stamp.time, event->stamp.error);
		if (count++ && event->stamp.time < event[-1].stamp.time)
			fail_msg("time runs backward at %llu", event->truth);
	}
	assert_true(count > 2000);
}

static void simulate(const struct machine *machine)
{
	simulate_with_losses(machine, 0);
}

static double percent_within(u64 ns, size_t first, size_t end)
{
	size_t within = 0;

	for (size_t i = first; i < end; i++)
		within += error_of(events[i].stamp.time, &events[i]) <= ns;
	return 100.0 * (double)within / (double)(end - first);
}

static void assert_errors(u64 p99, u64 worst)
{
	if (percent_within(p99, 0, count) < 99 || percent_within(worst, 0, count) < 100)
		fail_msg("%f%% are within %llu ns, and %f%% within %llu",
			 percent_within(p99, 0, count), p99, percent_within(worst, 0, count),
			 worst);
}

static void assert_median_bound(u64 ns)
{
	size_t within = 0;

	for (size_t i = 0; i < count; i++)
		within += events[i].stamp.error < ns;
	assert_in_range(within, count / 2, count);
}

static void thirty_thousand_late_reports(void **state)
{
	simulate(MACHINE(.seconds = 320, .event_gap = 200e3));
	assert_errors(40, 2000);
	assert_true(percent_within(40, count - count * 60 / 320, count) >= 99);
}

/* Packets are short here, so many end between a change and its report. */
static void dense_events(void **state)
{
	simulate(MACHINE(.seconds = 3, .event_gap = 2e3));
	assert_errors(40, 2000);
}

static void sightings_keep_the_median_bound_under_20_us(void **state)
{
	static const double gaps[] = { 300, 3e3, 20e3, 50e3, 300e3 };
	static const unsigned int bursts[] = { 2, 3, 4, 8, 30, 100 };

	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		simulate(MACHINE(.seconds = fmax(0.1, gaps[i] * 1e-5), .event_gap = gaps[i]));
		assert_median_bound(20000);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bursts); i++) {
		simulate(MACHINE(.seconds = 1, .event_gap = 300e3, .burst = bursts[i]));
		assert_median_bound(20000);
	}
}

static void sightings_narrow_bounds_and_change_no_time(void **state)
{
	CLEANUP(free) struct event *without = NULL;
	size_t narrowed = 0;

	simulate(MACHINE(.seconds = 1, .unreported = 0.1, .no_sightings = true));
	without = calloc(count, sizeof(*without));
	assert_non_null(without);
	memcpy(without, events, count * sizeof(*without));
	simulate(MACHINE(.seconds = 1, .unreported = 0.1));
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(events[i].stamp.time, without[i].stamp.time);
		assert_in_range(events[i].stamp.error, 0, without[i].stamp.error);
		narrowed += events[i].stamp.error < without[i].stamp.error / 5;
	}
	assert_in_range(narrowed, count / 2, count);
}

static void a_clock_slewed_by_500_ppm(void **state)
{
	simulate(MACHINE(.drift = 500e-6));
	assert_errors(40, 2000);
	simulate(MACHINE(.rate_error = 500e-6));
	assert_errors(400, 2000);
}

static void a_stall_at_each_change(void **state)
{
	simulate(MACHINE(.stall = 10e3));
	assert_errors(1000, 11000);
}

static void a_counter_that_stops_in_idle(void **state)
{
	simulate(MACHINE(.seconds = 60, .stops_in_idle = true));
	assert_errors(40, 200000);
}

static void missing_and_wrong_reports(void **state)
{
	simulate(MACHINE(.unreported = 0.1));
	assert_errors(100000, 1500000);
	simulate(MACHINE(.wrong = 0.1));
	assert_errors(100000, 1500000);
	simulate(MACHINE(.seconds = 3, .unreported = 1));
}

static void changes_50_us_apart(void **state)
{
	simulate(MACHINE(.seconds = 2, .dwell_min = 25e3, .dwell_max = 75e3));
	assert_errors(100000, 200000);
}

static void events_5_ms_apart(void **state)
{
	simulate(MACHINE(.seconds = 60, .event_gap = 5e6));
	assert_errors(1000, 1000000);
}

static void a_32_khz_reference(void **state)
{
	simulate(MACHINE(.clock_step = 1e9 / 32768));
	assert_errors(20000, 60000);
	simulate(MACHINE(.seconds = 3, .clock_step = 1e9 / 32768, .constant = true));
	assert_errors(16000, 16000);
}

static void a_constant_counter_ignores_the_frequency(void **state)
{
	simulate(MACHINE(.constant = true, .drift = 20e-6, .wrong = 0.5));
	assert_errors(40, 40);
	assert_median_bound(1000);
}

static void announced_changes_are_trusted_only_when_measured(void **state)
{
	simulate(MACHINE(.announced = true));
	assert_median_bound(1000);
	simulate(MACHINE(.announced = true, .wrong = 0.3));
}

static void slews_that_start_end_and_turn_round(void **state)
{
	static const double slews[] = { 50e-6, 500e-6, 0.003, 0.08 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(slews); i++)
		simulate(MACHINE(.seconds = 5, .slew = slews[i / 2], .constant = i % 2));
}

static void wraps_jumps_and_suspends(void **state)
{
	for (int constant = 0; constant < 2; constant++) {
		simulate(MACHINE(.seconds = 30, .constant = constant, .width = 25, .naps = true));
		assert_errors(1000, 1000000);
		simulate(MACHINE(.seconds = 3, .constant = constant, .jump_gap = 1e8));
		assert_errors(1000, 1000000);
		simulate(MACHINE(.seconds = 3, .constant = constant, .suspend_gap = 1e8));
		assert_errors(1000, 200000);
	}
}

static void half_the_packets_lost(void **state)
{
	simulate_with_losses(MACHINE(.seconds = 10), 2);
	assert_errors(1000, 200000);
}

static void conversions_agree_with_reading(void **state)
{
	uint64_t time, error, cycles;

	for (int kind = 0; kind < 3; kind++) {
		simulate(MACHINE(.seconds = 1, .constant = kind == 1, .announced = kind == 2));
		for (const struct event *event = events; event < events + count; event += 41) {
			assert_int_equal(rubato_trace_cycles_to_time(trace, 0, event->counter,
								     &time, &error),
					 0);
			assert_int_equal(time, event->stamp.time);
			assert_int_equal(error, event->stamp.error);
			assert_int_equal(rubato_trace_time_to_cycles(trace, 0, time, &cycles), 0);
			assert_in_range(cycles, event->counter - 2, event->counter);
		}
	}
	assert_int_equal(rubato_trace_cycles_to_time(trace, 0, 1, &time, NULL), -ERANGE);
	assert_int_equal(rubato_trace_cycles_to_time(trace, 0, ~0ULL, &time, NULL), -ERANGE);
	assert_int_equal(rubato_trace_time_to_cycles(trace, 0, 1ULL << 60, &cycles), -ERANGE);
	assert_int_equal(rubato_trace_cycles_to_time(trace, 1, cycles, &time, NULL), -ENOENT);
}

/* A straight line across such a gap would be off by ten milliseconds. */
static void the_frequency_channel_bridges_missing_packets(void **state)
{
	uint64_t time, error, cycles;

	simulate(MACHINE(.seconds = 3));
	open_simulation(MACHINE(.seconds = 3), 2);
	for (const struct event *event = events; event < events + count; event += 101) {
		assert_int_equal(
			rubato_trace_cycles_to_time(trace, 0, event->counter, &time, &error), 0);
		assert_in_range(error_of(time, event), 0, error < 1000000 ? error : 1000000);
		assert_int_equal(rubato_trace_time_to_cycles(trace, 0, time, &cycles), 0);
		assert_in_range(cycles, event->counter - 2, event->counter);
	}
}

static void suspended_clocks_give_no_bound(void **state)
{
	const struct rubato_counter_description counter = model_counter(MACHINE(.constant = true));
	const struct rubato_anchor anchors[] = {
		{ 1000, 5000, 5000, RUBATO_UNCERTAINTY_UNKNOWN },
		{ 9000, 900000, 6000, 30, 0, RUBATO_ANCHOR_BREAK },
	};
	struct rubato_segment segment;

	rubato_segment_init(&segment, &counter, anchors, 2, 0);
	assert_int_equal(rubato_segment_stamp(&segment, 1000).error, RUBATO_ERROR_UNKNOWN);
	assert_int_equal(rubato_segment_stamp(&segment, 2800).error, RUBATO_ERROR_UNKNOWN);
}

static int set_up(void **state)
{
	return !mkdtemp(folder);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int tear_down(void **state)
{
	rubato_trace_close(trace);
	return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thirty_thousand_late_reports),
		cmocka_unit_test(dense_events),
		cmocka_unit_test(sightings_keep_the_median_bound_under_20_us),
		cmocka_unit_test(sightings_narrow_bounds_and_change_no_time),
		cmocka_unit_test(a_clock_slewed_by_500_ppm),
		cmocka_unit_test(a_stall_at_each_change),
		cmocka_unit_test(a_counter_that_stops_in_idle),
		cmocka_unit_test(missing_and_wrong_reports),
		cmocka_unit_test(changes_50_us_apart),
		cmocka_unit_test(events_5_ms_apart),
		cmocka_unit_test(a_32_khz_reference),
		cmocka_unit_test(a_constant_counter_ignores_the_frequency),
		cmocka_unit_test(announced_changes_are_trusted_only_when_measured),
		cmocka_unit_test(slews_that_start_end_and_turn_round),
		cmocka_unit_test(wraps_jumps_and_suspends),
		cmocka_unit_test(half_the_packets_lost),
		cmocka_unit_test(conversions_agree_with_reading),
		cmocka_unit_test(the_frequency_channel_bridges_missing_packets),
		cmocka_unit_test(suspended_clocks_give_no_bound),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
