// SPDX-License-Identifier: MIT
/*
 * lock-and-naps MS: the main thread waits that long for a mutex in take_lock(), and then naps 50
 * times for 3 ms in take_naps(). It prints the nanoseconds that each took.
 */
#pragma GCC optimize("no-optimize-sibling-calls")

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((__noinline__, __used__, __noclone__)) static

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;

KEPT void *hold_lock(void *ms)
{
	pthread_setname_np(pthread_self(), "holder");
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&locked);
	usleep(strtol(ms, NULL, 10) * 1000);
	pthread_mutex_unlock(&lock);
	return NULL;
}

KEPT void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

KEPT void take_naps(void)
{
	for (int i = 0; i < 50; i++)
		usleep(3000);
}

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
	long long start, middle;
	pthread_t holder;

	if (argc != 2)
		errx(2, "usage: lock-and-naps MS");
	pthread_barrier_init(&locked, NULL, 2);
	if (pthread_create(&holder, NULL, hold_lock, argv[1]))
		errx(1, "cannot start a thread");
	pthread_barrier_wait(&locked);
	start = now_ns();
	take_lock();
	middle = now_ns();
	take_naps();
	printf("%lld %lld\n", middle - start, now_ns() - middle);
	return pthread_join(holder, NULL);
}
