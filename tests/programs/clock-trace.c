// SPDX-License-Identifier: MIT
/*
 * clock-trace make FOLDER SECONDS EVENT_GAP_US [KEEP_ONE_PACKET_IN]
 *	Writes the trace of a simulated CPU that changes speed every 10.5 ms on average.
 * clock-trace seek FOLDER
 *	Prints the nanoseconds that it takes to seek to an event, to convert a time, and to open.
 */
#include <time.h>

#include "consumer/read/rubato/rubato.h"
#include "tests/clock/recorder.h"

#define ROUNDS 2000

static u64 cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static u64 random_time(const struct rubato_trace *trace)
{
	u64 start = rubato_trace_start(trace);

	return start + (u64)(0.99 * drand48() * (double)(rubato_trace_end(trace) - start));
}

static void time_seeks(const char *folder)
{
	const struct rubato_item *item;
	struct rubato_reader *reader;
	struct rubato_trace *trace;
	u64 start = cpu_ns(), opened, sought;
	char message[256];
	uint64_t cycles;

	if (rubato_trace_open(&folder, 1, &trace, message, sizeof(message)))
		errx(1, "%s", message);
	if (rubato_reader_new(trace, NULL, &reader))
		errx(1, "out of memory");
	opened = cpu_ns();
	for (int round = 0; round < ROUNDS; round++) {
		u64 time = random_time(trace);

		if (rubato_reader_seek(reader, time) || rubato_reader_next(reader, &item) != 1 ||
		    rubato_item_time(item) - time > 1000000000)
			errx(1, "the seek to %llu went wrong", time);
	}
	sought = cpu_ns();
	for (int round = 0; round < ROUNDS; round++)
		if (rubato_trace_time_to_cycles(trace, 0, random_time(trace), &cycles))
			errx(1, "a conversion failed");
	printf("%llu %llu %llu\n", (sought - opened) / ROUNDS, (cpu_ns() - sought) / ROUNDS,
	       opened - start);
	rubato_reader_free(reader);
	rubato_trace_close(trace);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "seek"))
		time_seeks(argv[2]);
	else if (argc >= 5 && !strcmp(argv[1], "make"))
		record_machine(argv[2],
			       &(struct machine){ .seconds = strtod(argv[3], NULL),
						  .event_gap = 1e3 * strtod(argv[4], NULL) },
			       1, argc > 5 ? strtoul(argv[5], NULL, 10) : 0);
	else
		errx(2, "usage: clock-trace make FOLDER SECONDS EVENT_GAP_US [KEEP] | seek FOLDER");
	return 0;
}
