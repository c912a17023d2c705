// SPDX-License-Identifier: MIT
/* spanner STEP[=VALUE]...: writes spans, instants and counters, taking the steps in turn. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rubato/log.h>

#define THREADS 40
#define NOBODY 65534

static volatile sig_atomic_t handled;

/* Each has six events. */
static void frames(long count)
{
	for (long frame = 0; frame < count; frame++) {
		char name[32];

		snprintf(name, sizeof(name), "part %ld", frame % 2);
		rubato_span_begin("frame");
		rubato_span_begin(name);
		memset(name, 0, sizeof(name));
		rubato_instant("100% drawn");
		rubato_span_end();
		rubato_counter("number", frame);
		rubato_span_end();
	}
}

static void names(void)
{
	const char *none = NULL;
	char name[1000] = "";

	rubato_instant(none);
	rubato_instant("");
	rubato_instant("B|1|no atrace");
	for (int i = 0; i < 2; i++)
		rubato_instant("a literal that is too long for the quickest way");
	rubato_counter((const char *)memset(name, 'x', sizeof(name) - 1), INT64_MIN);
}

static void *work(void *count)
{
	pthread_setname_np(pthread_self(), "worker");
	frames((long)count);
	return NULL;
}

static void threads(long count)
{
	pthread_t all[THREADS];

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&all[i], NULL, work, (void *)count))
			errx(1, "no thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
}

/* The child is killed, so it has no chance to tidy up. */
static void in_child(pid_t child, long count)
{
	if (!child) {
		frames(count);
		kill(getpid(), SIGKILL);
	}
	waitpid(child, NULL, 0);
}

static void on_alarm(int signal)
{
	rubato_instant("alarm");
	handled++;
}

/* Prints how many events it has written. */
static void interrupted(long alarms)
{
	long count = 0;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (; handled < alarms; count++)
		rubato_instant("busy");
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	printf("%ld\n", count + handled);
}

static void late(long ms)
{
	rubato_span_begin("frame");
	usleep(1000 * ms);
	rubato_span_end();
}

static void shed_privileges(void)
{
	for (int fd = STDERR_FILENO + 1; fd < 100; fd++)
		close(fd);
	if (chroot("/proc/self/fdinfo") || setgid(NOBODY) || setuid(NOBODY))
		err(1, "cannot drop privileges");
}

static int evaluated(void)
{
	errx(1, "an argument was evaluated");
}

static void take_step(const char *step, const char *text, long value)
{
	if (!strcmp(step, "log") && !rubato_log_open(text))
		rubato_log(RUBATO_LOG_INFO, "opened\n");
	else if (!strcmp(step, "frames"))
		frames(value);
	else if (!strcmp(step, "names"))
		names();
	else if (!strcmp(step, "threads"))
		threads(value);
	else if (!strcmp(step, "fork"))
		in_child(fork(), value);
	else if (!strcmp(step, "clone"))
		in_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), value);
	else if (!strcmp(step, "interrupted"))
		interrupted(value);
	else if (!strcmp(step, "late"))
		late(value);
	else if (!strcmp(step, "begin"))
		rubato_span_begin(text);
	else if (!strcmp(step, "end"))
		rubato_span_end();
	else if (!strcmp(step, "drop"))
		shed_privileges();
	else if (!strcmp(step, "off"))
		rubato_counter("never", evaluated());
	else if (strcmp(step, "run") != 0 || system(text))
		errx(1, "%s failed", step);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *text = argv[i], *step = strsep(&text, "=");

		take_step(step, text, text ? atol(text) : 0);
	}
	return 0;
}
