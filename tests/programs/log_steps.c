// SPDX-License-Identifier: MIT
/*
 * log_steps LOG STEP[=VALUE]...: opens a log, as logger does, and takes the steps in turn. At the
 * end it writes the file "outcome": each writer's number of messages, and what the library said.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <rubato/log.h>

#include "tests/programs/logger.h"

#define WRITERS 512
#define CROWD 16

static struct {
	long said[WRITERS];
	int stop;
} * shared;

static char *path;
static const char *gate; /* a file that other writers wait for */
static long writers = 1, lost, limit;
static bool jailed; /* children go into a chroot */
static int text_size;
static pthread_t threads[CROWD];
static pid_t children[CROWD];
static int thread_count, child_count;

static void say_next(long writer)
{
	long count = shared->said[writer];

	if (text_size) {
		char text[text_size];

		info("%ld %ld %.*s\n", writer, count, text_size,
		     (char *)memset(text, 'a' + writer, text_size));
	} else {
		say(writer, count);
	}
	__atomic_store_n(&shared->said[writer], count + 1, __ATOMIC_RELAXED);
}

static void wait_for(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || status)
		errx(1, "a child failed");
}

static void step_say(const char *count)
{
	for (long left = atol(count); left; left--)
		say_next(0);
}

/* Goes on until "join", or if there is a limit, to that. */
static void *keep_saying(void *argument)
{
	long writer = (long)argument;

	while (gate && access(gate, F_OK))
		usleep(1000);
	while (limit ? shared->said[writer] < limit :
		       !__atomic_load_n(&shared->stop, __ATOMIC_RELAXED)) {
		say_next(writer);
		if (!limit && shared->said[writer] % 256 == 0)
			usleep(1000);
	}
	return NULL;
}

static void step_threads(const char *count)
{
	for (long left = atol(count); left; left--)
		pthread_create(&threads[thread_count++], NULL, keep_saying, (void *)writers++);
}

static pid_t fork_in_turn(long number)
{
	return number % 2 ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void contain(void)
{
	if (unshare(CLONE_NEWPID | (geteuid() ? CLONE_NEWUSER : 0)) || chroot("."))
		err(1, "cannot contain a child");
}

static void step_children(const char *count)
{
	for (long left = atol(count); left; left--, writers++) {
		children[child_count] = fork_in_turn(writers);
		if (!children[child_count++]) {
			if (jailed)
				contain();
			keep_saying((void *)writers);
			_exit(0);
		}
	}
}

static void step_join(const char *unused)
{
	__atomic_store_n(&shared->stop, 1, __ATOMIC_RELAXED);
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
	while (child_count)
		wait_for(children[--child_count]);
	shared->stop = 0;
}

/* Each logs once as pid 1 in a chroot. Every third is killed; the others exit. */
static void step_contained(const char *count)
{
	for (long left = atol(count); left; left--, writers++) {
		pid_t child = fork();

		if (child) {
			wait_for(child);
			continue;
		}
		contain();
		child = fork_in_turn(writers);
		if (!child) {
			say_next(writers);
			if (writers % 3 == 0)
				pause();
			_exit(0);
		}
		while (writers % 3 == 0 &&
		       !__atomic_load_n(&shared->said[writers], __ATOMIC_RELAXED))
			usleep(100);
		if (writers % 3 == 0)
			kill(child, SIGKILL);
		_exit(waitpid(child, NULL, 0) != child);
	}
}

/* As a spawner does, the child closes its descriptors. */
static void step_vfork(const char *count)
{
	static long writer, left;
	pid_t child;

	writer = writers++;
	left = atol(count);
	child = vfork();
	if (!child) {
		/* NOLINTBEGIN(clang-analyzer-unix.Vfork): programs do this all the same. */
		closefrom(3);
		while (left--)
			say_next(writer);
		/* NOLINTEND(clang-analyzer-unix.Vfork) */
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	wait_for(child);
}

/* The other steps are taken by the child of a bare clone(). */
static void step_clone(const char *unused)
{
	pid_t child = fork_in_turn(0);

	if (!child)
		return;
	wait_for(child);
	_exit(0);
}

static void step_block(const char *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static struct sigaction replaced;
static sigjmp_buf recovery;
static volatile bool recovers;

static void on_bus_error(int signal, siginfo_t *signal_info, void *context)
{
	if (recovers)
		siglongjmp(recovery, 1);
	_exit(42);
}

static void pass_on(int signal, siginfo_t *signal_info, void *context)
{
	replaced.sa_sigaction(signal, signal_info, context);
}

/* "own", "chained" or "restored". */
static void step_handler(const char *kind)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };

	if (!strcmp(kind, "chained"))
		action.sa_sigaction = pass_on;
	if (!strcmp(kind, "restored"))
		sigaction(SIGBUS, &replaced, NULL);
	else
		sigaction(SIGBUS, &action, &replaced);
}

/* A bus error of the program's own. With a value, its handler is to recover. */
static void step_fault(const char *recover)
{
	volatile char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("", 0), 0);

	recovers = *recover;
	if (!sigsetjmp(recovery, true))
		errx(1, "read %d past the end", *page);
	recovers = false;
}

