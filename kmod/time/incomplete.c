// SPDX-License-Identifier: GPL-2.0-only
/*
 * Marks the stretches in which a trace may lack events, in its frequency channel. The record comes
 * first, so that it is there however the trace ends.
 *
 * A miss that is seen as it happens takes a lease: a stretch that reaches a little into the future.
 * Further misses inside it cost no record, and one just after it doubles its length. So no timer is
 * needed to end it, and no lock, since each source has a lease on each CPU.
 *
 * A condition under which misses cannot be seen holds a stretch open. All that hold for one cause
 * share one stretch.
 */
#include <linux/nospec.h>
#include <linux/slab.h>

#include "kmod/core/event.h"
#include "kmod/time/frequency.h"
#include "kmod/time/incomplete.h"

#define LEASE_MIN_NS (10 * NSEC_PER_MSEC)
#define LEASE_MAX_NS NSEC_PER_SEC

#define NOTHING_YET INT_MIN

/*
 * One stretch that spans several. Any context may widen or read it. `since` is stored last, so a
 * reader that sees one finds the rest at least as wide as the first stretch.
 */
struct extent {
	atomic64_t since; /* 0 while it is empty */
	atomic64_t until;
	atomic_t cpu;
	atomic_t event;
	bool uncounted;
};

struct cause {
	struct extent ended;
	struct extent open; /* this and the rest change under the lock */
	unsigned int holders;
	bool justified;
};

struct counts {
	u64 lost[RUBATO_CAUSES];
};

struct rubato_doubts {
	raw_spinlock_t lock;
	atomic_t round;
	struct cause causes[RUBATO_CAUSES];
	struct counts __percpu *counts;
	u64 kprobes_missed;
	u64 kprobes_asked; /* when */
};

/* Extents */

static void empty_extent(struct extent *extent)
{
	atomic64_set(&extent->since, 0);
	/* Pairs with read_extent(). */
	smp_wmb();
	atomic_set(&extent->cpu, NOTHING_YET);
	atomic_set(&extent->event, NOTHING_YET);
}

static void widen_choice(atomic_t *choice, int value, int any)
{
	int old = atomic_cmpxchg(choice, NOTHING_YET, value);

	if (old != NOTHING_YET && old != value)
		atomic_set(choice, any);
}

static void widen_extent(struct extent *extent, const struct rubato_stretch *stretch)
{
	s64 until = atomic64_read(&extent->until);
	s64 since = atomic64_read(&extent->since);

	widen_choice(&extent->cpu, stretch->cpu, RUBATO_ANY_CPU);
	widen_choice(&extent->event, stretch->event, RUBATO_ANY_EVENT);
	if (!stretch->counted)
		WRITE_ONCE(extent->uncounted, true);
	while (until < stretch->until &&
	       !atomic64_try_cmpxchg(&extent->until, &until, stretch->until))
		;
	/* The exchange is a full barrier, which pairs with read_extent(). */
	while ((!since || since > stretch->since) &&
	       !atomic64_try_cmpxchg(&extent->since, &since, stretch->since))
		;
}

/* Returns false if it is empty. */
static bool read_extent(const struct extent *extent, u8 cause, struct rubato_stretch *stretch)
{
	stretch->since = atomic64_read_acquire(&extent->since);
	stretch->until = atomic64_read(&extent->until);
	stretch->cpu = atomic_read(&extent->cpu);
	stretch->event = atomic_read(&extent->event);
	stretch->cause = cause;
	stretch->counted = !READ_ONCE(extent->uncounted);
	/* An open one may have been emptied meanwhile. Its end is then announced. */
	smp_rmb();
	return stretch->since && atomic64_read(&extent->since) && stretch->cpu != NOTHING_YET &&
	       (int)stretch->event != NOTHING_YET;
}

/* Records */

static void announce(struct rubato_trace *trace, const struct rubato_stretch *stretch)
{
	struct rubato_incomplete record = { ktime_get_boot_fast_ns(), *stretch };

	if (stretch->until > stretch->since &&
	    READ_ONCE(trace->description.state) != RUBATO_STATE_NEW)
		widen_extent(&trace->doubts->causes[stretch->cause].ended, stretch);
	rubato_frequency_report(trace, RUBATO_ID_INCOMPLETE, &record, sizeof(record));
}

static void restate_extent(struct rubato_cpu_ring *ring, u32 id, const struct extent *extent,
			   u8 cause, u64 now)
{
	struct rubato_incomplete payload = { now };
	const struct rubato_record record = { id, sizeof(payload), &payload };

	if (read_extent(extent, cause, &payload.stretch))
		rubato_records_write(ring, &record, 1, NULL, false);
}

void rubato_incomplete_restate(struct rubato_cpu_ring *ring, u64 now)
{
	const struct cause *causes = ring->trace->doubts->causes;

	for (u8 cause = 0; cause < RUBATO_CAUSES; cause++) {
		restate_extent(ring, RUBATO_ID_INCOMPLETE, &causes[cause].open, cause, now);
		restate_extent(ring, RUBATO_ID_INCOMPLETE_SO_FAR, &causes[cause].ended, cause, now);
	}
}

/* Leases */

void rubato_incomplete_note(struct rubato_trace *trace, struct rubato_lease *lease,
			    struct rubato_stretch miss)
{
	struct rubato_cpu_ring *ring = __this_cpu_read(trace->cpus->active);
	u32 round = atomic_read(&trace->doubts->round);
	struct rubato_lease old = *lease;
	u64 now, length;
	bool follows;

	if (!ring)
		return;
	if (miss.counted) {
		rubato_ring_drop(&ring->ring, 1);
		this_cpu_inc(trace->doubts->counts->lost[miss.cause]);
	}

