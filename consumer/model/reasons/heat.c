// SPDX-License-Identifier: MIT
/*
 * Which caps on a CPU's frequency are the thermal governor's. It reads a zone, then steps a cooling
 * device, and a moment before or after that the limit falls.
 */
#include "consumer/model/reasons/reasons.h"

#define NUMBERED_COOLER "cpufreq-cpu"
#define CPU_COOLERS NUMBERED_COOLER "* thermal-cpufreq-* Processor"
#define TOGETHER_NS (500 * MS) /* a step, and the change of limit that it brings */
#define HALF_LIFE_NS (5 * NS_PER_SECOND) /* of the warmth from a task's work */
#define HEATER_PERCENT 40
#define HEATER_BUSY 4 /* it ran for at least one part in so many of the time */

/* In each actor: time on a CPU, weighed by the square of its speed. */
struct warmth {
	float ns;
	u32 half_lives; /* since boot, as of `ns` */
};

/* In each CPU. */
struct cpu_heat {
	u64 lowered; /* when its limit last fell, or 0 */
	const char *zone; /* whose temperature it last read */
	s32 millidegrees;
	struct occasion reading;
};

struct heat {
	struct model *model;
	struct place place;
	struct map coolers; /* the names of those that are at work */
	struct map caps; /* by zone and heater */
	const struct heat_cap *cap; /* the present one, or the last */
	u64 stepped; /* when a cooler was last told to work */
};

/* Who heated it */

static float warmth_now(struct warmth *warmth, u64 now)
{
	u32 half_lives = now / HALF_LIFE_NS;

	if (unlikely(half_lives > warmth->half_lives)) {
		warmth->ns /= (float)(1ULL << MIN(half_lives - warmth->half_lives, 63));
		warmth->half_lives = half_lives;
	}
	return warmth->ns;
}

static float weigh(const struct cpu *cpu, u64 ns)
{
	float speed = cpu->khz && cpu->top_khz ? (float)cpu->khz / (float)cpu->top_khz : 1;

	return (float)ns * speed * speed;
}

static void on_run(void *self, const struct run *run)
{
	struct warmth *warmth = actor_data(run->actor, ((struct heat *)self)->place);

	warmth->ns = warmth_now(warmth, run->when.end) + weigh(run->cpu, when_length(&run->when));
}

/* The threads and processes of one name count together. */
struct namesakes {
	float ns;
	float most;
	struct who warmest;
};

static void add_warmth(struct heat *heat, struct map *names, const struct actor *actor, float ns)
{
	struct namesakes *sum;

	if (actor_is_idle(actor) || ns <= 0)
		return;
	sum = model_row(heat->model, names, MAP_KEY(KEY_OF(actor->who.comm)));
	if (!sum)
		return;
	sum->ns += ns;
	if (ns > sum->most)
		*sum = (struct namesakes){ sum->ns, ns, actor->who };
}

static void find_heater(struct heat *heat, u64 now, struct heat_cap *cap)
{
	struct map names = { .value_size = sizeof(struct namesakes) };
	struct model *model = heat->model;
	u64 watched = MIN(now - MIN(now, model->trace->start), HALF_LIFE_NS);
	struct namesakes first = { 0 };
	const struct namesakes *sum;
	const struct cpu *cpu;
	struct actor *actor;
	float all = 0;

	LIST_FOREACH(actor, &model->actors, link)
		add_warmth(heat, &names, actor, warmth_now(actor_data(actor, heat->place), now));
	for_each_cpu(cpu, model)
		if (cpu->current && cpu->since < now)
			add_warmth(heat, &names, cpu->current, weigh(cpu, now - cpu->since));
	map_for_each(sum, &names) {
		all += sum->ns;
		first = sum->ns > first.ns ? *sum : first;
	}
	map_release(&names);
	if (first.ns * 100 <= all * HEATER_PERCENT || first.ns * HEATER_BUSY < (float)watched)
		return;
	cap->heater = first.warmest;
	cap->heater_percent = (u8)(100 * first.ns / all + 0.5F);
}

/* Caps */

static void begin_cap(struct heat *heat, const struct event *event)
{
	const struct cpu_heat *here = cpu_data(event->cpu, heat->place);
	struct heat_cap found = { 0 }, *cap;

	if (here->reading.serial == occasion_of(event).serial &&
	    event->time - here->reading.time < TOGETHER_NS)
		found = (struct heat_cap){ here->zone, here->millidegrees };
	find_heater(heat, event->time, &found);
	cap = model_row(heat->model, &heat->caps, MAP_KEY(KEY_OF(found.zone), found.heater.serial));
	if (cap && cap->millidegrees <= found.millidegrees)
		*cap = found;
	heat->cap = cap;
}

void heat_take_limit(struct model *model, struct cpu *cpu, u32 was_khz)
{
	struct heat *heat = model->heat;
	struct cpu_heat *of_cpu = cpu_data(cpu, heat->place);
	bool falls = cpu->speed.max_khz < was_khz;

	if (falls)
		of_cpu->lowered = cpu->speed.time;
	/* A limit that falls by itself is somebody else's. */
	if (!heat->coolers.count || (falls && cpu->speed.time > heat->stepped + TOGETHER_NS))
		cpu->heat = NULL;
	else if (falls)
		cpu->heat = heat->cap;
}

