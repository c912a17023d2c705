// SPDX-License-Identifier: MIT
/*
 * plant-stall KIND MS [ARGUMENT] stalls a task called "victim" on CPU 1, while "innocent" keeps
 * CPU 0 busy throughout. It prints the tasks' ids, and the stall's length by the victim's clock.
 *
 *   hog               a real-time task takes the CPU
 *   write FILE        MS is written to the file, which is to hold the CPU up
 *   lock [HOW]        it wants a mutex whose holder wants another, whose holder spins, or else is
 *                     "asleep" or "preempted"
 *   disk DEVICE       it reads a block
 *   quota CGROUP      it spins in that cgroup for MS
 *   crowded CGROUP    the same, with the innocent task on its CPU
 *   cap POLICY        scaling_max_freq in that folder is lowered for MS
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL
#define BLOCK 4096

static struct shared {
	atomic_int victim;
	atomic_int culprit;
	atomic_int middle;
	atomic_bool over;
	long long stall_ns;
} * shared;

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static const char *argument;
static long long length_ns;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

/* An emulator that counts instructions runs one CPU at a time, and turns to the next at a pause. */
static void work(void)
{
	for (int i = 0; i < 10000; i++)
		__asm__ volatile("");
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}

static void spin(long long ns)
{
	for (long long end = now() + ns; now() < end;)
		work();
}

static void become(const char *name, int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only) || prctl(PR_SET_NAME, name))
		err(1, "%s", name);
}

static void write_to(const char *folder, const char *name, long long value)
{
	char path[512];
	int fd;

	snprintf(path, sizeof(path), "%s%s", folder, name);
	fd = open(path, O_WRONLY);
	if (fd < 0 || dprintf(fd, "%lld", value) < 0 || close(fd))
		err(1, "%s", path);
}

static void await(const atomic_int *tid)
{
	while (!*tid)
		usleep(5000);
}

static pid_t start(void (*body)(void), const char *name, int cpu)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	if (child)
		return child;
	become(name, cpu);
	body();
	_exit(0);
}

static void finish(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) < 0 || status)
		errx(1, "a child failed");
}

static void stay_busy(void)
{
	while (!shared->over)
		work();
}

/* Its stall is the longest step of its clock. */
static void watch_clock(void)
{
	long long last = now(), next;
	bool over;

	shared->victim = gettid();
	do {
		over = shared->over;
		work();
		next = now();
		if (next - last > shared->stall_ns)
			shared->stall_ns = next - last;
		last = next;
	} while (!over);
}

static void watch_clock_in_cgroup(void)
{
	write_to(argument, "/cgroup.procs", 0);
	/* So that the move cannot use up the quota unwatched. */
	usleep(length_ns / 2000);
	watch_clock();
}

static void hog(void)
{
	shared->culprit = gettid();
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 10 }))
		err(1, "sched_setscheduler");
	spin(length_ns);
}

static void read_block(void)
{
	static char block[BLOCK] __attribute__((aligned(BLOCK)));
	int fd = open(argument, O_RDONLY | O_DIRECT);
	long long begin;

	memset(block, 1, sizeof(block));
	shared->victim = gettid();
	begin = now();
	if (read(fd, block, sizeof(block)) != sizeof(block))
		err(1, "%s", argument);
	shared->stall_ns = now() - begin;
}

static void *hold_inner(void *unused)
{
	become("holder", 1);
	pthread_mutex_lock(&inner);
	shared->culprit = gettid();
	await(&shared->victim);
	if (!argument) {
		spin(length_ns);
	} else if (!strcmp(argument, "asleep")) {
		usleep(length_ns / 1000);
	} else {
		start(hog, "hog", 1);
		spin(length_ns / 4);
	}
	pthread_mutex_unlock(&inner);
	return NULL;
}

static void *hold_outer(void *unused)
{
	become("middle", 1);
	await(&shared->culprit);
	pthread_mutex_lock(&outer);
	shared->middle = gettid();
	pthread_mutex_lock(&inner);
	pthread_mutex_unlock(&inner);
	pthread_mutex_unlock(&outer);
	return NULL;
}

static void *want_outer(void *unused)
{
	long long begin;

	become("victim", 1);
	await(&shared->middle);
	usleep(10000);
	shared->victim = gettid();
	begin = now();
	pthread_mutex_lock(&outer);
	shared->stall_ns = now() - begin;
	pthread_mutex_unlock(&outer);
	return NULL;
}

static void chain_locks(void)
{
	void *(*bodies[])(void *) = { hold_inner, hold_outer, want_outer };
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		if (pthread_create(&threads[i], NULL, bodies[i], NULL))
			errx(1, "cannot start a thread");
	for (int i = 2; i >= 0; i--)
		pthread_join(threads[i], NULL);
}

static void disturb_watcher(const char *kind)
{
	bool in_cgroup = !strcmp(kind, "quota") || !strcmp(kind, "crowded");
	pid_t victim = start(in_cgroup ? watch_clock_in_cgroup : watch_clock, "victim", 1);
	long long capped = 0;

	await(&shared->victim);
	if (!strcmp(kind, "hog")) {
		finish(start(hog, "hog", 1));
		/* The victim reads its clock first, or the others' exits count as its stall. */
		usleep(length_ns / 10000);
	} else if (!strcmp(kind, "cap")) {
		write_to(argument, "/scaling_max_freq", 600000);
		capped = -now();
		usleep(length_ns / 1000);
		write_to(argument, "/scaling_max_freq", 1800000);
		capped += now();
		usleep(length_ns / 10000);
	} else {
		if (!in_cgroup)
			write_to(argument, "", length_ns / MS);
		usleep(length_ns / 1000);
	}
	shared->over = true;
	finish(victim);
	shared->stall_ns = capped ?: shared->stall_ns;
}

int main(int argc, char **argv)
{
	pid_t innocent;

	if (argc < 3)
		errx(2, "usage: KIND MS [ARGUMENT]");
	length_ns = strtol(argv[2], NULL, 10) * MS;
	argument = argv[3];
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (shared == MAP_FAILED)
		err(1, "mmap");
	become("planter", 0);
	innocent = start(stay_busy, "innocent", !strcmp(argv[1], "crowded"));
	usleep(30000);
	if (!strcmp(argv[1], "lock"))
		chain_locks();
	else if (!strcmp(argv[1], "disk"))
		finish(start(read_block, "victim", 1));
	else
		disturb_watcher(argv[1]);
	shared->over = true;
	finish(innocent);
	printf("{\"victim\": %d, \"culprit\": %d, \"middle\": %d, \"ns\": %lld}\n", shared->victim,
	       shared->culprit, shared->middle, shared->stall_ns);
	return 0;
}
