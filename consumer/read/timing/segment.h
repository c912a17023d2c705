/* SPDX-License-Identifier: MIT */
/*
 * A segment times the events between two consecutive anchors of one ring. It is set up once, and
 * then turns a counter value into CLOCK_BOOTTIME and an error bound. docs/time.md derives both.
 */
#ifndef RUBATO_TIMING_SEGMENT_H
#define RUBATO_TIMING_SEGMENT_H

#include "common/abi.h"

#define RUBATO_ERROR_UNKNOWN (~0ULL)

struct rubato_stamp {
	u64 time;
	u64 error; /* nanoseconds either way, or RUBATO_ERROR_UNKNOWN */
};

struct rubato_interval {
	double low;
	double high;
};

/* A counter value whose raw time was read. */
struct rubato_sighting {
	u64 counter;
	u32 anchor; /* the index of the one before it */
	s32 since; /* raw nanoseconds from that one's stated time */
	u32 uncertainty;
};

/* All that is certain about a segment, in nanoseconds from its first anchor. */
struct rubato_segment_limits {
	double ticks; /* to the second anchor; negative if the counter says nothing about that */
	double tick; /* the shortest time that surely holds a tick */
	struct rubato_interval start; /* CLOCK_BOOTTIME at the first anchor */
	struct rubato_interval end; /* and at the second */
	struct rubato_interval raw; /* raw time between the two */
	struct rubato_interval period; /* raw time per tick, all the way */
	struct rubato_interval firm; /* the same, but only as far as the last event */
	double overshoot; /* how far a slew can have strayed and come back */
	const struct rubato_sighting *sightings;
	size_t sighting_count;
};

struct rubato_segment {
	u64 counter; /* of the first anchor */
	u64 time;
	u64 slope; /* nanoseconds per tick, with 32 bits of fraction */
	u64 knee; /* after so many ticks, late_slope takes over */
	u64 knee_time;
	u64 late_slope;
	u64 end_time; /* no event is timed later than this */
	u64 anchor_error; /* for an event with the first anchor's counter */
	u64 flat_error; /* for all the others; 0 if each needs working out from the limits */
	struct rubato_segment_limits limits;
};

/*
 * Sets up for the records from anchors[index] to anchors[index + 1]. The array holds consecutive
 * anchors of one ring, a packet's begin and end among them, and is not kept. Neighbours are
 * optional, but give those there are: up to RUBATO_SEGMENT_LOOKAHEAD count on each side of the
 * segment. Any values are safe, also those of a damaged trace.
 */
#define RUBATO_SEGMENT_LOOKAHEAD 4
void rubato_segment_init(struct rubato_segment *segment,
			 const struct rubato_counter_description *counter,
			 const struct rubato_anchor *anchors, size_t count, size_t index);

/*
 * Narrows the bounds of the segment from anchors[index] by those of these sightings that lie in it.
 * They are in the order of their records, and the array is kept.
 */
void rubato_segment_use_sightings(struct rubato_segment *segment,
				  const struct rubato_sighting *sightings, size_t count,
				  size_t index);

/* Some limits hold only as far as the segment's last event. This drops them. */
void rubato_segment_look_past_events(struct rubato_segment *segment);

/* Whether the last of these anchors may lie between a change and its report, so more would help. */
bool rubato_anchors_await_report(const struct rubato_counter_description *counter,
				 const struct rubato_anchor *anchors, size_t count);

/* The slow halves of the functions below. */
u64 rubato_scale_far(u64 ticks, u64 slope);
u64 rubato_segment_bound(const struct rubato_segment *segment, u64 counter, u64 time);

static inline u64 rubato_scale(u64 ticks, u64 slope)
{
	u64 product;

	if (unlikely(__builtin_mul_overflow(ticks, slope, &product)))
		return rubato_scale_far(ticks, slope);
	return product >> 32;
}

/* Never decreases as the counter grows from the first anchor's. */
static inline u64 rubato_segment_time(const struct rubato_segment *segment, u64 counter)
{
	u64 ticks = counter - segment->counter;
	u64 time;

	if (likely(ticks <= segment->knee))
		time = segment->time + rubato_scale(ticks, segment->slope);
	else
		time = segment->knee_time +
		       rubato_scale(ticks - segment->knee, segment->late_slope);
	return time < segment->end_time ? time : segment->end_time;
}

/* `time` is what rubato_segment_time() gave for this counter. */
static inline u64 rubato_segment_error(const struct rubato_segment *segment, u64 counter, u64 time)
{
	if (counter == segment->counter)
		return segment->anchor_error;
	if (likely(segment->flat_error))
		return segment->flat_error;
	return rubato_segment_bound(segment, counter, time);
}

static inline struct rubato_stamp rubato_segment_stamp(const struct rubato_segment *segment,
						       u64 counter)
{
	u64 time = rubato_segment_time(segment, counter);

	return (struct rubato_stamp){ time, rubato_segment_error(segment, counter, time) };
}

/*
 * Keeps a stamp from preceding that of an event known to be earlier: on the same CPU, since the
 * kernel's clock can step back around an NMI, or on another CPU that shares the counter.
 */
static inline void rubato_stamp_raise(struct rubato_stamp *stamp, u64 floor)
{
	if (likely(stamp->time >= floor))
		return;
	if (__builtin_add_overflow(stamp->error, floor - stamp->time, &stamp->error))
		stamp->error = RUBATO_ERROR_UNKNOWN;
	stamp->time = floor;
}

#endif