struct temperature {
	struct field_value thermal_zone;
	s64 temp;
};

static void on_temperature(void *self, const struct event *event, const void *fields)
{
	const struct temperature *read = fields;
	struct heat *heat = self;
	struct cpu_heat *here = cpu_data(event->cpu, heat->place);

	here->zone = model_text(heat->model, read->thermal_zone.data, read->thermal_zone.length);
	here->millidegrees = (s32)read->temp;
	here->reading = occasion_of(event);
}

struct step {
	struct field_value type;
	s64 target;
};

/* Returns its name if it cools CPUs and is at work, or else NULL. */
static const char *cooler_at_work(struct heat *heat, struct field_value type, s64 state)
{
	const char *cooler = model_text(heat->model, type.data, type.length);
	struct map_entry *known = map_find(&heat->coolers, MAP_KEY(KEY_OF(cooler)));

	if (known && state <= 0)
		map_remove(&heat->coolers, known);
	return state > 0 && name_matches(cooler, CPU_COOLERS) ? cooler : NULL;
}

static void on_step(void *self, const struct event *event, const void *fields)
{
	const struct step *step = fields;
	struct heat *heat = self;
	const char *cooler = cooler_at_work(heat, step->type, step->target);
	struct cpu *cpu;

	if (!cooler)
		return;
	if (!heat->coolers.count)
		begin_cap(heat, event);
	model_row(heat->model, &heat->coolers, MAP_KEY(KEY_OF(cooler)));
	heat->stepped = event->time;
	for_each_cpu(cpu, heat->model) {
		const struct cpu_heat *of_cpu = cpu_data(cpu, heat->place);

		if (of_cpu->lowered && event->time < of_cpu->lowered + TOGETHER_NS)
			cpu->heat = heat->cap;
	}
}

struct reading {
	struct field_value name;
	s64 value;
};

/* A cooler has a CPU's number if it serves only that CPU's policy, whose limits are all alike. */
static bool cooler_serves(const struct model *model, const char *cooler, const struct cpu *cpu)
{
	const struct cpu *first;

	if (!name_matches(cooler, NUMBERED_COOLER "*"))
		return true;
	first = model_cpu(model, strtoul(cooler + strlen(NUMBERED_COOLER), NULL, 10));
	return first && first->top_khz == cpu->top_khz &&
	       first->speed.max_khz == cpu->speed.max_khz;
}

/* It tells of a cap that is older than the trace, whose zone and heater were not seen. */
static void on_reading(void *self, const struct event *event, const void *fields)
{
	static const struct heat_cap unseen;
	const struct reading *reading = fields;
	struct heat *heat = self;
	const char *cooler;
	struct cpu *cpu;

	/* Several devices may have one name, so one at rest says nothing. */
	cooler = reading->value > 0 ? cooler_at_work(heat, reading->name, reading->value) : NULL;
	if (!cooler)
		return;
	if (!heat->coolers.count)
		heat->cap = &unseen;
	model_row(heat->model, &heat->coolers, MAP_KEY(KEY_OF(cooler)));
	for_each_cpu(cpu, heat->model) {
		const struct cpu_heat *of_cpu = cpu_data(cpu, heat->place);

		if (!of_cpu->lowered && cpu->held && cooler_serves(heat->model, cooler, cpu))
			cpu->heat = heat->cap;
	}
}

static struct heat *heat_new(struct model *model)
{
	struct heat *heat = model_alloc(model, sizeof(*heat));

	if (!heat)
		return NULL;
	heat->model = model;
	heat->place = model_reserve(model, sizeof(struct warmth), sizeof(struct cpu_heat));
	heat->caps.value_size = sizeof(struct heat_cap);
	model_listen(model, run, on_run, heat);
	return heat;
}

void heat_bind(struct model *model)
{
	static const struct event_field temperature[] = { TEXT_FIELD(temperature, thermal_zone),
							  NUMBER_FIELD(temperature, temp),
							  { 0 } };
	static const struct event_field step[] = { TEXT_FIELD(step, type),
						   NUMBER_FIELD(step, target),
						   { 0 } };
	static const struct event_field reading[] = { TEXT_FIELD(reading, name),
						      NUMBER_FIELD(reading, value),
						      { 0 } };

	if (!model_has(model, "thermal:cdev_update", step))
		return;
	model->heat = model->heat ?: heat_new(model);
	if (!model->heat)
		return;
	model_on(model, "thermal:thermal_temperature", temperature, on_temperature, model->heat);
	model_on(model, "thermal:cdev_update", step, on_step, model->heat);
	model_on(model, "machine:cooling_state", reading, on_reading, model->heat);
}

void heat_release(struct model *model)
{
	if (!model->heat)
		return;
	map_release(&model->heat->coolers);
	map_release(&model->heat->caps);
	free(model->heat);
}
