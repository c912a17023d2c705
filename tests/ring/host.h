/* SPDX-License-Identifier: MIT */
/* The ring in user space. The file that includes this defines host_read_counter(). */
#ifndef RUBATO_TESTS_RING_HOST_H
#define RUBATO_TESTS_RING_HOST_H

#include <stdlib.h>

#include "common/ring.c" /* NOLINT(bugprone-suspicious-include) */
#include "common/ring_read.c" /* NOLINT(bugprone-suspicious-include) */

#define HOST_LIFETIME (4 * RUBATO_STAMP_RANGE)
#define HOST_SPACING 8000

/* The members that the module's key is made of. */
struct task_struct {
	s32 tid;
	u64 start;
	u64 cgroup;
	union {
		char comm[RUBATO_COMM_SIZE];
		u64 words[2];
	};
};

static __thread const struct task_struct *host_task;
static u32 host_generation;

/* Unless it is steady, the counter has 32 bits and needs sightings. */
static bool host_steady = true;

static __always_inline u64 host_read_counter(void);

static __always_inline u64 rubato_host_count(struct rubato_ring *ring)
{
	return host_read_counter() & ring->count_mask;
}

static __always_inline bool rubato_host_anchor_holds(struct rubato_ring *ring)
{
	return !host_steady && READ_ONCE(host_generation) == ring->last.generation;
}

static __always_inline bool rubato_host_steady_count(struct rubato_ring *ring, u64 *count)
{
	if (!host_steady || READ_ONCE(host_generation) != ring->last.generation)
		return false;
	*count = host_read_counter();
	return true;
}

/* The raw clock is the counter itself. */
bool rubato_host_sighting(struct rubato_ring *ring, u64 *now, struct rubato_sighting_record *record)
{
	if (!rubato_ring_read_counter(ring, now))
		return false;
	*record = (struct rubato_sighting_record){ .raw_ns = *now };
	return true;
}

static __always_inline const struct task_struct *rubato_host_current(void)
{
	return host_task;
}

static __always_inline s32 rubato_host_task_id(const struct task_struct *task)
{
	return task->tid;
}

static __always_inline u64 rubato_host_task_key(const struct task_struct *task)
{
	const u64 k = 0x61c88647;
	u64 key = (u32)task->tid * (u32)k + task->words[0];

	return ((key * k ^ task->words[1]) + task->start) ^ task->cgroup;
}

void rubato_host_task_describe(const struct task_struct *task, struct rubato_task_record *record)
{
	*record = (struct rubato_task_record){ task->tid, task->tid, task->start, task->cgroup };
	memcpy(record->comm, task->comm, sizeof(record->comm));
}

struct cgroup *rubato_host_task_cgroup(const struct task_struct *task, u64 *id)
{
	*id = task->cgroup;
	return task->cgroup ? (void *)task : NULL;
}

u32 rubato_host_cgroup_path(struct cgroup *cgroup, char *path)
{
	static const char name[] = "/some/cgroup";

	if (path)
		memcpy(path, name, sizeof(name));
	return sizeof(name);
}

void rubato_host_anchor(struct rubato_ring *ring, struct rubato_reading *reading)
{
	u64 last;

	*reading = (struct rubato_reading){ .generation = READ_ONCE(host_generation),
					    .spacing = host_steady ? 0 : HOST_SPACING,
					    .lifetime = HOST_LIFETIME };
	do {
		last = READ_ONCE(ring->extended);
		barrier();
		reading->anchor.counter = rubato_ring_extend(ring, last, rubato_host_count(ring));
	} while (cmpxchg64_local(&ring->extended, last, reading->anchor.counter) != last);
	reading->anchor.boot_ns = reading->anchor.counter;
}

static __always_inline void rubato_host_slow_path(struct rubato_ring *ring, u64 now)
{
}

void rubato_host_sealed(struct rubato_ring *ring)
{
}

static struct rubato_ring *host_ring_create(u32 subbuf_size, u32 subbuf_count, bool overwrites)
{
	static const u8 uuid[RUBATO_UUID_SIZE] = { 1 };
	struct rubato_ring *ring = malloc(sizeof(*ring));
	struct rubato_ring_config config = {
		.data = calloc(subbuf_count, subbuf_size),
		.nested = calloc(subbuf_count, sizeof(u32)),
		.subbuf_size = subbuf_size,
		.subbuf_count = subbuf_count,
		.overwrites = overwrites,
		.uuid = uuid,
		.count_bits = host_steady ? 64 : 32,
	};

	if (!ring || !config.data || !config.nested)
		abort();
	rubato_ring_init(ring, &config);
	return ring;
}

static void host_ring_free(struct rubato_ring *ring)
{
	free(ring->data);
	free(ring->nested);
	free(ring);
}

#endif
