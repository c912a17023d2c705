// SPDX-License-Identifier: MIT
/* logger SCENARIO LOG [NUMBER]: writes a log. LOG may be - or, for a ring, PATH:SIZE. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <rubato/log.h>

#include "tests/programs/logger.h"

#define THREADS 8
#define CHILDREN 40

static long number;

static void say_many(long writer, long count)
{
	for (long i = 0; i < count; i++)
		say(writer, i);
}

static void count(void)
{
	say_many(0, number);
}

static void sample(void)
{
	int evaluated = 0;

	info("answer %d of %s\n", -42, "life");
	rubato_log(RUBATO_LOG_ERR, "%llx %.2f %p\n", 0xfeedfacecafeULL, 0.1, (void *)0x10);
	rubato_log_set_level(RUBATO_LOG_INFO);
	rubato_log(RUBATO_LOG_DEBUG, "hidden %d\n", ++evaluated);
	rubato_log_set_level(RUBATO_LOG_DEBUG);
	rubato_log(RUBATO_LOG_DEBUG, "evaluated %d \033[2J", evaluated);
	info("%c\n", 0);
}

/* How many messages each writer has completed, in a file that outlives them. */
static volatile long *completed;

static void *say_forever(void *argument)
{
	long writer = (long)argument;

	for (long i = 0;; completed[writer] = ++i) {
		say(writer, i);
		if (i % 512 == 511)
			usleep(2000);
	}
	return NULL;
}

static void killed(void)
{
	size_t size = (THREADS + CHILDREN) * sizeof(long);
	int fd = open("completed", O_RDWR | O_CREAT | O_TRUNC, 0600);
	pthread_t thread;

	if (ftruncate(fd, size))
		err(1, "completed");
	completed = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	srand(number);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&thread, NULL, say_forever, (void *)i);
	for (long i = 0; i < CHILDREN; i++) {
		pid_t child = fork();

		/* A timer strikes in mid-message, which a parent on a busy machine seldom would. */
		if (!child) {
			ualarm(1 + rand() % 1500, 0);
			for (long n = 0;; completed[THREADS + i] = ++n)
				say(THREADS + i, n);
		}
		waitpid(child, NULL, 0);
		rand(); /* or every child would draw the same */
	}
	raise(SIGKILL);
}

/* Each child is made in another way, and none closes the log. */
static void children(void)
{
	say(0, 0);
	for (long i = 1; i <= number; i++) {
		pid_t child = i % 2 ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

		if (!child) {
			say_many(i, 3);
			_exit(0);
		}
		waitpid(child, NULL, 0);
		say(0, i);
	}
}

static long handled;

static void on_alarm(int signal)
{
	int saved = errno;

	say(1, handled++);
	errno = saved;
}

static void signals(void)
{
	long i = 0;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	ualarm(50, 50);
	while (__atomic_load_n(&handled, __ATOMIC_RELAXED) < number && i < 200000)
		say(0, i++);
	signal(SIGALRM, SIG_IGN);
	printf("%ld %ld\n", i, handled);
}

static pthread_barrier_t said;

static void *say_and_idle(void *argument)
{
	say_many((long)argument, number);
	pthread_barrier_wait(&said);
	pause();
	return NULL;
}

static void last_words(void)
{
	say(THREADS, 0);
}

static void exits(void)
{
	pthread_t thread;

	pthread_barrier_init(&said, NULL, THREADS + 1);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&thread, NULL, say_and_idle, (void *)i);
	pthread_barrier_wait(&said);
	atexit(last_words);
	exit(0);
}

static void reopens(void)
{
	static long unused[THREADS];
	pthread_t thread;

	completed = unused;
	for (long i = 0; i < THREADS; i++)
		pthread_create(&thread, NULL, say_forever, (void *)i);
	for (long i = 0; i < number; i++) {
		usleep(500);
		if (rubato_log_close() || rubato_log_open("again"))
			errx(1, "cannot reopen");
	}
	say(THREADS, 0);
}

static void closes_descriptors(void)
{
	closefrom(3);
	for (int i = 0; i < 8; i++)
		open("own", O_RDWR | O_CREAT, 0600);
	count();
}

static void large(void)
{
	char *text = memset(calloc(number + 1, 1), 'x', number);

	info("before\n");
	info("%s\n", text);
	info("after\n");
	free(text);
}

/* Logs as many more messages as each line of input says, and at the end one of a new kind. */
static void on_demand(void)
{
	char line[32];
	long done = 0;

	while (fgets(line, sizeof(line), stdin))
		for (long left = atol(line); left; left--)
			say(0, done++);
	info("%.1f\n", 2.5);
}

/* For a timeline: a message on each side of a system call. */
static void syscalls(void)
{
	for (long i = 0; i < number; i++) {
		info("before %ld\n", i);
		close(1000 + i);
		info("after %ld\n", i);
	}
}

/* Each message says what the clock read just before it. */
static void clocked(void)
{
	struct timespec now;

	for (long i = 0; i < number; i++) {
		if (i % 1000 == 999)
			usleep(100);
		clock_gettime(CLOCK_BOOTTIME, &now);
		info("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
	}
}

static void reals(void)
{
	static const double values[] = { -INFINITY, -1.5, -0.0, 0, 1e-300, 0.1 + 0.2, 2 };

	for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++)
		info("%g ", values[i]);
}

static const struct {
	const char *name;
	void (*run)(void);
} scenarios[] = {
	{ "count", count },	  { "sample", sample },
	{ "killed", killed },	  { "children", children },
	{ "signals", signals },	  { "exits", exits },
	{ "reopens", reopens },	  { "closes-descriptors", closes_descriptors },
	{ "large", large },	  { "on-demand", on_demand },
	{ "syscalls", syscalls }, { "clocked", clocked },
	{ "reals", reals },
};

int main(int argc, char **argv)
{
	unsigned long long lost;
	size_t i = 0;
	int error;

	while (argc > 2 && i < sizeof(scenarios) / sizeof(*scenarios) &&
	       strcmp(scenarios[i].name, argv[1]))
		i++;
	if (argc < 3 || i == sizeof(scenarios) / sizeof(*scenarios))
		errx(2, "usage: logger SCENARIO LOG [NUMBER]");
	number = argc > 3 ? atol(argv[3]) : 0;
	error = open_log(argv[2]);
	if (error)
		errx(1, "cannot open the log: %s", strerror(-error));
	scenarios[i].run();
	lost = rubato_log_lost();
	error = rubato_log_close();
	if (error)
		warnx("lost %llu: %s", lost, strerror(-error));
	return 0;
}
