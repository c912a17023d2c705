// SPDX-License-Identifier: MIT
/* From a segment's limits to the range in which an event's true time must lie. */
#include "consumer/read/timing/interval.h"

/* The raw time that so many ticks can take. A reading may fall anywhere within its tick. */
static interval duration(const struct rubato_segment_limits *limits, interval period, double ticks)
{
	return (interval){ most(ticks * period.low - limits->tick, 0),
			   period.high < INFINITY ? ticks * period.high + limits->tick : INFINITY };
}

static interval with_any_slew(interval raw)
{
	return (interval){ raw.low * (1 - SLEW_MAX), raw.high * (1 + SLEW_MAX) };
}

/* The index of the first that is not before this counter value in the segment of this anchor. */
static size_t find_sighting(const struct rubato_sighting *sightings, size_t count, size_t anchor,
			    u64 counter)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct rubato_sighting *its = &sightings[middle];

		if (its->anchor < anchor || (its->anchor == anchor && its->counter < counter))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void rubato_segment_use_sightings(struct rubato_segment *segment,
				  const struct rubato_sighting *sightings, size_t count,
				  size_t index)
{
	size_t first = find_sighting(sightings, count, index, 0);

	segment->limits.sighting_count = find_sighting(sightings, count, index + 1, 0) - first;
	segment->limits.sightings = count ? &sightings[first] : NULL;
}

/* The raw time from the first anchor to a sighting's counter value, anywhere within its tick. */
static interval sighted(const struct rubato_segment_limits *limits,
			const struct rubato_sighting *sighting)
{
	return plus(around(sighting->since, sighting->uncertainty + limits->tick), limits->start);
}

/* What the sightings on either side of a counter value say of the raw time up to it. */
static interval between_sightings(const struct rubato_segment_limits *limits, u64 counter)
{
	const struct rubato_sighting *all = limits->sightings;
	size_t count = limits->sighting_count, next, passed;
	interval since = anything;

	if (!count)
		return since;
	next = find_sighting(all, count, all->anchor, counter);
	passed = next + (next < count && all[next].counter == counter);
	if (passed)
		since.low = sighted(limits, &all[passed - 1]).low +
			    (double)(counter - all[passed - 1].counter) * limits->period.low;
	if (next < count)
		since.high = sighted(limits, &all[next]).high -
			     (double)(all[next].counter - counter) * limits->period.low;
	return since;
}

u64 rubato_segment_bound(const struct rubato_segment *segment, u64 counter, u64 time)
{
	const struct rubato_segment_limits *limits = &segment->limits;
	double ticks = (double)(counter - segment->counter);
	double estimate = (double)(s64)(time - segment->time);
	interval since = overlap(duration(limits, limits->period, ticks),
				 duration(limits, limits->firm, ticks));
	interval truth = { limits->start.low, limits->end.high };

	since = overlap(since, between_sightings(limits, counter));
	if (limits->raw.high < INFINITY) {
		interval until = anything, slewed;

		if (ticks <= limits->ticks)
			until = duration(limits, limits->period, limits->ticks - ticks);
		since = overlap(since, minus(limits->raw, until));
		until = overlap(until, minus(limits->raw, since));
		/* The slew's whole effect came after the event, or before it, or in between. */
		slewed = hull(plus(limits->start, since), minus(limits->end, until));
		truth = overlap(truth, plus(slewed, around(0, limits->overshoot)));
		truth = overlap(truth, minus(limits->end, with_any_slew(until)));
	}
	truth = overlap(truth, plus(limits->start, with_any_slew(since)));
	return whole_above(most(fabs(estimate - truth.low), fabs(truth.high - estimate)));
}