static long alarm_writer;

static void on_alarm(int signal)
{
	int saved = errno;

	say_next(alarm_writer);
	errno = saved;
}

/* A handler that blocks all signals logs every so many microseconds. */
static void step_alarms(const char *period)
{
	struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };

	if (atol(period))
		alarm_writer = writers++;
	sigfillset(&action.sa_mask);
	sigaction(SIGALRM, &action, NULL);
	ualarm(atol(period), atol(period));
}

static void step_truncate(const char *size)
{
	if (truncate(path, atol(size)))
		err(1, "truncate");
}

static void step_rotate(const char *old_path)
{
	int error = rubato_log_rotate(*old_path ? old_path : NULL);

	if (error)
		warnx("cannot rotate: %s", strerror(-error));
}

static void step_close(const char *unused)
{
	lost += rubato_log_lost();
	if (rubato_log_close())
		errx(1, "cannot close");
}

static void step_open(const char *name)
{
	if (rubato_log_open(name))
		errx(1, "cannot open");
}

static void step_run(const char *command)
{
	if (system(command))
		errx(1, "failed: %s", command);
}

static const struct {
	const char *name;
	void (*take)(const char *value);
} steps[] = {
	{ "say", step_say },	   { "threads", step_threads },	    { "children", step_children },
	{ "join", step_join },	   { "contained", step_contained }, { "vfork", step_vfork },
	{ "clone", step_clone },   { "block", step_block },	    { "handler", step_handler },
	{ "fault", step_fault },   { "alarms", step_alarms },	    { "truncate", step_truncate },
	{ "rotate", step_rotate }, { "close", step_close },	    { "open", step_open },
	{ "run", step_run },
};

static void take(char *step)
{
	const char *name = strsep(&step, "="), *value = step ?: "";

	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
		if (!strcmp(steps[i].name, name))
			return steps[i].take(value);
	if (!strcmp(name, "sleep"))
		usleep(1000 * atol(value));
	else if (!strcmp(name, "limit"))
		limit = atol(value);
	else if (!strcmp(name, "gate"))
		gate = value;
	else if (!strcmp(name, "jailed"))
		jailed = true;
	else if (!strcmp(name, "text"))
		text_size = atoi(value);
	else if (!strcmp(name, "closefrom"))
		closefrom(3);
	else if (!strcmp(name, "raise"))
		raise(atoi(value));
	else
		errx(2, "no step is called %s", name);
}

int main(int argc, char **argv)
{
	FILE *outcome;
	int error;

	if (argc < 2)
		errx(2, "usage: log_steps LOG STEP[=VALUE]...");
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	path = argv[1];
	error = open_log(path);
	if (error)
		errx(1, "cannot open the log: %s", strerror(-error));
	for (int i = 2; i < argc; i++)
		take(argv[i]);
	step_join("");
	lost += rubato_log_lost();
	error = rubato_log_close();
	outcome = fopen("outcome", "w");
	fprintf(outcome, "{\"pid\": %d, \"lost\": %ld, \"error\": %d, \"said\": [", getpid(), lost,
		-error);
	for (long i = 0; i < writers; i++)
		fprintf(outcome, "%s%ld", i ? ", " : "", shared->said[i]);
	fputs("]}\n", outcome);
	return fclose(outcome) != 0;
}
