// SPDX-License-Identifier: MIT
/*
 * Waits of every kind, each in a function of its own, with no frame pointers.
 *
 *   long-waits each DISK    once each for 30 ms, on one CPU: nap(), read_pipe(), take_lock(),
 *                           read_disk() and be_preempted(). chat() has 100 short waits
 *   long-waits deadlock     threads "left" and "right" each want the other's lock. Prints "stuck"
 *   long-waits naps COUNT   naps of 100 us, while another thread does a fixed amount of work
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#pragma GCC optimize("no-optimize-sibling-calls")

#define KEPT __attribute__((__noinline__, __used__, __noipa__)) static
#define LONG_US 30000
#define CHATS 100
#define BLOCK 4096
#define WORK_FOR_NAP 60000

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t both;
static int there[2], back[2];
static volatile bool hog_is_done;
static volatile long sink;

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(1, "cannot start a thread");
	return thread;
}

static void put(int *pipe)
{
	if (write(pipe[1], "", 1) != 1)
		err(1, "write");
}

static void get(int *pipe)
{
	if (read(pipe[0], &(char){ 0 }, 1) != 1)
		err(1, "read");
}

KEPT void nap(void)
{
	usleep(LONG_US);
}

KEPT void *feed_pipe(void *unused)
{
	prctl(PR_SET_NAME, "feeder");
	usleep(LONG_US);
	put(there);
	return NULL;
}

KEPT void read_pipe(void)
{
	get(there);
}

KEPT void *hold_lock(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	pthread_mutex_lock(locks);
	pthread_barrier_wait(&both);
	usleep(LONG_US);
	pthread_mutex_unlock(locks);
	return NULL;
}

KEPT void take_lock(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
}

KEPT void read_disk(int disk)
{
	static char block[BLOCK] __attribute__((aligned(BLOCK)));

	if (read(disk, block, BLOCK) != BLOCK)
		err(1, "cannot read the disk");
}

static void *hog(void *unused)
{
	clock_t end;

	prctl(PR_SET_NAME, "hog");
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		err(1, "sched_setscheduler");
	usleep(2000);
	for (end = clock() + LONG_US; clock() < end;)
		continue;
	hog_is_done = true;
	return NULL;
}

KEPT void be_preempted(void)
{
	while (!hog_is_done)
		continue;
}

static void *answer(void *unused)
{
	prctl(PR_SET_NAME, "partner");
	for (int i = 0; i < CHATS; i++) {
		get(there);
		put(back);
	}
	return NULL;
}

KEPT void chat(void)
{
	for (int i = 0; i < CHATS; i++) {
		put(there);
		get(back);
	}
}

static void wait_in_each_way(const char *path)
{
	int disk = open(path, O_RDONLY | O_DIRECT);
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(sched_getcpu(), &only);
	if (disk < 0 || pipe(there) || pipe(back) || sched_setaffinity(0, sizeof(only), &only))
		err(1, "cannot set up");
	nap();
	start(feed_pipe, NULL);
	read_pipe();
	start(hold_lock, NULL);
	pthread_barrier_wait(&both);
	take_lock(locks);
	read_disk(disk);
	start(hog, NULL);
	be_preempted();
	start(answer, NULL);
	chat();
}

KEPT void *lock_both(void *name)
{
	int first = !strcmp(name, "left");

	prctl(PR_SET_NAME, name);
	pthread_mutex_lock(&locks[first]);
	pthread_barrier_wait(&both);
	take_lock(&locks[!first]);
	return NULL;
}

KEPT void deadlock(void)
{
	pthread_t left = start(lock_both, "left");

	start(lock_both, "right");
	usleep(10 * LONG_US);
	puts("stuck");
	fflush(stdout);
	pthread_join(left, NULL);
}

static void *work(void *count)
{
	for (long i = *(long *)count * WORK_FOR_NAP; i; i--)
		sink = i;
	return NULL;
}

/* The work keeps the CPU busy, so that what an interrupt does is charged to a task. */
static void nap_often(long count)
{
	pthread_t worker = start(work, &count);

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		err(1, "sched_setscheduler");
	for (long i = 0; i < count; i++)
		usleep(100);
	pthread_join(worker, NULL);
}

int main(int argc, char **argv)
{
	pthread_barrier_init(&both, NULL, 2);
	if (argc == 3 && !strcmp(argv[1], "each"))
		wait_in_each_way(argv[2]);
	else if (argc == 2 && !strcmp(argv[1], "deadlock"))
		deadlock();
	else if (argc == 3 && !strcmp(argv[1], "naps"))
		nap_often(strtol(argv[2], NULL, 10));
	else
		errx(2, "usage: long-waits each DISK | deadlock | naps COUNT");
	return 0;
}
