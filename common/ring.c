// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The ring's writers, the fast path apart. ring.h has the design; a host includes this file. */
#include "common/ring_position.h"
#include "common/ring_write.h"

#define TASK_RECORD (RUBATO_SHORT_HEADER + sizeof(struct rubato_task_record))
#define CONTEXT_RECORD (RUBATO_SHORT_HEADER + sizeof(struct rubato_context_record))
#define CGROUP_RECORD (RUBATO_SHORT_HEADER + sizeof(struct rubato_cgroup_record))
#define SIGHTING_RECORD (RUBATO_SHORT_HEADER + sizeof(struct rubato_sighting_record))
#define WIDENING (RUBATO_WIDE_HEADER - RUBATO_SHORT_HEADER)
/* Keys and ids can differ by little, so no few steps may add up to a small number. */
#define SALT_STEP 0x9e3779b97f4a7c15ULL
/* The most that an event needs beside its payload. */
#define OVERHEAD_MAX                                                                   \
	(sizeof(struct rubato_packet_header) +                                         \
	 2 * (TASK_RECORD + CGROUP_RECORD + RUBATO_CGROUP_PATH_MAX) + CONTEXT_RECORD + \
	 RUBATO_WIDE_HEADER)

static struct rubato_packet_header *header_at(const struct rubato_ring *ring, u32 position)
{
	return (void *)(ring->data + (subbuf_start(ring, position) & ring->mask));
}

static u32 *nested_at(const struct rubato_ring *ring, u32 position)
{
	return &ring->nested[whole_subbufs(ring, (s32)(position & ring->mask))];
}

void rubato_ring_init(struct rubato_ring *ring, const struct rubato_ring_config *config)
{
	memset(ring, 0, sizeof(*ring));
	ring->state.subbuf_size = config->subbuf_size;
	ring->state.size = config->subbuf_size * config->subbuf_count;
	ring->state.overwrites = config->overwrites;
	ring->data = config->data;
	ring->mask = ring->state.size - 1;
	ring->nested = config->nested;
	ring->count_mask = ~0ULL >> (64 - config->count_bits);
	ring->has_tasks = config->channel == RUBATO_CHANNEL_EVENTS;

	ring->blank.magic = RUBATO_PACKET_MAGIC;
	memcpy(ring->blank.uuid, config->uuid, RUBATO_UUID_SIZE);
	ring->blank.channel = config->channel;
	ring->blank.version = RUBATO_FORMAT_VERSION;
	ring->blank.cpu = config->cpu;
	rubato_packet_set_size(&ring->blank, sizeof(ring->blank));
}

void rubato_ring_drop(struct rubato_ring *ring, u64 count)
{
	u64 lost;

	do
		lost = READ_ONCE(ring->state.lost);
	while (cmpxchg64_local(&ring->state.lost, lost, lost + count) != lost);
}

/* Publishing: the owner only. */

static void forget_span(struct rubato_ring *ring)
{
	ring->span = 0;
	ring->until = 0;
}

static void collect_nested(struct rubato_ring *ring, u32 position)
{
	u32 *nested = nested_at(ring, position);
	u32 count;

	do
		count = READ_ONCE(*nested);
	while (count && cmpxchg_local(nested, count, 0) != count);
	ring->state.written += count;
}

/* Completes the header of the packet after the last sealed one. */
static void fill_counts(const struct rubato_ring *ring, struct rubato_packet_header *header)
{
	/* An interrupted opener reads the losses later than the next packet's opener did. */
	if (header->lost < ring->state.sealed_lost)
		header->lost = ring->state.sealed_lost;
	header->sequence = ring->state.sealed + 1;
	header->written = ring->state.written;
	header->events = ring->state.written - ring->state.sealed_written;
	header->checksum = rubato_packet_checksum(header);
}

static void seal(struct rubato_ring *ring, u32 position)
{
	struct rubato_packet_header *header = header_at(ring, position);

	collect_nested(ring, position);
	fill_counts(ring, header);
	ring->state.sealed_written = header->written;
	ring->state.sealed_lost = header->lost;
	WRITE_ONCE(ring->state.sealed, header->sequence);
}

