// SPDX-License-Identifier: MIT
/* The library's interface, on the sample of format version 1. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "consumer/read/reader/reader.h"

#include <cmocka.h>

#define EVENTS_MAX 4096

static int open_sample(void **state)
{
	const char *folder = SAMPLES "/version-1";

	return rubato_trace_open(&folder, 1, (struct rubato_trace **)state, NULL, 0);
}

static int close_sample(void **state)
{
	rubato_trace_close(*state);
	return 0;
}

static void seeking_finds_every_event(void **state)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	static u64 times[EVENTS_MAX];
	const struct rubato_item *item;
	size_t total = 0;

	assert_int_equal(rubato_reader_new(*state, NULL, &reader), 0);
	while (total < EVENTS_MAX && rubato_reader_next(reader, &item) > 0)
		times[total++] = rubato_item_time(item);
	assert_int_equal(total, rubato_trace_events(*state, -1));
	assert_in_range(times[0], rubato_trace_start(*state), rubato_trace_end(*state));
	for (size_t i = total; i-- > 0;) {
		uint64_t rest = 0;

		if (i && times[i - 1] == times[i])
			continue;
		assert_int_equal(rubato_reader_seek(reader, times[i]), 0);
		assert_int_equal(rubato_reader_next(reader, &item), 1);
		assert_int_equal(rubato_item_time(item), times[i]);
		assert_int_equal(rubato_reader_count(reader, &rest, &item), 0);
		assert_int_equal(rest, total - i - 1);
	}
	assert_int_equal(rubato_reader_seek(reader, UINT64_MAX), 0);
	assert_int_equal(rubato_reader_next(reader, &item), 0);
}

static void fields_are_typed(void **state)
{
	CLEANUP(rubato_selection_free) struct rubato_selection *selection = rubato_selection_new();
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int64_t number = 0;
	const char *text;
	size_t length;
	int pid, name;

	assert_int_equal(rubato_selection_add_events(selection, "sched_process_exec"), 0);
	assert_int_equal(rubato_selection_add_comm(selection, "tr?e"), 0);
	assert_int_equal(rubato_reader_new(*state, selection, &reader), 0);
	assert_int_equal(rubato_reader_next(reader, &item), 1);
	assert_string_equal(rubato_item_name(item), "sched:sched_process_exec");
	assert_string_equal(rubato_item_comm(item), "true");
	assert_in_range(rubato_item_task_start(item), rubato_trace_start(*state),
			rubato_item_time(item));

	pid = rubato_field_find(item, "pid");
	name = rubato_field_find(item, "filename");
	assert_int_equal(rubato_field_type(item, pid), RUBATO_FIELD_SIGNED);
	assert_int_equal(rubato_field_integer(item, pid, &number), 0);
	assert_int_equal(number, rubato_item_tid(item));
	assert_int_equal(rubato_field_text(item, name, &text, &length), 0);
	assert_int_equal(length, strlen("/bin/true"));
	assert_memory_equal(text, "/bin/true", length);

	assert_int_equal(rubato_field_integer(item, name, &number), -EINVAL);
	assert_int_equal(rubato_field_array(item, pid, &number, 1), -EINVAL);
	assert_int_equal(rubato_field_integer(item, rubato_field_find(item, "no"), &number),
			 -ENOENT);
	assert_null(rubato_field_name(item, rubato_field_count(item)));
	assert_null(rubato_reader_attached(reader, 0));
	assert_int_equal(rubato_reader_next(reader, &item), 0);
}

static void a_failure_leaves_the_output_and_cuts_the_message(void **state)
{
	struct rubato_trace *trace = *state;
	char why[12];

	assert_int_equal(
		rubato_trace_open((const char *[]){ "/nonexistent" }, 1, &trace, why, sizeof(why)),
		-ENOENT);
	assert_ptr_equal(trace, *state);
	assert_string_equal(why, "cannot open");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(seeking_finds_every_event),
		cmocka_unit_test(fields_are_typed),
		cmocka_unit_test(a_failure_leaves_the_output_and_cuts_the_message),
	};

	return cmocka_run_group_tests(tests, open_sample, close_sample);
}
