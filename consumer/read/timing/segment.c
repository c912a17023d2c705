// SPDX-License-Identifier: MIT
/*
 * Two things are worked out for a segment, and kept apart. The estimate believes the reported
 * frequencies as far as the anchors bear them out. The limits believe only the counter's
 * description, so a wrong report can spoil an estimate but never its bound.
 */
#include "consumer/read/timing/segment.h"

#include "consumer/read/timing/interval.h"

/* How far a counter's rate may be from its nominal one, by the raw clock. */
#define RATE_TOLERANCE 1e-3
/* How far a constant counter's rate may stray from its own average over a segment. */
#define WANDER 10e-6
/* More slew than NTP needs to keep a clock in step. */
#define SLEW_STEEP 1e-3
/* The module anchors a scaling counter after this long, so a segment's events lie within it. */
#define ANCHOR_AGE_NS 1e6
/* A rate is measured only over this many times the uncertainty of its ends. */
#define MEASURABLE 100
/* Below this, one bound for a whole segment is as useful as one for each event. */
#define FLAT_ERROR_NS 1000

/* A segment's first anchor, and how many more there are on each side. */
struct place {
	const struct rubato_anchor *from;
	size_t before;
	size_t after;
};

/* What lies between two anchors. */
struct step {
	double ticks;
	double boot;
	double raw;
	double noise; /* of both times */
};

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

static struct step step_between(const struct rubato_anchor *from, const struct rubato_anchor *to)
{
	return (struct step){
		.ticks = (double)(s64)(to->counter - from->counter),
		.boot = (double)(s64)(to->boot_ns - from->boot_ns),
		.raw = (double)(s64)(to->raw_ns - from->raw_ns),
		.noise = (double)from->uncertainty_ns + to->uncertainty_ns,
	};
}

/* The step on one side (-1 or 1) of the segment, drawn out to `length` if the anchors allow. */
static struct step neighbour(const struct place *place, int side, double length)
{
	const struct rubato_anchor *near = place->from + (side > 0), *far = near;
	size_t left = side > 0 ? place->after - 1 : place->before;
	struct step step = { 0 };

	for (size_t i = 0; i < left && i < RUBATO_SEGMENT_LOOKAHEAD && step.raw < length; i++) {
		far += side;
		step = side > 0 ? step_between(near, far) : step_between(far, near);
	}
	return step;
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
 * Boot time gains on raw time in one direction only, unless a slew is turned round. That shows as
 * a different slew in a neighbour, and the difference limits the excursion.
 */
static double overshoot(const struct place *place, const struct step *step)
{
	double worst = 0;

	if (fabs(step->boot - step->raw) > SLEW_STEEP * step->raw + 2 * step->noise)
		return INFINITY;
	for (int side = -1; side <= 1; side += 2) {
		struct step other = neighbour(place, side, step->raw / 2);
		double difference = clocks_ran(&other) ? fabs(slew(&other) - slew(step)) : 0;

		if (difference * other.raw > 2 * other.noise &&
		    difference * step->raw > step->noise)
			worst = most(worst, difference * step->raw);
	}
	return worst;
}

/* Nanoseconds per tick of a scaling counter, as reported or as measured; 0 if unknown. */
static double reported_period(const struct rubato_anchor *anchor)
{
	return anchor->khz && !(anchor->flags & RUBATO_ANCHOR_MEASURED) ? 1e6 / anchor->khz : 0;
}

static double measured_period(struct step step)
{
	return step.ticks > 0 && step.raw > MEASURABLE * step.noise ? step.raw / step.ticks : 0;
}

/* Whether a mix of the two periods can account for the step. */
static bool explains(const struct step *step, double one, double other)
{
	double slack = step->noise + RATE_TOLERANCE * step->raw + most(one, other);

	return one && other && step->raw >= step->ticks * least(one, other) - slack &&
	       step->raw <= step->ticks * most(one, other) + slack;
}

/* Whether the counter was seen to keep to an announced frequency from this anchor to the next. */
static bool confirms(const struct rubato_anchor *from)
{
	struct step step = step_between(from, from + 1);
	double period = reported_period(from);

	return (from[0].flags & from[1].flags & RUBATO_ANCHOR_FIRM) && from[0].khz == from[1].khz &&
	       measured_period(step) && explains(&step, period, period);
}

/* An anchor can fall between a change and its report. Then a later one names the frequency. */
static double next_report(const struct place *place)
{
	for (size_t i = 2; i <= place->after && i <= RUBATO_SEGMENT_LOOKAHEAD + 1; i++) {
		if (place->from[i].khz != place->from[1].khz)
			return reported_period(&place->from[i]);
	}
	return 0;
}

/* Runs at `period` for `ticks`, and from there straight to the second anchor. */
static void bend(struct rubato_segment *segment, const struct step *step, double period,
		 double ticks)
{
	ticks = most(least(ticks, step->ticks), 0);
	period *= slew(step);
	segment->slope = to_slope(period);
	segment->knee = whole(ticks);
	segment->knee_time = segment->time + rubato_scale(segment->knee, segment->slope);
	segment->late_slope = to_slope((step->boot - (double)segment->knee * period) /
				       most(step->ticks - (double)segment->knee, 1));
}

/* Forward from one anchor and backward from the other, the lines cross where the change was. */
static bool cross(struct rubato_segment *segment, const struct step *step, double opening,
		  double closing)
{
	if (!explains(step, opening, closing))
		return false;
	if (fabs(opening - closing) > RATE_TOLERANCE * opening)
		bend(segment, step, opening,
		     (step->raw - step->ticks * closing) / (opening - closing));
	return true;
}

/* Takes the first story that fits. If none does, the straight line between the anchors stands. */
static void estimate_scaling(struct rubato_segment *segment, const struct place *place,
			     const struct step *step)
{
	double opening = reported_period(place->from);

	if (cross(segment, step, opening, reported_period(place->from + 1)) ||
	    cross(segment, step, opening, next_report(place)))
		return;
	/* The second anchor is too far off to say much about the events. */
	if (step->ticks * opening > 2 * ANCHOR_AGE_NS)
		bend(segment, step, opening, ANCHOR_AGE_NS / opening);
	else
		cross(segment, step,
		      measured_period(neighbour(place, -1, MEASURABLE * step->noise)),
		      measured_period(neighbour(place, 1, MEASURABLE * step->noise)));
}

static void limit_constant(struct rubato_segment *segment, const struct step *step, double period)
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

/* What is known without the second anchor: run forward at the first one's rate. */
static void start(struct rubato_segment *segment, const struct place *place, bool scales,
		  double fastest)
{
	const struct rubato_anchor *from = place->from;
	double period = scales ? reported_period(from) : fastest;
	double tick = most(period, fastest) * (1 + RATE_TOLERANCE);
	bool firm = !scales || (place->after && confirms(from)) ||
		    (place->before && confirms(from - 1));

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
			.firm = firm && period ? around(period, period * RATE_TOLERANCE) : anything,
		},
	};
	if (!is_timed(from))
		segment->anchor_error = segment->flat_error = RUBATO_ERROR_UNKNOWN;
}

