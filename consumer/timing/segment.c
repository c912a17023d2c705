// SPDX-License-Identifier: MIT
/*
 * Two things are worked out for a segment, and kept apart. The estimate believes the reported
 * frequencies as far as the anchors bear them out. The limits believe only the counter's
 * description, so a wrong report can spoil an estimate but never its bound.
 */
#include "consumer/timing/segment.h"

#include <math.h>

/* How far a counter's rate may be from its nominal one, by the raw clock. */
#define RATE_TOLERANCE 1e-3
/* How far a constant counter's rate may stray from its own average over a segment. */
#define WANDER 10e-6
/* The most that adjtimex() can slew: a tenth by the tick length, 500 ppm twice by the rest. */
#define SLEW_MAX 0.102
/* The module anchors a scaling counter after this long, so a segment's events lie within it. */
#define ANCHOR_AGE_NS 1e6
/* Below this, one bound for a whole segment is as useful as one for each event. */
#define FLAT_ERROR_NS 1000
/* Keeps sums of times from overflowing, whatever a damaged anchor holds. */
#define FAR 0x1p62

typedef struct rubato_interval interval;

static const interval anything = { 0, INFINITY };

/* What lies between two anchors. */
struct step {
	double ticks;
	double boot;
	double raw;
	double noise; /* of both times */
};

/* Unlike fmin() and fmax(), these are one instruction each. */
static double least(double a, double b)
{
	return a < b ? a : b;
}

static double most(double a, double b)
{
	return a > b ? a : b;
}

static interval around(double middle, double margin)
{
	return (interval){ middle - margin, middle + margin };
}

static interval overlap(interval a, interval b)
{
	return (interval){ most(a.low, b.low), least(a.high, b.high) };
}

static u64 whole(double value)
{
	return value > 0 ? (s64)least(value, FAR) : 0;
}

static u64 whole_above(double value)
{
	return value < FAR ? whole(value) + 1 : RUBATO_ERROR_UNKNOWN;
}

static u64 to_slope(double period)
{
	return whole(period * 0x1p32 + 0.5);
}

u64 rubato_scale_far(u64 ticks, u64 slope)
{
	return whole((double)ticks * (double)slope * 0x1p-32);
}

static bool is_timed(const struct rubato_anchor *anchor)
{
	return anchor->uncertainty_ns != RUBATO_UNCERTAINTY_UNKNOWN;
}

static struct step step_from(const struct rubato_anchor *from)
{
	const struct rubato_anchor *to = from + 1;

	return (struct step){
		.ticks = (s64)(to->counter - from->counter),
		.boot = (s64)(to->boot_ns - from->boot_ns),
		.raw = (s64)(to->raw_ns - from->raw_ns),
		.noise = (double)from->uncertainty_ns + to->uncertainty_ns,
	};
}

/* Nanoseconds per tick of a scaling counter, as reported; 0 if unknown. */
static double reported_period(const struct rubato_anchor *anchor)
{
	return anchor->khz && !(anchor->flags & RUBATO_ANCHOR_MEASURED) ? 1e6 / anchor->khz : 0;
}

/* Whether a mix of the two periods can account for the step. */
static bool explains(const struct step *step, double one, double other)
{
	double slack = step->noise + RATE_TOLERANCE * step->raw + most(one, other);

	return one && other && step->raw >= step->ticks * least(one, other) - slack &&
	       step->raw <= step->ticks * most(one, other) + slack;
}

/* Whether both clocks ran all the way: the raw one stands still in suspend. */
static bool clocks_ran(const struct step *step)
{
	return step->raw > 0 && step->boot > 0 &&
	       fabs(step->boot - step->raw) <= SLEW_MAX * step->raw + 2 * step->noise;
}

/* Boot time per raw time. */
static double slew(const struct step *step)
{
	return step->boot / step->raw;
}

/* With room for one more wrap, nobody can tell whether it happened. */
static bool may_have_wrapped(const struct step *step, u32 width, double shortest)
{
	return width < 64 &&
	       (step->ticks + (double)(1ULL << width) - 1) * shortest <= step->raw + step->noise;
}

/*
 * CLOCK_BOOTTIME less the raw clock moves one way only, unless a slew is turned round. Then the
 * neighbours slew in opposite directions, and the gentler one limits the excursion.
 */
