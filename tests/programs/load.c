// SPDX-License-Identifier: MIT
/*
 * Event-heavy loads.
 *
 *   load syscall ROUNDS   a getppid() each round: two syscall events
 *   load switch ROUNDS    a byte to another process and back: two wakings and two switches
 *   load run COMMAND...   any command, its output discarded
 *
 * Prints "busy NS": for how long the load's CPU ran any task at all. That takes in a tracer's own
 * threads and leaves out idle time, so under icount it is the number of instructions.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define USAGE "usage: load syscall ROUNDS | switch ROUNDS | run COMMAND..."

/* Sleeps first, so that a drain which has fallen behind is charged for catching up. */
static unsigned long long busy_ns(int cpu)
{
	unsigned long long busy;
	char line[1024];
	FILE *file;
	int which;

	usleep(100 * 1000);
	file = fopen("/proc/schedstat", "r");
	if (!file)
		err(1, "/proc/schedstat");
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "cpu%d %*u %*u %*u %*u %*u %*u %llu", &which, &busy) == 2 &&
		    which == cpu) {
			fclose(file);
			return busy;
		}
	}
	errx(1, "/proc/schedstat has no CPU %d", cpu);
}

static pid_t start_child(void)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	return child;
}

static void await_child(void)
{
	int status;

	if (wait(&status) < 0 || status)
		errx(1, "the child failed");
}

static void call(long rounds)
{
	for (long i = 0; i < rounds; i++)
		syscall(SYS_getppid);
}

static void ping_pong(long rounds)
{
	int ping[2], pong[2];
	char ball = 0;
	pid_t child;

	/* A woken task that preempted its waker would spare it a sleep, and the round a waking. */
	if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }))
		err(1, "sched_setscheduler");
	if (pipe(ping) || pipe(pong))
		err(1, "pipe");
	child = start_child();
	for (long i = 0; i < rounds; i++) {
		if (child ? write(ping[1], &ball, 1) != 1 || read(pong[0], &ball, 1) != 1 :
			    read(ping[0], &ball, 1) != 1 || write(pong[1], &ball, 1) != 1)
			err(1, "round %ld", i);
	}
	if (!child)
		_exit(0);
	await_child();
}

static void run(char **command)
{
	if (!start_child()) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	await_child();
}

int main(int argc, char **argv)
{
	int cpu = sched_getcpu();
	unsigned long long before;
	cpu_set_t only;
	long rounds;

	if (argc < 3)
		errx(2, USAGE);
	rounds = strtol(argv[2], NULL, 10);
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only))
		err(1, "sched_setaffinity");

	before = busy_ns(cpu);
	if (!strcmp(argv[1], "run"))
		run(argv + 2);
	else if (!strcmp(argv[1], "syscall") && rounds > 0)
		call(rounds);
	else if (!strcmp(argv[1], "switch") && rounds > 0)
		ping_pong(rounds);
	else
		errx(2, USAGE);
	printf("busy %llu\n", busy_ns(cpu) - before);
	return 0;
}
