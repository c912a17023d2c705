/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The writer's side of the ring: the fast path, and what the host must supply. See ring.h. */
#ifndef RUBATO_COMMON_RING_WRITE_H
#define RUBATO_COMMON_RING_WRITE_H

#include "common/ring.h"

struct cgroup;
struct task_struct;

/*
 * Reads the counter. Returns false if ring->last no longer holds, however young it is. `steady`
 * is a constant: true if the caller knows that this ring has the host's cheapest kind of counter.
 */
static __always_inline bool rubato_host_counter(struct rubato_ring *ring, u64 *now, bool steady);
static __always_inline const struct task_struct *rubato_host_current(void);
static __always_inline s32 rubato_host_task_id(const struct task_struct *task);
/* Changes with anything that rubato_host_task_describe() would write. */
static __always_inline u64 rubato_host_task_key(const struct task_struct *task);
void rubato_host_task_describe(const struct task_struct *task, struct rubato_task_record *record);
/* NULL for the root. A cgroup's id and path never change. */
struct cgroup *rubato_host_task_cgroup(const struct task_struct *task, u64 *id);
/* Returns the path's size with the NUL, and stores it unless `path` is NULL. */
u32 rubato_host_cgroup_path(struct cgroup *cgroup, char *path);
void rubato_host_anchor(struct rubato_ring *ring, struct rubato_reading *reading);
/* Called for each record that misses the fast path, which one does every RUBATO_STAMP_RANGE. */
static __always_inline void rubato_host_slow_path(struct rubato_ring *ring, u64 now);
/* Called once newly sealed packets are published. It may write events. */
void rubato_host_sealed(struct rubato_ring *ring);

/* What to reserve room for. */
struct rubato_claim {
	u32 id;
	u32 size; /* of the payload, and of any attached records with their short headers */
	const struct task_struct *other; /* a task that the payload refers to, or NULL */
	bool switches; /* `other` is the context from here on */
};

struct rubato_slot {
	u8 *payload;
	u64 counter;
	u32 next;
	bool owner;
};

/* Returns false, with the loss counted, if there is no room. */
bool rubato_ring_reserve_slow(struct rubato_ring *ring, const struct rubato_claim *claim,
			      struct rubato_slot *slot);
void rubato_ring_publish(struct rubato_ring *ring);

static __always_inline u64 *rubato_ring_named(struct rubato_ring *ring,
					      const struct task_struct *task)
{
	return &ring->named[(u32)rubato_host_task_id(task) % RUBATO_NAMED_TASKS];
}

/*
 * The common case: the outermost writer adds an event with a short id to an open packet that
 * needs no bookkeeping first. Returns false, having changed nothing, in any other.
 */
static __always_inline bool rubato_ring_reserve_fast(struct rubato_ring *ring,
						     const struct rubato_claim *claim,
						     struct rubato_slot *slot, bool steady)
{
	u32 start = READ_ONCE(ring->state.committed);
	u32 next = start + RUBATO_SHORT_HEADER + claim->size;
	u64 now, other = 0;

	/* What follows is checked by the compare-and-swap, so it must be read after `start`. */
	barrier();
	if (unlikely(!rubato_host_counter(ring, &now, steady) || now - ring->base >= ring->span))
		return false;
	if (unlikely((s32)(next - ring->end) >= 0))
		return false;
	if (unlikely(rubato_host_task_key(rubato_host_current()) != ring->task))
		return false;
	if (claim->other) {
		other = rubato_host_task_key(claim->other);
		if (unlikely(*rubato_ring_named(ring, claim->other) != other + ring->salt))
			return false;
	}
	if (unlikely(cmpxchg_local(&ring->state.head, start, next) != start))
		return false;
	barrier();

	if (claim->switches)
		ring->task = other;
	ring->state.written++;
	slot->payload = rubato_record_put_short(ring->data + (start & ring->mask), claim->id, now);
	slot->counter = now;
	slot->next = next;
	slot->owner = true;
	return true;
}

/* For any record. */
static __always_inline bool rubato_ring_reserve(struct rubato_ring *ring,
						const struct rubato_claim *claim,
						struct rubato_slot *slot)
{
	if (claim->id >= RUBATO_ID_FIRST_EVENT && claim->id < RUBATO_ID_WIDE &&
	    rubato_ring_reserve_fast(ring, claim, slot, false))
		return true;
	return rubato_ring_reserve_slow(ring, claim, slot);
}

/*
 * Moves committed to `position`. Returns true if the caller still owns the ring, because nested
 * writers have gone further.
 *
 * If head was at `position` the store gives the ring up, and an interrupt may own it, write and
 * publish before head is read here. Then committed has moved as well.
 */
static __always_inline bool rubato_ring_advance(struct rubato_ring *ring, u32 position)
{
	/* Pairs with the acquire in rubato_ring_view(). */
	smp_store_release(&ring->state.committed, position);
	barrier();
	if (likely(READ_ONCE(ring->state.head) == position))
		return false;
	barrier();
	return READ_ONCE(ring->state.committed) == position;
}

static __always_inline void rubato_ring_commit(struct rubato_ring *ring,
					       const struct rubato_slot *slot)
{
	if (slot->owner && rubato_ring_advance(ring, slot->next))
		rubato_ring_publish(ring);
}

#endif
