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

u64 rubato_segment_bound(const struct rubato_segment *segment, u64 counter, u64 time)
{
	const struct rubato_segment_limits *limits = &segment->limits;
	double ticks = (double)(counter - segment->counter);
	double estimate = (double)(s64)(time - segment->time);
	interval since = overlap(duration(limits, limits->period, ticks),
				 duration(limits, limits->firm, ticks));
	interval truth = { limits->start.low, limits->end.high };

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
