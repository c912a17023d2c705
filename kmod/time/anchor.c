// SPDX-License-Identifier: GPL-2.0-only
/* Extends a counter to 64 bits that never decrease, and ties it to the kernel's clocks. */
#include <linux/jiffies.h>
#include <linux/math64.h>

#include "kmod/time/anchor.h"
#include "kmod/time/frequency.h"
#include "kmod/time/measure.h"
#include "kmod/time/power.h"

#define CONSTANT_LIFETIME_MS 10
#define SCALING_LIFETIME_MS 1
#define READING_TRIES 3
#define CALIBRATION_ROUNDS 8

static const struct rubato_counter_description *properties(const struct rubato_cpu_ring *ring)
{
	return &ring->trace->description.counter;
}

/* Also returns the offset that the value includes: a new one means that the counter was reset. */
static u64 extend(struct rubato_cpu_ring *ring, u64 *offset)
{
	const struct rubato_timebase *time = &ring->trace->time;

	for (;;) {
		u64 last = rubato_read_u64(&ring->ring.extended);
		u64 now;

		*offset = atomic64_read(ring->offset);
		now = rubato_ring_extend(&ring->ring, last, ring->read() + *offset);
		if (now < last && time->counter == &rubato_clock_counter) {
			now = last; /* it can step back a little around an NMI */
		} else if (now < last) {
			/* Steady counts may have come up to a lifetime after `last`. */
			atomic64_cmpxchg(ring->offset, *offset,
					 *offset + (last - now) + time->lifetime);
			continue;
		}
		if (cmpxchg64_local(&ring->ring.extended, last, now) == last)
			return now;
	}
}

/* As in read_clocks(), the clock is read on both sides of the counter. */
bool rubato_host_sighting(struct rubato_ring *ring, u64 *now, struct rubato_sighting_record *record)
{
	u64 raw = ktime_get_raw_fast_ns(), span;

	if (!rubato_ring_read_counter(ring, now))
		return false;
	span = abs((s64)(ktime_get_raw_fast_ns() - raw)) +
	       to_cpu_ring(ring)->trace->time.clock_step_ns;
	record->raw_ns = raw + span / 2;
	record->uncertainty_ns = (span + 1) / 2;
	/* A counter that stands still keeps an anchor alive for any length of time. */
	return span < U16_MAX && abs((s64)(raw - ring->last.anchor.raw_ns)) < NSEC_PER_SEC;
}

/*
 * Both clocks are read on both sides of the counter. That bounds the error in nanoseconds, with
 * no need to know the rate of a counter that may be changing it. Returns how long it took.
 */
static u64 read_clocks(struct rubato_cpu_ring *ring, struct rubato_reading *reading)
{
	u32 step = ring->trace->time.clock_step_ns;
	struct rubato_anchor *anchor = &reading->anchor;
	u64 raw = ktime_get_raw_fast_ns();
	u64 boot = ktime_get_boot_fast_ns();
	u64 boot_span, raw_span, span;

	anchor->counter = extend(ring, &reading->offset);
	boot_span = abs((s64)(ktime_get_boot_fast_ns() - boot)) + step;
	raw_span = abs((s64)(ktime_get_raw_fast_ns() - raw)) + step;
	span = max(boot_span, raw_span);

	anchor->boot_ns = boot + boot_span / 2;
	anchor->raw_ns = raw + raw_span / 2;
	anchor->uncertainty_ns = min_t(u64, (span + 1) / 2, RUBATO_UNCERTAINTY_UNKNOWN);
	if (ring->trace->time.counter == &rubato_clock_counter)
		anchor->boot_ns = anchor->counter;
	return span;
}

static void read_frequency(struct rubato_cpu_ring *ring, struct rubato_reading *reading)
{
	struct rubato_anchor *anchor = &reading->anchor;

	reading->lifetime = ring->trace->time.lifetime;

	if (properties(ring)->properties & RUBATO_COUNTER_SCALES) {
		anchor->khz = rubato_frequency_reported(ring->cpu);
		if (anchor->khz)
			reading->lifetime = min_t(u64, reading->lifetime,
						  (u64)anchor->khz * SCALING_LIFETIME_MS);
		if (anchor->khz && READ_ONCE(ring->trace->transitions.notifier_call) &&
		    !READ_ONCE(ring->changing))
			anchor->flags |= RUBATO_ANCHOR_FIRM;
	} else if (ring->measured->khz) {
		anchor->khz = ring->measured->khz;
		anchor->flags |= RUBATO_ANCHOR_MEASURED;
	} else {
		anchor->khz = rubato_frequency_known(ring->trace, ring->cpu);
	}
}

/* An announced frequency, or a clock coarser than the bound would be, leaves nothing to gain. */
static u32 sighting_spacing(const struct rubato_cpu_ring *ring, const struct rubato_anchor *anchor)
{
	const struct rubato_trace *trace = ring->trace;

	if (!(properties(ring)->properties & RUBATO_COUNTER_SCALES) || !ring->ring.has_tasks ||
	    !trace->has_sightings || (anchor->flags & RUBATO_ANCHOR_FIRM) ||
	    trace->time.clock_step_ns > RUBATO_SIGHTING_LOSS_US * NSEC_PER_USEC)
		return 0;
	return rubato_sighting_spacing(anchor->khz, trace->time.max_khz);
}

