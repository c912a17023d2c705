// SPDX-License-Identifier: MIT
/*
 * log_cost MODE PATH MESSAGES THREADS: logs two integers in a loop, and prints the process's CPU
 * time and the elapsed time for each message, then the median call and the 99.9th percentile, all
 * in nanoseconds. MODE may end in +syscall, for a one-byte read before each message.
 * Built as C++ with PEER naming a header, it also has the mode "peer".
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include <rubato/log.h>

#ifdef PEER
#include PEER
#endif

#define SAMPLES 200000
/* Some counters move only every 10 ns, so the median is of bursts. The tail is of single calls. */
#define BURST 20
#define SLOTS 4096

static long messages;
static int burst;
static int zero = -1;
static FILE *file;
static unsigned int *samples; /* in cycles; NULL while the whole loop is timed */

static double clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static unsigned long long fenced_counter(void)
{
	unsigned long long counter;

	_mm_lfence();
	counter = __rdtsc();
	_mm_lfence();
	return counter;
}

#define LOOP(name, ...)                                         \
	static void *name(void *unused)                         \
	{                                                       \
		unsigned int *cycles = samples;                 \
		const int count = cycles ? SAMPLES : messages;  \
		const int fd = zero;                            \
		char byte;                                      \
                                                                \
		for (int i = 0; i < count && !cycles; i++) {    \
			if (fd >= 0 && read(fd, &byte, 1) != 1) \
				abort();                        \
			__VA_ARGS__;                            \
		}                                               \
		for (int i = 0; i < count && cycles;) {         \
			const int end = i + burst;              \
			unsigned int before = fenced_counter(); \
                                                                \
			for (; i < end; i++)                    \
				__VA_ARGS__;                    \
			*cycles++ = fenced_counter() - before;  \
		}                                               \
		return unused;                                  \
	}

static __thread volatile unsigned long long slots[SLOTS];

static void print_text(int a, int b)
{
	struct timeval now;

	gettimeofday(&now, NULL);
	fprintf(file, "%ld.%06ld Read page %d of %d\n", (long)now.tv_sec, (long)now.tv_usec, a, b);
}

LOOP(run_nothing, __asm__ volatile(""))
LOOP(run_counter, slots[i % SLOTS] = __rdtsc())
LOOP(run_rubato, rubato_log(RUBATO_LOG_DEBUG, "Read page %d of %d\n", i, count))
LOOP(run_text, print_text(i, count))
#ifdef PEER
LOOP(run_peer, peer_log(i, count))
#endif

typedef void *(*runner)(void *);

static runner begin(const char *mode, const char *path)
{
	if (!strcmp(mode, "rubato") || !strcmp(mode, "disabled")) {
		rubato_log_set_level(*mode == 'r' ? RUBATO_LOG_DEBUG : RUBATO_LOG_INFO);
		return rubato_log_open(path) ? NULL : run_rubato;
	}
	if (!strcmp(mode, "fprintf") || !strcmp(mode, "write")) {
		file = fopen(path, "w");
		return !file || setvbuf(file, NULL, *mode == 'f' ? _IOFBF : _IOLBF, 0) ? NULL :
											 run_text;
	}
#ifdef PEER
	if (!strcmp(mode, "peer")) {
		peer_open(path);
		return run_peer;
	}
#endif
	return !strcmp(mode, "counter") ? run_counter :
	       !strcmp(mode, "nothing") ? run_nothing :
					  NULL;
}

static int ascending(const void *a, const void *b)
{
	return (*(const unsigned int *)a > *(const unsigned int *)b) -
	       (*(const unsigned int *)a < *(const unsigned int *)b);
}

/* In cycles a call. */
static double percentile(runner run, int calls, double fraction)
{
	int count = SAMPLES / calls;

	burst = calls;
	run(NULL);
	qsort(samples, count, sizeof(*samples), ascending);
	return (double)samples[(int)(count * fraction)] / calls;
}

int main(int argc, char **argv)
{
	char *suffix = argc == 5 ? strchr(argv[1], '+') : NULL;
	int threads = argc == 5 ? atoi(argv[4]) : 0;
	unsigned long long cycles;
	double cpu, elapsed, median, tail;
	pthread_t others[2];
	runner run;

	if (suffix) {
		*suffix = '\0';
		zero = open("/dev/zero", O_RDONLY);
	}
	run = threads == 1 || threads == 2 ? begin(argv[1], argv[2]) : NULL;
	if (!run) {
		fputs("usage: log_cost MODE PATH MESSAGES 1|2\n", stderr);
		return 2;
	}
	messages = atol(argv[3]);
	cpu = -clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	elapsed = -clock_ns(CLOCK_MONOTONIC);
	cycles = -__rdtsc();
	for (int i = 0; i < threads; i++)
		pthread_create(&others[i], NULL, run, NULL);
	for (int i = 0; i < threads; i++)
		pthread_join(others[i], NULL);
	fflush(file);
#ifdef PEER
	peer_flush();
#endif
	cycles += __rdtsc();
	elapsed += clock_ns(CLOCK_MONOTONIC);
	cpu += clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	samples = (unsigned int *)calloc(SAMPLES, sizeof(*samples));
	median = percentile(run, BURST, 0.5);
	tail = percentile(run, 1, 0.999);
	printf("%f %f %f %f %d\n", cpu / messages / threads, elapsed / messages / threads,
	       median * elapsed / cycles, tail * elapsed / cycles, 2 * SAMPLES);
#ifdef PEER
	peer_flush();
#endif
	return rubato_log_close() ? 1 : 0;
}