/* All below head is complete: whoever interrupted the owner has returned. */
void rubato_ring_publish(struct rubato_ring *ring)
{
	u32 position = subbuf_start(ring, ring->state.committed);
	bool sealed = false;
	u32 head;

	do {
		head = READ_ONCE(ring->state.head);
		barrier();
		for (; position != subbuf_start(ring, head); position += ring->state.subbuf_size) {
			seal(ring, position);
			sealed = true;
		}
		collect_nested(ring, position);
		forget_span(ring);
		ring->task = 0;
		ring->salt += SALT_STEP;
	} while (rubato_ring_advance(ring, head));

	if (sealed)
		rubato_host_sealed(ring);
}

/* Reserving */

/* Returns false if a writer came in between. `start` was read before anything that it guards. */
static bool move_head(struct rubato_ring *ring, u32 start, u32 next)
{
	barrier();
	if (cmpxchg_local(&ring->state.head, start, next) != start)
		return false;
	/*
	 * A reader that sees a store of ours to a lapped sub-buffer must see head too. Pairs with
	 * the first barrier in rubato_ring_view().
	 */
	smp_wmb();
	barrier();
	return true;
}

static u32 read_head(const struct rubato_ring *ring, bool *owner)
{
	u32 head = READ_ONCE(ring->state.head);

	barrier();
	*owner = head == READ_ONCE(ring->state.committed);
	barrier();
	return head;
}

static bool may_open(const struct rubato_ring *ring, u32 start)
{
	u32 tail;

	/* Pairs with rubato_ring_pin(). */
	if (ring->state.overwrites && !smp_load_acquire(&ring->pinned))
		tail = subbuf_start(ring, READ_ONCE(ring->state.committed));
	else /* Pairs with rubato_ring_release(): the reader is done before we store. */
		tail = smp_load_acquire(&ring->state.released);
	return start - tail < ring->state.size;
}

/* The owner only. */
static void cache_anchor(struct rubato_ring *ring, const struct rubato_reading *reading)
{
	ring->last = *reading;
	ring->anchored = ring->state.written;
	rubato_pace_note(&ring->pace, reading->anchor.counter, reading->spacing,
			 reading->anchor.flags & RUBATO_ANCHOR_BREAK);
}

/* Does nothing if head has left `start`. */
static void close_packet(struct rubato_ring *ring, u32 start, bool owner)
{
	struct rubato_packet_header *header = header_at(ring, start);
	struct rubato_reading reading;

	rubato_host_anchor(ring, &reading);
	if (!move_head(ring, start, subbuf_start(ring, start) + ring->state.subbuf_size))
		return;
	rubato_packet_set_size(header, subbuf_offset(ring, start));
	header->end = reading.anchor;
	if (owner) {
		cache_anchor(ring, &reading);
		rubato_ring_publish(ring);
	}
}

/* Time */

static bool within_lifetime(const struct rubato_ring *ring, u64 now)
{
	return now - ring->last.anchor.counter < ring->last.lifetime;
}

/* No record since the one at `base` has an earlier counter, even if it is a nested writer's. */
static bool needs_wide_header(const struct rubato_ring *ring, u64 now)
{
	return now - ring->base >= RUBATO_STAMP_RANGE;
}

/* The owner only, for a record at `now`. */
static void cache_span(struct rubato_ring *ring, u64 now)
{
	u64 left = ring->last.lifetime - (now - ring->last.anchor.counter);

	if (left > ring->pace.due - now)
		left = ring->pace.due - now;
	ring->base = now;
	ring->base_count = now - ring->last.offset;
	ring->span = left < RUBATO_STAMP_RANGE ? left : RUBATO_STAMP_RANGE;
	ring->until = now + ring->span;
}

static u64 moment_at(u32 position, u64 now)
{
	return (now << 32) + position;
}

/*
 * Writes a sighting at `start`, which committed was at. Returns the moment just past it, whose
 * whole counter is then `base`, or else one that head has left behind.
 */
static __attribute__((__noinline__)) u64 take_sighting(struct rubato_ring *ring, u32 start)
{
	const u64 none = moment_at(start - 1, 0);
	struct rubato_sighting_record record;
	u8 *at = ring->data + (start & ring->mask);
	u32 offset = subbuf_offset(ring, start), next;
	bool wide;
	u64 now;

	if (!ring->last.spacing || !offset ||
	    offset + SIGHTING_RECORD + WIDENING >= ring->state.subbuf_size)
		return none;
	if (!rubato_host_sighting(ring, &now, &record) || !within_lifetime(ring, now))
		return none;
	wide = needs_wide_header(ring, now);
	next = start + SIGHTING_RECORD + (wide ? WIDENING : 0);
	if (!move_head(ring, start, next))
		return none;

	at = wide ? rubato_record_put_wide(at, RUBATO_ID_SIGHTING, now) :
		    rubato_record_put_short(at, RUBATO_ID_SIGHTING, now);
	memcpy(at, &record, sizeof(record));
	rubato_pace_note(&ring->pace, now, ring->last.spacing, false);
	cache_span(ring, now);
	if (rubato_ring_advance(ring, next))
		rubato_ring_publish(ring);
	return moment_at(next, now);
}

