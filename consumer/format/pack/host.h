/* SPDX-License-Identifier: MIT */
/* What the ring asks of a packer, and the inline way to put an event. It is for tight loops only. */
#ifndef RUBATO_PACK_HOST_H
#define RUBATO_PACK_HOST_H

#include "common/ring_write.h"
#include "consumer/format/pack/packer.h"

/* The ring asks for the current task without saying whose. */
extern __thread const struct packed_task *packer_current __attribute__((tls_model("initial-exec")));

static inline struct packer *packer_of(struct rubato_ring *ring)
{
	return (struct packer *)ring;
}

static inline const struct packed_task *packed_task_of(const struct task_struct *task)
{
	return (const struct packed_task *)task;
}

static __always_inline bool rubato_host_steady_count(struct rubato_ring *ring, u64 *count)
{
	*count = packer_of(ring)->now;
	return true;
}

static __always_inline u64 rubato_host_count(struct rubato_ring *ring)
{
	return packer_of(ring)->now;
}

static __always_inline bool rubato_host_anchor_holds(struct rubato_ring *ring)
{
	return false;
}

static __always_inline const struct task_struct *rubato_host_current(void)
{
	return (const struct task_struct *)packer_current;
}

static __always_inline s32 rubato_host_task_id(const struct task_struct *task)
{
	return packed_task_of(task)->record.tid;
}

static __always_inline u64 rubato_host_task_key(const struct task_struct *task)
{
	return packed_task_of(task)->key;
}

static __always_inline void rubato_host_slow_path(struct rubato_ring *ring, u64 now)
{
}

static __always_inline void packer_move_to(struct packer *packer, u64 time)
{
	if (likely(time >= packer->now))
		packer->now = time;
	else
		packer->raised++;
}

/* Takes room for a payload of `size` bytes, which rubato_ring_commit() then publishes. */
static __always_inline bool packer_reserve(struct packer *packer, const struct packed_event *event,
					   u32 size, struct rubato_slot *slot)
{
	const struct rubato_claim claim = { event->id, size, (const void *)event->other,
					    event->switches };

	packer_move_to(packer, event->time);
	packer_current = event->task ?: &packer->idle;
	return rubato_ring_reserve(&packer->ring, &claim, slot);
}

/*
 * Several events in one reservation, each with a short header and in the ring's present context.
 * Nothing interrupts a packer, so they can be written first, into room that the open packet has.
 */
struct packer_run {
	u8 *start;
	u8 *last; /* an event may begin here at the latest */
	u64 until; /* and have this time */
};

/* For events from `time` on, of at most `room` bytes each. Fails if not even one would do. */
static __always_inline bool packer_begin_run(const struct packer *packer, u64 time, u32 room,
					     struct packer_run *run)
{
	const struct rubato_ring *ring = &packer->ring;
	u32 left = ring->end - ring->state.committed;

	if (time < packer->now || !ring->span || left <= room)
		return false;
	run->start = (u8 *)(ring->origin + ring->state.committed);
	run->last = run->start + left - room - 1;
	run->until = ring->base_count + ring->span - 1;
	return true;
}

static __always_inline bool packer_has_named(struct packer *packer, const struct packed_task *task)
{
	return *rubato_ring_named(&packer->ring, (const void *)task) ==
	       task->key + packer->ring.salt;
}

static __always_inline void packer_end_run(struct packer *packer, u32 size, u32 events, u64 time)
{
	struct rubato_ring *ring = &packer->ring;

	packer->now = time;
	WRITE_ONCE(ring->state.head, ring->state.committed + size);
	barrier();
	ring->state.written += events;
	rubato_ring_advance(ring, ring->state.head);
}

#endif