static double overshoot(const struct rubato_anchor *anchors, size_t count, size_t index)
{
	double faster = 0, slower = 0;

	for (size_t i = index ? index - 1 : 0; i <= index + 1 && i + 1 < count; i++) {
		struct step step = step_from(&anchors[i]);
		double gain = step.boot - step.raw;

		if (!clocks_ran(&step) || fabs(gain) <= 2 * step.noise)
			continue;
		faster = most(faster, gain / step.raw);
		slower = most(slower, -gain / step.raw);
	}
	return least(faster, slower) * step_from(&anchors[index]).raw;
}

/* An anchor can fall between a change and its report. Then a later one names the frequency. */
static double closing_period(const struct rubato_anchor *anchors, size_t count, size_t index,
			     const struct step *step)
{
	double opening = reported_period(&anchors[index]);
	double closing = reported_period(&anchors[index + 1]);

	if (explains(step, opening, closing))
		return closing;
	for (size_t i = index + 2; i < count && i <= index + 1 + RUBATO_SEGMENT_LOOKAHEAD; i++) {
		if (anchors[i].khz != anchors[index + 1].khz)
			return reported_period(&anchors[i]);
	}
	return closing;
}

/* Runs at `period` for `ticks`, and from there straight to the second anchor. */
static void bend(struct rubato_segment *segment, const struct step *step, double period,
		 double ticks)
{
	segment->slope = to_slope(period);
	segment->knee = whole(least(ticks, step->ticks));
	segment->knee_time = segment->time + rubato_scale(segment->knee, segment->slope);
	segment->late_slope = to_slope((step->boot - segment->knee * period) /
				       most(step->ticks - segment->knee, 1));
}

static void estimate_scaling(struct rubato_segment *segment, const struct step *step,
			     double opening, double closing)
{
	if (opening != closing && explains(step, opening, closing)) {
		/* Forward from one anchor and backward from the other, the lines cross here. */
		bend(segment, step, opening * slew(step),
		     (step->raw - step->ticks * closing) / (opening - closing));
	} else if (opening && step->raw > 2 * ANCHOR_AGE_NS && !explains(step, opening, opening) &&
		   step->ticks * opening > ANCHOR_AGE_NS) {
		/* The second anchor is too far off to say much about the events. */
		bend(segment, step, opening * slew(step), ANCHOR_AGE_NS / opening);
	}
}

static void link_scaling(struct rubato_segment *segment, const struct rubato_anchor *anchors,
			 size_t count, size_t index)
{
	struct step step = step_from(&anchors[index]);
	double opening = reported_period(&anchors[index]);
	double closing = closing_period(anchors, count, index, &step);

	estimate_scaling(segment, &step, opening, closing);
	/* A promise that the anchors do not bear out is void. */
	if (!explains(&step, opening, closing))
		segment->limits.firm = anything;
}

static void link_constant(struct rubato_segment *segment, const struct step *step, double period)
{
	struct rubato_segment_limits *limits = &segment->limits;
	double margin = step->noise + limits->tick + WANDER * step->raw;
	double flat;

	/* It has stopped or slowed after all, so only its highest rate is left to go by. */
	if (!explains(step, period, period)) {
		limits->firm = anything;
		return;
	}
	limits->period = around(step->raw / step->ticks, margin / step->ticks);

	flat = most(limits->start.high, limits->end.high - step->boot) + margin + limits->tick +
	       fabs(step->boot - step->raw) + limits->overshoot + 1;
	if (flat < most(FLAT_ERROR_NS, 2 * step->noise))
		segment->flat_error = whole_above(flat);
}

/* What the first anchor says by itself: run forward at its rate. */
static void start(struct rubato_segment *segment, const struct rubato_counter_description *counter,
		  const struct rubato_anchor *from, double fastest)
{
	bool scales = counter->properties & RUBATO_COUNTER_SCALES;
	double period = scales ? reported_period(from) : fastest;
	bool firm = period && (!scales || (from->flags & RUBATO_ANCHOR_FIRM));
	double tick = most(period, fastest) * (1 + RATE_TOLERANCE);

	*segment = (struct rubato_segment){
		.counter = from->counter,
		.time = from->boot_ns,
		.slope = to_slope(period ?: fastest),
		.knee = ~0ULL,
		.end_time = ~0ULL,
		.anchor_error = from->uncertainty_ns + whole_above(tick * (1 + SLEW_MAX)),
		.limits = {
			.ticks = -1,
			.tick = tick,
			.start = around(0, from->uncertainty_ns),
			.end = anything,
			.raw = anything,
			.period = { fastest * (1 - RATE_TOLERANCE), INFINITY },
			.firm = firm ? around(period, period * RATE_TOLERANCE) : anything,
		},
	};
	if (!is_timed(from))
		segment->anchor_error = segment->flat_error = RUBATO_ERROR_UNKNOWN;
}