/* An event that is going to miss the fast path anyway takes its sighting on the slow one. */
static __attribute__((__noinline__)) u64 moment_past_span(struct rubato_ring *ring, u64 now)
{
	u32 start = READ_ONCE(ring->state.committed);

	barrier();
	if (within_lifetime(ring, now) && rubato_host_task_key(rubato_host_current()) == ring->task)
		return take_sighting(ring, start);
	return moment_at(start - 1, 0);
}

u64 rubato_ring_moment(struct rubato_ring *ring)
{
	u64 last = READ_ONCE(ring->extended), count, now;
	u32 start;

	barrier();
	count = rubato_host_count(ring);
	barrier();
	start = READ_ONCE(ring->state.committed);
	if (!rubato_ring_accept_count(ring, last, count, &now))
		return moment_at(start - 1, 0);
	if (unlikely(now >= ring->until))
		return moment_past_span(ring, now);
	return moment_at(start, now);
}

/* Planning a reservation */

/* What a reservation says about one task. */
struct naming {
	const struct task_struct *task; /* NULL if the packet has named it */
	struct cgroup *cgroup; /* the same */
	u64 key;
	u64 cgroup_id;
};

/* The records that one reservation holds, in this order. */
struct plan {
	bool opens; /* the packet's header, with the anchor */
	bool anchors; /* else, an anchor record */
	struct naming other;
	struct naming task;
	bool sets_context;
	bool wide; /* the next record needs the whole counter */
	u32 start;
	u32 size;
	u64 now;
	struct rubato_reading reading;
};

/* For the owner. Returns false if it takes an anchor. A sighting moves the start. */
static bool plan_by_last_anchor(struct rubato_ring *ring, struct plan *plan)
{
	u32 past;

	if (rubato_host_steady_count(ring, &plan->now))
		plan->now += ring->last.offset;
	else if (!rubato_ring_read_counter(ring, &plan->now))
		return false;
	if (!within_lifetime(ring, plan->now))
		return false;
	if (plan->now < ring->pace.due)
		return true;
	past = take_sighting(ring, plan->start);
	if ((s32)(past - plan->start) < 0)
		return false;
	plan->start = past;
	plan->now = ring->base;
	return true;
}

static void plan_time(struct rubato_ring *ring, struct plan *plan, bool cached)
{
	if (cached && plan_by_last_anchor(ring, plan)) {
		plan->anchors = false;
		plan->wide = needs_wide_header(ring, plan->now);
		plan->size = 0;
		return;
	}
	rubato_host_anchor(ring, &plan->reading);
	plan->now = plan->reading.anchor.counter;
	plan->anchors = true;
	plan->wide = false;
	plan->size = plan->opens ? sizeof(struct rubato_packet_header) : RUBATO_ANCHOR_RECORD;
}

static u64 *named_cgroup(struct rubato_ring *ring, u64 id)
{
	return &ring->named_cgroups[id % RUBATO_NAMED_CGROUPS];
}

/* Returns the size of the records that it needs. */
static u32 plan_naming(struct rubato_ring *ring, const struct task_struct *task,
		       struct naming *naming, bool cached)
{
	if (cached && *rubato_ring_named(ring, task) == naming->key + ring->salt)
		return 0;
	naming->task = task;
	naming->cgroup = rubato_host_task_cgroup(task, &naming->cgroup_id);
	if (naming->cgroup && cached &&
	    *named_cgroup(ring, naming->cgroup_id) == naming->cgroup_id + ring->salt)
		naming->cgroup = NULL;
	if (!naming->cgroup)
		return TASK_RECORD;
	return TASK_RECORD + CGROUP_RECORD + rubato_host_cgroup_path(naming->cgroup, NULL);
}

static void plan_tasks(struct rubato_ring *ring, const struct rubato_claim *claim,
		       struct plan *plan, bool cached)
{
	const struct task_struct *task = rubato_host_current();

