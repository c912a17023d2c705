/* SPDX-License-Identifier: MIT */
/* One simulated CPU: its counter, the kernel's clocks, and the module's rules for anchoring. */
#ifndef RUBATO_TESTS_CLOCK_MODEL_H
#define RUBATO_TESTS_CLOCK_MODEL_H

#include <math.h>
#include <stdlib.h>

#include "common/abi.h"
#include "common/sighting.h"

#define MODEL_MAX_KHZ 1800000
#define MODEL_START_NS 5e9
#define MODEL_PACKET_EVENTS 2048

/* Times are nanoseconds. A zero stands for the default, if one is named. */
struct machine {
	double seconds; /* 10 */
	double dwell_min, dwell_max; /* between changes: 1 to 20 ms */
	double event_gap; /* on average: 20 us */
	unsigned int burst; /* so many events follow each gap, about 1 us apart: 1 */
	double clock_step; /* 60 */
	double rate_error; /* of the counter, against the raw clock: 20 ppm */
	double stall; /* of the counter, at each change */
	double unreported, wrong; /* shares of the changes */
	double drift; /* a steady slew */
	double slew; /* on top: switched on, off or round every 30 to 90 ms */
	double jump_gap; /* between unflagged jumps of the counter */
	double suspend_gap;
	u32 width; /* 64 */
	bool constant, stops_in_idle, naps, announced, no_sightings;
};

enum happening {
	EVENT,
	CHANGE,
	STALL_END,
	REPORT,
	NAP,
	WAKE,
	SLEW,
	JUMP,
	SUSPEND,
	HAPPENINGS
};

struct model {
	struct machine machine;
	unsigned short dice[3];
	double due[HAPPENINGS];
	double raw, boot, cycles, slew;
	double read; /* the last count that was seen: whole wraps since then are lost */
	u32 khz, reported_khz, next_khz;
	bool stalled, napping, changing, expired, broken;
	struct rubato_anchor last;
	struct rubato_pace pace;
	u32 spacing;
	u64 events, reported_at;

	void (*on_anchor)(struct model *model, const struct rubato_anchor *anchor);
	void (*on_sighting)(struct model *model, u64 counter,
			    const struct rubato_sighting_record *record);
	void (*on_packet_end)(struct model *model, const struct rubato_anchor *anchor);
	void (*on_event)(struct model *model, u64 counter, double true_time);
	void (*on_report)(struct model *model, u32 old_khz, u32 new_khz);
};

static struct rubato_counter_description model_counter(const struct machine *machine)
{
	return (struct rubato_counter_description){
		.name = "model",
		.max_hz = MODEL_MAX_KHZ * 1000ULL,
		.width = machine->width ?: 64,
		.properties = (machine->constant ? 0 : RUBATO_COUNTER_SCALES) |
			      (machine->stops_in_idle ? RUBATO_COUNTER_STOPS_IN_IDLE : 0) |
			      (machine->announced ? RUBATO_COUNTER_ANNOUNCED : 0),
	};
}

static double model_between(struct model *model, double low, double high)
{
	return low + erand48(model->dice) * (high - low);
}

static u32 model_other_khz(struct model *model)
{
	static const u32 all[] = { 300000, 600000, 1000000, 1400000, MODEL_MAX_KHZ };
	u32 khz;

	do
		khz = all[nrand48(model->dice) % 5];
	while (khz == model->khz);
	return khz;
}

static struct rubato_anchor model_anchor(struct model *model)
{
	double step = model->machine.clock_step;
	bool firm = model->machine.announced && !model->changing;

	if (model->machine.width)
		model->cycles = model->read +
				fmod(model->cycles - model->read, exp2(model->machine.width));
	model->read = model->cycles;
	model->last = (struct rubato_anchor){
		.counter = (u64)model->cycles,
		.boot_ns = (u64)((floor(model->boot / step) + 0.5) * step),
		.raw_ns = (u64)((floor(model->raw / step) + 0.5) * step),
		.uncertainty_ns = (u32)(step / 2 + 2),
		.khz = model->reported_khz,
		.flags = (model->broken ? RUBATO_ANCHOR_BREAK : 0) |
			 (firm ? RUBATO_ANCHOR_FIRM : 0),
	};
	model->spacing = rubato_sighting_spacing(model->reported_khz, MODEL_MAX_KHZ);
	if (model->machine.constant || model->machine.no_sightings || firm ||
	    step > RUBATO_SIGHTING_LOSS_US * 1e3)
		model->spacing = 0;
	rubato_pace_note(&model->pace, model->last.counter, model->spacing, model->broken);
	model->expired = model->broken = false;
	return model->last;
}

static void model_put_anchor(struct model *model)
{
	struct rubato_anchor anchor = model_anchor(model);

	model->on_anchor(model, &anchor);
}

static void model_put_sighting(struct model *model)
{
	double step = model->machine.clock_step;
	const struct rubato_sighting_record record = {
		.raw_ns = (u32)(u64)((floor(model->raw / step) + 0.5) * step),
		.uncertainty_ns = (u16)(step / 2 + 2),
	};

	model->on_sighting(model, (u64)model->cycles, &record);
	rubato_pace_note(&model->pace, (u64)model->cycles, model->spacing, false);
}