void rubato_segment_init(struct rubato_segment *segment,
			 const struct rubato_counter_description *counter,
			 const struct rubato_anchor *anchors, size_t count, size_t index)
{
	const struct rubato_anchor *from = &anchors[index], *to = from + 1;
	struct rubato_segment_limits *limits = &segment->limits;
	double fastest = counter->max_hz ? 1e9 / counter->max_hz : 0;
	struct step step;

	start(segment, counter, from, fastest);
	if (counter->properties & RUBATO_COUNTER_IS_CLOCK) {
		segment->time = from->counter;
		segment->slope = to_slope(1);
		segment->flat_error = segment->anchor_error;
		return;
	}
	if (index + 1 >= count)
		return;

	step = step_from(from);
	segment->end_time = step.boot > 0 ? to->boot_ns : from->boot_ns;
	if (!is_timed(from) || !is_timed(to))
		return;
	limits->end = around(step.boot, to->uncertainty_ns);
	if (!clocks_ran(&step))
		return;
	limits->raw = around(step.raw, step.noise);
	limits->overshoot = overshoot(anchors, count, index);
	segment->slope = to_slope(segment->slope * 0x1p-32 * slew(&step));
	if ((to->flags & RUBATO_ANCHOR_BREAK) || step.ticks <= 0 ||
	    may_have_wrapped(&step, counter->width, limits->period.low))
		return;
	if ((step.ticks - 1) * limits->period.low > step.raw + step.noise) {
		/* It jumped, or its highest rate is wrong. Only the order of the records is left. */
		limits->period = limits->firm = anything;
		return;
	}

	limits->ticks = step.ticks;
	segment->slope = to_slope(step.boot / step.ticks);
	if (counter->properties & RUBATO_COUNTER_SCALES)
		link_scaling(segment, anchors, count, index);
	else
		link_constant(segment, &step, fastest);
}

/* The raw time that so many ticks can take. A reading may fall anywhere within its tick. */
static interval duration(const struct rubato_segment_limits *limits, interval period, double ticks)
{
	return (interval){ most(ticks * period.low - limits->tick, 0),
			   period.high < INFINITY ? ticks * period.high + limits->tick : INFINITY };
}

static interval rest(interval total, interval part)
{
	return (interval){ total.low - part.high, total.high - part.low };
}

u64 rubato_segment_bound(const struct rubato_segment *segment, u64 counter, u64 time)
{
	const struct rubato_segment_limits *limits = &segment->limits;
	double ticks = counter - segment->counter;
	double estimate = (s64)(time - segment->time);
	interval since = overlap(duration(limits, limits->period, ticks),
				 duration(limits, limits->firm, ticks));
	interval truth = { limits->start.low, limits->end.high };

	if (limits->raw.high < INFINITY) {
		interval until = anything, slewed;

		if (ticks <= limits->ticks)
			until = duration(limits, limits->period, limits->ticks - ticks);
		since = overlap(since, rest(limits->raw, until));
		until = overlap(until, rest(limits->raw, since));
		/* The slew's whole effect came after the event, or before it, or in between. */
		slewed.low = least(limits->start.low + since.low, limits->end.low - until.high);
		slewed.high = most(limits->start.high + since.high, limits->end.high - until.low);
		slewed.low -= limits->overshoot;
		slewed.high += limits->overshoot;
		truth = overlap(truth, slewed);
	}
	truth = overlap(truth, (interval){ limits->start.low + since.low * (1 - SLEW_MAX),
					   limits->start.high + since.high * (1 + SLEW_MAX) });
	return whole_above(most(fabs(estimate - truth.low), fabs(truth.high - estimate)));
}
