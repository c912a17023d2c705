/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The writer's side of the ring: the fast path, and what the host must supply. See ring.h. */
#ifndef RUBATO_COMMON_RING_WRITE_H
#define RUBATO_COMMON_RING_WRITE_H

#include "common/ring.h"

struct cgroup;
struct task_struct;

/* Fails if the ring's counter is not the steady one, or if ring->last no longer holds. */
static __always_inline bool rubato_host_steady_count(struct rubato_ring *ring, u64 *count);
static __always_inline u64 rubato_host_count(struct rubato_ring *ring);
/*
 * Whether ring->last holds, its age apart, for a count that was read before this call. False for
 * the steady counter, whose values `extended` does not follow.
 */
static __always_inline bool rubato_host_anchor_holds(struct rubato_ring *ring);
/* rubato_ring_read_counter(), with the raw clock. Also fails if the record cannot hold that. */
bool rubato_host_sighting(struct rubato_ring *ring, u64 *now,
			  struct rubato_sighting_record *record);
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
/*
 * Called for each record that misses the fast path. One does every RUBATO_STAMP_RANGE, or in a
 * ring with sightings once in an anchor's lifetime.
 */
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
	u32 counter; /* its low bits */
	u32 next;
	bool owner;
};

/*
 * For a counter that is not steady: the position for a record, and in the upper half its counter's
 * low bits. If the fast path will not do, it is a position that head has left behind. Every
 * architecture returns this in registers, which is not so for a struct.
 */
u64 rubato_ring_moment(struct rubato_ring *ring);
/* Returns false, with the loss counted, if there is no room. */
bool rubato_ring_reserve_slow(struct rubato_ring *ring, const struct rubato_claim *claim,
			      struct rubato_slot *slot);
void rubato_ring_publish(struct rubato_ring *ring);

/* The first value from `last` on that ends in the bits of `count`. Below `last` after a reset. */
static __always_inline u64 rubato_ring_extend(const struct rubato_ring *ring, u64 last, u64 count)
{
	return last + ((count - last) & ring->count_mask);
}

/* `last` is what `extended` was before the count was read. Whatever fails here takes an anchor. */
static __always_inline bool rubato_ring_accept_count(struct rubato_ring *ring, u64 last, u64 count,
						     u64 *now)
{
	barrier();
	*now = rubato_ring_extend(ring, last, count + ring->last.offset);
	if (unlikely(*now < last))
		return false;
	if (unlikely(!rubato_host_anchor_holds(ring)))
		return false;
	return likely(cmpxchg64_local(&ring->extended, last, *now) == last);
}

static __always_inline bool rubato_ring_read_counter(struct rubato_ring *ring, u64 *now)
{
	u64 last = READ_ONCE(ring->extended);

	barrier();
	return rubato_ring_accept_count(ring, last, rubato_host_count(ring), now);
}

static __always_inline u64 *rubato_ring_named(struct rubato_ring *ring,
					      const struct task_struct *task)
{
	return &ring->named[(u32)rubato_host_task_id(task) % RUBATO_NAMED_TASKS];
}

/*
 * The common case: the outermost writer adds an event with a short id to an open packet that
 * needs no bookkeeping first. Returns false, with nothing reserved, in any other.
 */
static __always_inline bool rubato_ring_reserve_fast(struct rubato_ring *ring,
						     const struct rubato_claim *claim,
						     struct rubato_slot *slot)
{
	u32 start = READ_ONCE(ring->state.committed), next, now;
	u64 count, other = 0;

	/* What follows is checked by the compare-and-swap, so it must be read after `start`. */
	barrier();
	if (likely(rubato_host_steady_count(ring, &count))) {
		count -= ring->base_count;
		if (unlikely(count >= ring->span))
			return false;
		now = ring->base + count;
	} else {
		u64 moment = rubato_ring_moment(ring);

		start = moment;
		now = moment >> 32;
	}
	next = start + RUBATO_SHORT_HEADER + claim->size;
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
	slot->payload = rubato_record_put_short((u8 *)(ring->origin + start), claim->id, now);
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
	    rubato_ring_reserve_fast(ring, claim, slot))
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
	/* Only this CPU writes head, and the barriers keep the one load in its place. */
	barrier();
	if (likely(ring->state.head == position))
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
