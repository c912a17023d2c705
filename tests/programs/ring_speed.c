// SPDX-License-Identifier: MIT
/*
 * ring_speed bare|ring THREADS
 *
 * Prints the nanoseconds that an event with eight bytes takes each thread, the best of many runs:
 * through the ring, or as a bare counter read and store into as much memory.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "tests/ring/host.h"

#define SUBBUF (256U << 10)
#define SUBBUFS 16U
#define EVENTS 1000000
#define RUNS 40
#define THREADS_MAX 64

static pthread_barrier_t together;
static bool bare;

static __always_inline u64 host_read_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
#endif
}

/* Neither is inlined, as no probe is. */
static __attribute__((noinline)) void store_bare(struct rubato_ring *ring, u64 value)
{
	u64 record[] = { host_read_counter(), value };

	memcpy(ring->data + (ring->state.head & ring->mask), record, sizeof(record));
	ring->state.head += sizeof(record);
}

static __attribute__((noinline)) void store_slowly(struct rubato_ring *ring, u64 value)
{
	const struct rubato_claim claim = { RUBATO_ID_FIRST_FREE, sizeof(value) };
	struct rubato_slot slot;

	if (!rubato_ring_reserve_slow(ring, &claim, &slot))
		return;
	memcpy(slot.payload, &value, sizeof(value));
	rubato_ring_commit(ring, &slot);
}

static __attribute__((noinline)) void store_in_ring(struct rubato_ring *ring, u64 value)
{
	const struct rubato_claim claim = { RUBATO_ID_FIRST_FREE, sizeof(value) };
	struct rubato_slot slot;

	if (unlikely(!rubato_ring_reserve_fast(ring, &claim, &slot)))
		return store_slowly(ring, value);
	memcpy(slot.payload, &value, sizeof(value));
	rubato_ring_commit(ring, &slot);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *write_events(void *result)
{
	static const struct task_struct task = { .tid = 1, .comm = "speed" };
	struct rubato_ring *ring = host_ring_create(SUBBUF, SUBBUFS, true);
	double *best = result;

	host_task = &task;
	*best = 1e9;
	for (int run = 0; run < RUNS; run++) {
		double start, took;

		pthread_barrier_wait(&together);
		start = now_ns();
		for (u64 i = 0; i < EVENTS; i++)
			bare ? store_bare(ring, i) : store_in_ring(ring, i);
		took = (now_ns() - start) / EVENTS;
		*best = took < *best ? took : *best;
	}
	if (!bare && ring->state.written != (u64)RUNS * EVENTS)
		errx(1, "the ring lost events");
	host_ring_free(ring);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	pthread_t threads[THREADS_MAX];
	double results[THREADS_MAX], sum = 0;

	if (count < 1 || count > THREADS_MAX)
		errx(2, "usage: ring_speed bare|ring THREADS");
	bare = !strcmp(argv[1], "bare");
	pthread_barrier_init(&together, NULL, count);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, write_events, &results[i]))
			errx(1, "cannot start a thread");
	for (int i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		sum += results[i];
	}
	printf("%.2f\n", sum / (double)count);
	return 0;
}