	now = ktime_get_boot_fast_ns();
	if (!miss.since)
		miss.since = now;
	length = clamp_t(u64, old.until - old.since, LEASE_MIN_NS, LEASE_MAX_NS);
	follows = old.until && old.cause == miss.cause && old.since <= miss.since &&
		  miss.since < old.until + LEASE_MIN_NS;
	if (follows && now < old.until && old.round == round)
		return;

	miss.cpu = smp_processor_id();
	miss.until = now + LEASE_MIN_NS;
	if (follows) {
		miss.since = old.since;
		miss.until = now + length;
	}
	/* First, so that a miss that the record causes is inside the lease. */
	*lease = (struct rubato_lease){ miss.since, miss.until, round, miss.cause };
	barrier();
	announce(trace, &miss);
}

void rubato_incomplete_end_leases(struct rubato_trace *trace)
{
	atomic_inc(&trace->doubts->round);
}

/* Open stretches */

void rubato_incomplete_hold(struct rubato_trace *trace, struct rubato_stretch doubt)
{
	struct rubato_doubts *doubts = trace->doubts;
	struct cause *cause = &doubts->causes[doubt.cause];
	unsigned long flags;

	if (!doubt.since)
		doubt.since = ktime_get_boot_fast_ns();
	raw_spin_lock_irqsave(&doubts->lock, flags);
	if (cause->holders++) {
		u64 shared = atomic64_read(&cause->open.since);

		/* The shared stretch is known by its start, which therefore cannot move. */
		if (doubt.since < shared) {
			doubt.until = shared;
			announce(trace, &doubt);
		}
		doubt.since = shared;
	}
	doubt.until = 0;
	widen_extent(&cause->open, &doubt);
	read_extent(&cause->open, doubt.cause, &doubt);
	announce(trace, &doubt);
	raw_spin_unlock_irqrestore(&doubts->lock, flags);
}

void rubato_incomplete_release(struct rubato_trace *trace, enum rubato_cause which, bool in_vain)
{
	struct rubato_doubts *doubts = trace->doubts;
	struct cause *cause = &doubts->causes[which];
	struct rubato_stretch stretch;
	unsigned long flags;

	raw_spin_lock_irqsave(&doubts->lock, flags);
	cause->justified |= !in_vain;
	if (!--cause->holders) {
		read_extent(&cause->open, which, &stretch);
		stretch.until = stretch.since;
		if (cause->justified)
			stretch.until = max(ktime_get_boot_fast_ns(), stretch.since + 1);
		announce(trace, &stretch);
		empty_extent(&cause->open);
		cause->justified = false;
	}
	raw_spin_unlock_irqrestore(&doubts->lock, flags);
}

/* Requests */

int rubato_incomplete_status(struct rubato_trace *trace, struct rubato_incomplete_status *status)
{
	struct rubato_stretch stretch;
	const struct cause *cause;
	struct extent all = {};
	unsigned int cpu;
	bool is_open;
	u8 which;

	if (status->all.cause >= RUBATO_CAUSES)
		return -EINVAL;
	which = array_index_nospec(status->all.cause, RUBATO_CAUSES);
	cause = &trace->doubts->causes[which];

	/* In this order, since a stretch is added to the ended ones before it stops being open. */
	empty_extent(&all);
	is_open = read_extent(&cause->open, which, &stretch);
	if (is_open)
		widen_extent(&all, &stretch);
	if (read_extent(&cause->ended, which, &stretch))
		widen_extent(&all, &stretch);
	if (!read_extent(&all, which, &status->all))
		return -ENOENT;
	if (is_open)
		status->all.until = 0;

	status->lost = 0;
	for_each_possible_cpu(cpu)
		status->lost += data_race(per_cpu_ptr(trace->doubts->counts, cpu)->lost[which]);
	return 0;
}

void rubato_incomplete_kprobes(struct rubato_trace *trace, struct rubato_missed_kprobes *missed)
{
	struct rubato_doubts *doubts = trace->doubts;
	u32 state = trace->description.state;
	struct rubato_stretch stretch = {
		.since = doubts->kprobes_asked,
		.until = ktime_get_boot_fast_ns(),
		.cpu = RUBATO_ANY_CPU,
		.cause = RUBATO_CAUSE_KPROBE_MISSED,
		.counted = true,
	};

	/* Of two callers, the one that read the lower total may come second. */
	missed->rise = missed->total - min(missed->total, doubts->kprobes_missed);
	doubts->kprobes_missed += missed->rise;
	doubts->kprobes_asked = stretch.until;
	if (state == RUBATO_STATE_NEW || state == RUBATO_STATE_PAUSED)
		missed->rise = 0;
	if (!missed->rise)
		return;
	this_cpu_add(doubts->counts->lost[stretch.cause], missed->rise);
	announce(trace, &stretch);
}

int rubato_incomplete_create(struct rubato_trace *trace)
{
	struct rubato_doubts *doubts = kzalloc(sizeof(*doubts), GFP_KERNEL);

	if (!doubts)
		return -ENOMEM;
	trace->doubts = doubts;
	raw_spin_lock_init(&doubts->lock);
	doubts->kprobes_asked = ktime_get_boot_fast_ns();
	for (int i = 0; i < RUBATO_CAUSES; i++) {
		empty_extent(&doubts->causes[i].ended);
		empty_extent(&doubts->causes[i].open);
	}
	doubts->counts = alloc_percpu(struct counts);
	return doubts->counts ? 0 : -ENOMEM;
}

void rubato_incomplete_free(struct rubato_trace *trace)
{
	if (trace->doubts)
		free_percpu(trace->doubts->counts);
	kfree(trace->doubts);
}