void rubato_host_anchor(struct rubato_ring *base, struct rubato_reading *reading)
{
	struct rubato_cpu_ring *ring = to_cpu_ring(base);
	struct rubato_anchor *anchor = &reading->anchor;
	bool frozen, leaving, idle;
	u32 generation;

	if (ring->cpu != smp_processor_id()) {
		*reading = (struct rubato_reading){ .anchor = ring->parting };
		return;
	}

	/* First, so that no later change is missed. Pairs with rubato_anchor_expire(). */
	generation = atomic_read_acquire(&ring->generation);
	reading->generation = generation & ~RUBATO_GENERATION_UNSTEADY;
	reading->epoch = rubato_cpu_ring_epoch(ring, generation | RUBATO_GENERATION_UNSTEADY);
	reading->breaks = atomic_read(&ring->breaks);
	anchor->flags = 0;
	read_frequency(ring, reading);

	/* An interrupt in the middle widens the uncertainty; another try is cheaper. */
	for (int tries = 0; tries < READING_TRIES; tries++)
		if (read_clocks(ring, reading) <= 2 * ring->trace->time.reading_ns)
			break;

	/* The rate may have changed between reading the frequency and reading the counter. */
	if (atomic_read(&ring->generation) != generation)
		anchor->flags &= ~RUBATO_ANCHOR_FIRM;
	reading->spacing = sighting_spacing(ring, anchor);

	frozen = rubato_power_frozen();
	leaving = !rubato_power_online(ring->cpu);
	idle = READ_ONCE(ring->idle) && is_idle_task(current);
	if (frozen || leaving || idle)
		reading->lifetime = 0;
	if (!reading->lifetime || reading->breaks != base->last.breaks ||
	    reading->offset != base->last.offset)
		anchor->flags |= RUBATO_ANCHOR_BREAK;
	if (frozen)
		anchor->uncertainty_ns = RUBATO_UNCERTAINTY_UNKNOWN;
	if (leaving)
		ring->parting = *anchor;
}

void rubato_anchor_part(struct rubato_cpu_ring *ring)
{
	struct rubato_reading reading;

	rubato_host_anchor(&ring->ring, &reading);
	ring->parting = reading.anchor;
}

struct rubato_anchor rubato_anchor_settle(struct rubato_cpu_ring *ring)
{
	rubato_measure_break(ring);
	rubato_ring_anchor(&ring->ring);
	rubato_anchor_part(ring);
	return ring->parting;
}

/* Rubato's reader needs none of this, but other tools take the counter itself for the time. */
void rubato_anchor_catch_up(struct rubato_cpu_ring *ring)
{
	struct rubato_timebase *time = &ring->trace->time;
	u32 khz = time->max_khz;
	struct rubato_reading reading;
	u64 slept;
	s64 behind;

	if (!time->steady)
		return;
	read_clocks(ring, &reading);
	slept = mul_u64_u32_div(reading.anchor.boot_ns - time->asleep.boot_ns, khz, NSEC_PER_MSEC);
	behind = time->asleep.counter + slept - reading.anchor.counter;
	/* Less than that is drift, from a counter that kept running. */
	if (behind > (s64)(khz + (slept >> 10)))
		atomic64_add(behind, ring->offset);
}

/* The least that the clock is seen to advance by: its resolution, or the time to read it. */
static u32 measure_clock_step(void)
{
	u64 least = U32_MAX;

	for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
		u64 before = ktime_get_raw_fast_ns(), after;

		do
			after = ktime_get_raw_fast_ns();
		while (after <= before);
		least = min(least, after - before);
	}
	return least;
}

int rubato_timebase_init(struct rubato_trace *trace)
{
	struct rubato_counter_description *description = &trace->description.counter;
	struct rubato_counter *counter = rubato_counter_get(description);
	struct rubato_timebase *time = &trace->time;
	bool scales = description->properties & RUBATO_COUNTER_SCALES;

	if (IS_ERR(counter))
		return PTR_ERR(counter);
	time->counter = counter;
	time->steady = counter == &rubato_native_counter &&
		       (description->properties & RUBATO_COUNTER_SHARED);
	time->max_khz = div_u64(description->max_hz, MSEC_PER_SEC);
	time->lifetime = (u64)time->max_khz * (scales ? SCALING_LIFETIME_MS : CONSTANT_LIFETIME_MS);
	time->clock_step_ns = measure_clock_step();
	time->reading_ns = U32_MAX / 2;
	return 0;
}

/* Until its CPU has been online, a ring can only borrow the time from the CPU that makes it. */
int rubato_anchor_init_ring(struct rubato_cpu_ring *ring)
{
	static const unsigned long no_tick;
	bool shared = properties(ring)->properties & RUBATO_COUNTER_SHARED;
	struct rubato_timebase *time = &ring->trace->time;
	struct rubato_reading reading = {};

	atomic_set(&ring->generation, time->steady ? 0 : RUBATO_GENERATION_UNSTEADY);
	ring->read = time->counter->read;
	/* A whole wrap takes several jiffies. */
	ring->tick = rubato_counter_is_narrow(properties(ring)) ? (const unsigned long *)&jiffies :
								  &no_tick;
	ring->offset = shared ? &time->offset : &ring->own_offset;

	preempt_disable();
	for (int round = 0; round < CALIBRATION_ROUNDS; round++)
		time->reading_ns = min_t(u64, time->reading_ns, read_clocks(ring, &reading));
	preempt_enable();

	ring->parting = reading.anchor;
	ring->parting.flags = RUBATO_ANCHOR_BREAK;
	if (!shared || rubato_counter_is_narrow(properties(ring)))
		ring->parting.counter = 0;
	ring->ring.extended = ring->parting.counter;
	atomic_set(&ring->breaks, !ring->parting.counter);
	return rubato_measure_init_ring(ring);
}