	plan->task = (struct naming){ .key = rubato_host_task_key(task) };
	plan->other = (struct naming){ .key = claim->other ? rubato_host_task_key(claim->other) :
							     0 };
	plan->sets_context = ring->has_tasks && (!cached || plan->task.key != ring->task);
	if (plan->sets_context)
		plan->size += plan_naming(ring, task, &plan->task, cached) + CONTEXT_RECORD;
	if (claim->other)
		plan->size += plan_naming(ring, claim->other, &plan->other, cached);
}

static void plan_event(const struct rubato_claim *claim, struct plan *plan)
{
	bool first = !plan->other.task && !plan->sets_context;

	plan->size += RUBATO_SHORT_HEADER + claim->size;
	if (claim->id >= RUBATO_ID_WIDE || (plan->wide && first))
		plan->size += WIDENING;
	if (plan->wide && !first)
		plan->size += WIDENING;
}

static u8 *put_header(u8 *at, u32 id, struct plan *plan)
{
	if (!plan->wide && id < RUBATO_ID_WIDE)
		return rubato_record_put_short(at, id, plan->now);
	plan->wide = false;
	return rubato_record_put_wide(at, id, plan->now);
}

static u8 *put_packet_header(struct rubato_ring *ring, u8 *at, struct plan *plan)
{
	struct rubato_packet_header *header = (void *)at;

	/* A cut that interrupted us has promised that this packet starts no earlier. */
	if (plan->now < ring->cut.counter) {
		plan->reading.anchor = ring->cut;
		plan->reading.lifetime = 0;
		plan->now = ring->cut.counter;
	}
	memcpy(header, &ring->blank, offsetof(struct rubato_packet_header, content_bits));
	header->lost = rubato_read_u64(&ring->state.lost);
	header->begin = plan->reading.anchor;
	return at + sizeof(*header);
}

static u8 *put_anchor(u8 *at, const struct rubato_anchor *anchor)
{
	rubato_record_put_wide(at, RUBATO_ID_ANCHOR, anchor->counter);
	memcpy(at + sizeof(u32), anchor, sizeof(*anchor));
	return at + RUBATO_ANCHOR_RECORD;
}

static u8 *put_naming(u8 *at, const struct naming *naming, struct plan *plan)
{
	if (naming->cgroup) {
		at = put_header(at, RUBATO_ID_CGROUP, plan);
		memcpy(at, &naming->cgroup_id, sizeof(naming->cgroup_id));
		at += sizeof(naming->cgroup_id);
		at += rubato_host_cgroup_path(naming->cgroup, (char *)at);
	}
	if (naming->task) {
		at = put_header(at, RUBATO_ID_TASK, plan);
		rubato_host_task_describe(naming->task, (void *)at);
		at += sizeof(struct rubato_task_record);
	}
	return at;
}

/* Writes all that the plan has before the event's payload. */
static u8 *put_records(struct rubato_ring *ring, u8 *at, const struct rubato_claim *claim,
		       struct plan *plan)
{
	if (plan->opens)
		at = put_packet_header(ring, at, plan);
	else if (plan->anchors)
		at = put_anchor(at, &plan->reading.anchor);
	at = put_naming(at, &plan->other, plan);
	at = put_naming(at, &plan->task, plan);
	if (plan->sets_context) {
		struct rubato_context_record context = {
			.tid = rubato_host_task_id(rubato_host_current()),
		};

		at = put_header(at, RUBATO_ID_CONTEXT, plan);
		memcpy(at, &context, sizeof(context));
		at += sizeof(context);
	}
	return put_header(at, claim->id, plan);
}

static void cache_naming(struct rubato_ring *ring, const struct naming *naming)
{
	if (naming->task)
		*rubato_ring_named(ring, naming->task) = naming->key + ring->salt;
	if (naming->cgroup)
		*named_cgroup(ring, naming->cgroup_id) = naming->cgroup_id + ring->salt;
}

static void update_caches(struct rubato_ring *ring, u32 start, const struct rubato_claim *claim,
			  const struct plan *plan)
{
	if (plan->anchors)
		cache_anchor(ring, &plan->reading);
	cache_span(ring, plan->now);
	ring->end = subbuf_start(ring, start) + ring->state.subbuf_size;
	ring->origin = (unsigned long)ring->data + (start & ring->mask) - start;

	cache_naming(ring, &plan->other);
	cache_naming(ring, &plan->task);
	ring->task = claim->switches ? plan->other.key : plan->task.key;
}

