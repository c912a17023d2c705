/* SPDX-License-Identifier: MIT */
/* A thread of workload, and the steps that its actions share. */
#ifndef RUBATO_WORKLOAD_THREAD_H
#define RUBATO_WORKLOAD_THREAD_H

#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define MIB (1L << 20)
#define PAGES_PER_ROUND 16

/* Keeps its own name and code, however much it is like another. */
#if __has_attribute(noipa)
#define NAMED static __attribute__((noipa))
#else
#define NAMED static __attribute__((noinline))
#endif
#define INLINED static inline __attribute__((always_inline))

struct thread {
	char name[16];
	const struct action *action;
	long amount;
	long pause_ms;
	int fd; /* of PATH */
	int socket;
	int ring_fd;
	struct io_uring_params ring;
	char *rings;
	char *memory;
	long rounds;
	pthread_t id;
};

static atomic_bool over;

static double clock_ms(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

INLINED void compute(double ms)
{
	double end = clock_ms(CLOCK_MONOTONIC) + ms;

	while (clock_ms(CLOCK_MONOTONIC) < end) {
		for (int i = 0; i < 50000; i++)
			__asm__ volatile("");
#ifdef __x86_64__
		/* An emulator that counts instructions turns to the next CPU at a pause. */
		__builtin_ia32_pause();
#endif
	}
}

INLINED char *map(long size, int flags, int fd)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

INLINED void read_random_pages(struct thread *thread)
{
	for (int i = 0; i < PAGES_PER_ROUND; i++)
		(void)*(volatile char *)&thread->memory[random() % (thread->amount * MIB)];
}

INLINED void nap(long ms)
{
	if (usleep(ms * 1000))
		err(1, "usleep");
}

static void map_zeroes(struct thread *thread)
{
	thread->memory = map(thread->amount * MIB, MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

static void fill_heap(struct thread *thread)
{
	map_zeroes(thread);
	madvise(thread->memory, thread->amount * MIB, MADV_NOHUGEPAGE);
	for (long at = 0; at < thread->amount * MIB; at += PAGE)
		thread->memory[at] = 1;
}

static void map_file(struct thread *thread)
{
	thread->memory = map(thread->amount * MIB, 0, thread->fd);
	madvise(thread->memory, thread->amount * MIB, MADV_RANDOM);
}

static void bypass_cache(struct thread *thread)
{
	thread->memory = map(PAGE, MAP_ANONYMOUS | MAP_POPULATE, -1);
	if (fcntl(thread->fd, F_SETFL, O_DIRECT))
		err(1, "O_DIRECT");
}

#endif
