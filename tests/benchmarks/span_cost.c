// SPDX-License-Identifier: MIT
/*
 * span_cost MODE EVENTS [LOG]: prints the nanoseconds of its own CPU time that an event takes, less
 * those of the empty loop. It rests between bursts, so that a recorder keeps up and none is dropped.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rubato/log.h>

#define BURST 50000
/* Enough to have touched all the memory of a ring. */
#define WARM_UP 400000
#define REST_US 30000

static char name[] = "frame";
static int marker;

static void mark(const char *text)
{
	if (write(marker, text, strlen(text)) < 0)
		err(1, "trace_marker");
}

/* Each round has two events. */
#define LOOP(function, first, second)                \
	static void function(void)                   \
	{                                            \
		for (int i = 0; i < BURST; i += 2) { \
			first;                       \
			second;                      \
		}                                    \
	}

#define MESSAGE rubato_log(RUBATO_LOG_DEBUG, "Read page %d of %d\n", i, BURST)

LOOP(nothing, __asm__ volatile(""), )
LOOP(message, MESSAGE, MESSAGE)
LOOP(span, rubato_span_begin("frame"), rubato_span_end())
LOOP(begin, rubato_span_begin("frame"), rubato_span_begin("frame"))
LOOP(end, rubato_span_end(), rubato_span_end())
LOOP(named, rubato_span_begin(name), rubato_span_begin(name))
LOOP(counter, rubato_counter("entities", i), rubato_counter("entities", i))
LOOP(atrace, mark("B|1234|frame"), mark("E|1234"))

static const struct mode {
	const char *name;
	void (*burst)(void);
} modes[] = { { "message", message }, { "span", span },	      { "begin", begin },   { "end", end },
	      { "named", named },     { "counter", counter }, { "atrace", atrace }, { NULL } };

static double thread_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double measure(void (*burst)(void), long events)
{
	double spent = 0;
	long done = 0;

	for (; done < events; done += BURST) {
		spent -= thread_ns();
		burst();
		spent += thread_ns();
		usleep(REST_US);
	}
	return spent / (double)done;
}

int main(int argc, char **argv)
{
	const struct mode *mode = modes;
	double cost;

	while (argc > 2 && mode->name && strcmp(mode->name, argv[1]) != 0)
		mode++;
	if (argc < 3 || !mode->name)
		errx(2, "usage: span_cost MODE EVENTS [LOG]");
	if (argv[3] && rubato_log_open(argv[3]))
		errx(1, "cannot open the log");
	if (mode->burst == atrace)
		marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY | O_CLOEXEC);
	measure(mode->burst, mode->burst == atrace ? 1 : WARM_UP);
	cost = measure(mode->burst, atol(argv[2]));
	printf("%f\n", cost - measure(nothing, BURST));
	return 0;
}