static void count_event(struct rubato_ring *ring, u32 start, bool owner)
{
	u32 *nested = nested_at(ring, start);
	u32 count;

	if (owner) {
		ring->state.written++;
		return;
	}
	do
		count = READ_ONCE(*nested);
	while (cmpxchg_local(nested, count, count + 1) != count);
}

bool rubato_ring_reserve_slow(struct rubato_ring *ring, const struct rubato_claim *claim,
			      struct rubato_slot *slot)
{
	bool is_event = claim->id >= RUBATO_ID_FIRST_EVENT;
	bool possible = claim->size < ring->state.subbuf_size - OVERHEAD_MAX;
	struct plan plan;
	bool owner;
	u32 start;

	for (;;) {
		start = read_head(ring, &owner);
		plan.opens = !subbuf_offset(ring, start);
		if (!possible || (plan.opens && !may_open(ring, start))) {
			if (possible && start != read_head(ring, &owner))
				continue;
			rubato_ring_drop(ring, is_event);
			return false;
		}

		plan.start = start;
		plan_time(ring, &plan, owner && !plan.opens);
		start = plan.start;
		plan_tasks(ring, claim, &plan, owner && !plan.opens);
		plan_event(claim, &plan);
		if (subbuf_offset(ring, start) + plan.size >= ring->state.subbuf_size)
			close_packet(ring, start, owner);
		else if (move_head(ring, start, start + plan.size))
			break;
	}

	slot->payload = put_records(ring, ring->data + (start & ring->mask), claim, &plan);
	slot->counter = plan.now;
	slot->next = start + plan.size;
	slot->owner = owner;
	if (is_event)
		count_event(ring, start, owner);
	if (owner)
		update_caches(ring, start, claim, &plan);
	rubato_host_slow_path(ring, plan.now);
	return true;
}

void rubato_ring_anchor(struct rubato_ring *ring)
{
	struct rubato_reading reading;
	bool owner;
	u32 start;

	do {
		start = read_head(ring, &owner);
		if (!owner || !subbuf_offset(ring, start) || ring->anchored == ring->state.written)
			return;
		if (subbuf_offset(ring, start) + RUBATO_ANCHOR_RECORD >= ring->state.subbuf_size) {
			close_packet(ring, start, owner);
			return;
		}
		rubato_host_anchor(ring, &reading);
	} while (!move_head(ring, start, start + RUBATO_ANCHOR_RECORD));

	put_anchor(ring->data + (start & ring->mask), &reading.anchor);
	cache_anchor(ring, &reading);
	forget_span(ring);
	if (rubato_ring_advance(ring, start + RUBATO_ANCHOR_RECORD))
		rubato_ring_publish(ring);
}

/* Cutting */

/* The packets that end at `position`, which both head and committed are at. */
static void describe_cut(const struct rubato_ring *ring, u32 position,
			 struct rubato_packet_header *edge, struct rubato_packet_header *partial)
{
	*edge = ring->blank;
	edge->sequence = ring->state.sealed;
	edge->lost = rubato_read_u64(&ring->state.lost);
	edge->written = ring->state.written;
	edge->begin = ring->cut;
	edge->end = ring->cut;

	memset(partial, 0, sizeof(*partial));
	if (subbuf_offset(ring, position)) {
		*partial = *header_at(ring, position);
		partial->flags = RUBATO_PACKET_PARTIAL;
		partial->end = ring->cut;
		rubato_packet_set_size(partial, subbuf_offset(ring, position));
		fill_counts(ring, partial);
		edge->sequence++;
	}
	edge->checksum = rubato_packet_checksum(edge);
}

int rubato_ring_cut(struct rubato_ring *ring, bool close, struct rubato_packet_header *edge,
		    struct rubato_packet_header *partial)
{
	struct rubato_reading reading;
	bool owner;

	for (;;) {
		u32 start = read_head(ring, &owner);

		if (!owner)
			return -EAGAIN;
		if (close && subbuf_offset(ring, start)) {
			close_packet(ring, start, owner);
			continue;
		}
		rubato_host_anchor(ring, &reading);
		ring->cut = reading.anchor;
		describe_cut(ring, start, edge, partial);
		barrier();
		if (READ_ONCE(ring->state.head) == start)
			return 0;
	}
}