void rubato_segment_init(struct rubato_segment *segment,
			 const struct rubato_counter_description *counter,
			 const struct rubato_anchor *anchors, size_t count, size_t index)
{
	const struct place place = { &anchors[index], index, count - index - 1 };
	const struct rubato_anchor *from = place.from, *to = from + 1;
	struct rubato_segment_limits *limits = &segment->limits;
	double fastest = counter->max_hz ? 1e9 / (double)counter->max_hz : 0;
	bool scales = counter->properties & RUBATO_COUNTER_SCALES;
	struct step step;

	start(segment, &place, scales, fastest);
	if (counter->properties & RUBATO_COUNTER_IS_CLOCK) {
		segment->time = from->counter;
		segment->slope = to_slope(1);
		segment->flat_error = segment->anchor_error;
		return;
	}
	if (!place.after)
		return;

	/* Each test that passes lets more be inferred: from order, the clocks, then the counter. */
	step = step_between(from, to);
	segment->end_time = step.boot > 0 ? to->boot_ns : from->boot_ns;
	if (!is_timed(from) || !is_timed(to))
		return;
	limits->end = around(step.boot, to->uncertainty_ns);

	if (!clocks_ran(&step))
		return;
	limits->raw = around(step.raw, step.noise);
	limits->overshoot = overshoot(&place, &step);
	segment->slope = whole((double)segment->slope * slew(&step));

	if ((to->flags & RUBATO_ANCHOR_BREAK) || step.ticks <= 0)
		return;
	if (step.ticks * limits->period.low - limits->tick > limits->raw.high) {
		/* It jumped, or its highest rate is wrong. Only the order of the records is left. */
		limits->period = limits->firm = anything;
		return;
	}
	if (may_have_wrapped(&step, counter->width, limits->period.low))
		return;
	limits->ticks = step.ticks;
	segment->slope = to_slope(step.boot / step.ticks);
	if (scales)
		estimate_scaling(segment, &place, &step);
	else
		limit_constant(segment, &step, fastest);
}

void rubato_segment_look_past_events(struct rubato_segment *segment)
{
	segment->limits.firm = anything;
	if (segment->limits.ticks < 0)
		segment->limits.period = anything;
}

bool rubato_anchors_await_report(const struct rubato_counter_description *counter,
				 const struct rubato_anchor *anchors, size_t count)
{
	const struct rubato_anchor *last = &anchors[count - 1];
	double period = reported_period(last);

	if (!(counter->properties & RUBATO_COUNTER_SCALES))
		return false;
	for (size_t back = 1; back < count && back <= RUBATO_SEGMENT_LOOKAHEAD; back++) {
		const struct rubato_anchor *from = last - back;
		struct step step = step_between(from, from + 1);

		if (from->khz != last->khz || (from[1].flags & RUBATO_ANCHOR_BREAK))
			break;
		if (period && !explains(&step, period, period))
			return true;
	}
	return false;
}