static void model_event(struct model *model)
{
	double lifetime = model->machine.constant ? 10.0 * MODEL_MAX_KHZ : model->last.khz;

	if (model->events && model->events % MODEL_PACKET_EVENTS == 0) {
		struct rubato_anchor anchor = model_anchor(model);

		model->on_packet_end(model, &anchor);
		model->on_anchor(model, &anchor);
	} else if (model->expired || model->broken ||
		   model->cycles - model->last.counter >= lifetime) {
		model_put_anchor(model);
	} else if ((u64)model->cycles >= model->pace.due) {
		model_put_sighting(model);
	}
	model->read = model->cycles;
	model->on_event(model, (u64)model->cycles, model->boot);
	model->events++;
}

static void model_change(struct model *model)
{
	const struct machine *machine = &model->machine;
	double chance = model_between(model, 0, 1), now = model->raw;

	model->khz = model_other_khz(model);
	model->stalled = true;
	model->due[STALL_END] = now + machine->stall;
	model->due[CHANGE] = model->due[STALL_END] +
			     model_between(model, machine->dwell_min, machine->dwell_max);
	if (chance < machine->unreported)
		return;
	model->next_khz = chance < machine->unreported + machine->wrong ? model_other_khz(model) :
									  model->khz;
	model->due[REPORT] = fmin(model->due[REPORT],
				  model->due[STALL_END] + model_between(model, 5e3, 200e3));
	model->changing = true;
	model->expired |= machine->announced;
}

static void model_happen(struct model *model, enum happening what)
{
	const struct machine *machine = &model->machine;
	double now = model->raw, gap;

	model->due[what] = INFINITY;
	switch (what) {
	case EVENT:
		if (!model->stalled && !model->napping)
			model_event(model);
		gap = model->events % (machine->burst ?: 1) ? 1e3 : machine->event_gap;
		model->due[EVENT] = now + 20 - gap * log(1 - erand48(model->dice));
		break;
	case CHANGE:
		model_change(model);
		break;
	case STALL_END:
		model->stalled = false;
		break;
	case REPORT:
		model->on_report(model, model->reported_khz, model->next_khz);
		model->reported_khz = model->next_khz;
		model->changing = false;
		model->expired |= !machine->constant;
		break;
	case NAP:
		if (machine->stops_in_idle)
			model_put_anchor(model);
		model->napping = true;
		model->due[WAKE] = now + model_between(model, 100e3, 50e6);
		break;
	case WAKE:
		model->napping = false;
		model->broken |= machine->stops_in_idle;
		model->expired = true;
		model->due[NAP] = now + model_between(model, 50e3, 2e6);
		break;
	case SLEW:
		model->slew = machine->slew * (double)(nrand48(model->dice) % 3 - 1);
		model->due[SLEW] = now + model_between(model, 30e6, 90e6);
		break;
	case JUMP:
		model->cycles += model_between(model, 1e8, 1e10);
		model->due[JUMP] = now + model_between(model, 0, 2 * machine->jump_gap);
		break;
	default:
		model_put_anchor(model);
		model->boot += model_between(model, 1e6, 1e10);
		model->broken = true;
		model->due[SUSPEND] = now + model_between(model, 0, 2 * machine->suspend_gap);
	}
}

static void model_advance(struct model *model, double to)
{
	const struct machine *machine = &model->machine;
	double khz = machine->constant ? MODEL_MAX_KHZ : model->khz, elapsed = to - model->raw;

	if (!model->stalled && !(model->napping && machine->stops_in_idle))
		model->cycles += elapsed * khz / 1e6 * (1 + machine->rate_error);
	model->boot += elapsed * (1 + machine->drift + model->slew);
	model->raw = to;
}

/* The caller has set the machine and the hooks. */
static void model_run(struct model *model, unsigned short seed)
{
	struct machine *machine = &model->machine;
	double end = MODEL_START_NS + (machine->seconds ?: 10) * 1e9;
	struct rubato_anchor anchor;

	machine->dwell_min = machine->dwell_min ?: 1e6;
	machine->dwell_max = machine->dwell_max ?: 20e6;
	machine->event_gap = machine->event_gap ?: 20e3;
	machine->clock_step = machine->clock_step ?: 60;
	machine->rate_error = machine->rate_error ?: 20e-6;
	model->dice[2] = seed;
	model->raw = model->boot = model->cycles = MODEL_START_NS;
	model->khz = model->reported_khz = 1000000;
	for (int what = 0; what < HAPPENINGS; what++)
		model->due[what] = INFINITY;
	model->due[EVENT] = model->due[CHANGE] = MODEL_START_NS + 1e3;
	model->due[NAP] = machine->stops_in_idle || machine->naps ? MODEL_START_NS + 1e6 : INFINITY;
	model->due[SLEW] = machine->slew ? MODEL_START_NS : INFINITY;
	model->due[JUMP] = machine->jump_gap ? MODEL_START_NS + machine->jump_gap : INFINITY;
	model->due[SUSPEND] = machine->suspend_gap ? MODEL_START_NS + 1e7 : INFINITY;

	model_put_anchor(model);
	while (model->raw < end) {
		enum happening next = EVENT;

		for (int what = 0; what < HAPPENINGS; what++)
			if (model->due[what] < model->due[next])
				next = what;
		model_advance(model, model->due[next]);
		model_happen(model, next);
	}
	anchor = model_anchor(model);
	model->on_packet_end(model, &anchor);
}

#endif
