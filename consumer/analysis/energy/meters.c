// SPDX-License-Identifier: MIT
#include "consumer/analysis/energy/meters.h"

#define METERS_MAX 128
/* A reading of power says nothing about a longer time. */
#define POWER_HOLDS_NS (5 * NS_PER_SECOND)
#define SECONDS_PER_HOUR 3600

static const struct {
	const char *event;
	const char *name;
} kinds[METER_KINDS] = {
	[METER_RAPL] = { "machine:rapl_energy", "RAPL" },
	[METER_ENERGY] = { "machine:battery_energy", "battery energy" },
	[METER_CHARGE] = { "machine:battery_charge", "battery charge" },
	[METER_POWER] = { "machine:battery_power", "battery power" },
	[METER_CURRENT] = { "machine:battery_current", "battery current" },
};

struct reading_fields {
	s64 value;
	s64 id;
	struct field_value name;
};

struct battery {
	u64 discharges_since; /* or 0 */
	double volts;
};

const char *meter_kind_name(enum meter_kind kind)
{
	return kinds[kind].name;
}

static const char *name_in(struct meters *meters, const struct reading_fields *reading)
{
	return model_text(meters->model, reading->name.data, reading->name.length);
}

static struct battery *battery_of(struct meters *meters, const char *name)
{
	return model_row(meters->model, &meters->batteries, MAP_KEY(KEY_OF(name)));
}

static void on_status(void *self, const struct event *event, const void *fields)
{
	const struct reading_fields *reading = fields;
	struct battery *battery = battery_of(self, name_in(self, reading));

	if (battery && (!reading->value || !battery->discharges_since))
		battery->discharges_since = reading->value ? event->time : 0;
}

static void on_voltage(void *self, const struct event *event, const void *fields)
{
	const struct reading_fields *reading = fields;
	struct battery *battery = battery_of(self, name_in(self, reading));

	if (battery)
		battery->volts = (double)reading->value / 1e6;
}

static struct meter *meter_of(struct meters *meters, enum meter_kind kind,
			      const struct reading_fields *reading)
{
	const char *name = name_in(meters, reading);
	const u64 key[] = { kind, KEY_OF(name), reading->id };
	struct meter *meter = map_value(map_find(&meters->all, key, sizeof(key)));

	if (meter || meters->all.count == METERS_MAX)
		return meter;
	meter = model_row(meters->model, &meters->all, key, sizeof(key));
	if (!meter)
		return NULL;
	*meter = (struct meter){ kind, name, reading->id };
	meter->is_package = kind == METER_RAPL && !strncmp(name, "package", strlen("package"));
	if (meter->is_package && !meters->first_package)
		meters->first_package = meter;
	if (kind != METER_RAPL || meter == meters->first_package)
		meter->log = model_alloc(meters->model, sizeof(*meter->log));
	return meter;
}

static double magnitude(double value)
{
	return value < 0 ? -value : value;
}

/* Since its last reading. The value is in the kernel's unit over a million. Negative if unknown. */
static double joules_used(struct meters *meters, const struct meter *meter, u64 time, double value)
{
	double seconds = (double)(time - meter->time) / 1e9, factor = 1;
	const struct battery *battery;

	/* The recorder starts its count again from 0 when it has lost track. */
	if (meter->kind == METER_RAPL)
		return value > 0 ? value - meter->value : -1;
	battery = battery_of(meters, meter->name);
	if (!battery || !battery->discharges_since || battery->discharges_since > meter->time)
		return -1;
	if (meter->kind == METER_CHARGE || meter->kind == METER_CURRENT)
		factor = battery->volts;
	if (!(factor > 0))
		return -1;
	if (meter->kind <= METER_CHARGE)
		return (meter->value - value) * factor * SECONDS_PER_HOUR;
	if (time - meter->time > POWER_HOLDS_NS || meter->suspends != meters->suspends)
		return -1;
	/* Drivers differ in the sign that they give a discharge. */
	return (magnitude(meter->value) + magnitude(value)) / 2 * factor * seconds;
}

/* The packages are read one straight after the other, and the tasks run on them all. */
static void add_to_first_package(struct meters *meters, double joules)
{
	struct meter *first = meters->first_package;

	if (!meters->package_counted || !first->log)
		return;
	first->log->stretches[first->log->count - 1].joules += joules;
	first->other_packages += joules;
}

/* Returns whether it counts. */
static bool end_stretch(struct meters *meters, struct meter *meter, u64 time, double value,
			const struct work *work)
{
	struct metered stretch = { *work, joules_used(meters, meter, time, value) };

	if (meter->time < meters->model->start || time > meters->model->end || stretch.joules < 0)
		return false;
	if (meter->suspends != meters->suspends) {
		meter->suspended_joules += stretch.joules;
		return false;
	}
	if (!meter->is_sharp || crosses_gap(meters->model, meter->time, time))
		return false;
	work_add(&stretch.work, &meter->work, -1);
	work_add(&meter->measured.work, &stretch.work, 1);
	meter->measured.joules += stretch.joules;
	if (meter->log)
		meter_log_add(meter->log, &stretch);
	else if (meter->is_package && meter != meters->first_package)
		add_to_first_package(meters, stretch.joules);
	return true;
}

static enum meter_kind kind_of(const struct event *event)
{
	enum meter_kind kind = 0;

	while (kind < METER_KINDS - 1 && strcmp(kinds[kind].event, event->item->type->class->name))
		kind++;
	return kind;
}

static void on_reading(void *self, const struct event *event, const void *fields)
{
	const struct reading_fields *reading = fields;
	struct meters *meters = self;
	struct meter *meter = meter_of(meters, kind_of(event), reading);
	double value = (double)reading->value / 1e6;
	struct work work;
	bool counted;

	if (!meter)
		return;
	/*
	 * A gauge that moves in coarse steps is measured from one step to the next. Its first
	 * reading lay somewhere between two.
	 */
	if (meter->time && value == meter->value &&
	    (meter->kind == METER_ENERGY || meter->kind == METER_CHARGE)) {
		meter->is_sharp &= meter->has_stepped;
		return;
	}
	work = meters->work_until(meters->self, event->time);
	counted = meter->time && end_stretch(meters, meter, event->time, value, &work);
	if (meter == meters->first_package)
		meters->package_counted = counted;
	meter->has_stepped = meter->time;
	meter->is_sharp = true;
	meter->time = event->time;
	meter->value = value;
	meter->suspends = meters->suspends;
	meter->work = work;
}

static void on_stop(void *self, const struct stop *stop)
{
	((struct meters *)self)->suspends += stop->kind == STOP_SUSPEND;
}

bool meters_follow(struct meters *meters)
{
	static const struct event_field fields[] = { NUMBER_FIELD(reading_fields, value),
						     NUMBER_FIELD(reading_fields, id),
						     TEXT_FIELD(reading_fields, name),
						     { 0 } };
	struct model *model = meters->model;
	bool found = false;

	meters->all.value_size = sizeof(struct meter);
	meters->batteries.value_size = sizeof(struct battery);
	for (int kind = 0; kind < METER_KINDS; kind++)
		found |= model_on(model, kinds[kind].event, fields, on_reading, meters);
	if (!found)
		return false;
	model_on(model, "machine:battery_discharging", fields, on_status, meters);
	model_on(model, "machine:battery_voltage", fields, on_voltage, meters);
	model_listen(model, stop, on_stop, meters);
	return true;
}

void meters_release(struct meters *meters)
{
	struct meter *meter;

	map_for_each(meter, &meters->all)
		free(meter->log);
	map_release(&meters->all);
	map_release(&meters->batteries);
}

/* A meter of a better kind gives way only to one that covers more than twice the time. */
static bool is_better(const struct meter *meter, const struct meter *other)
{
	double seconds = meter->measured.work.terms[TERM_TIME];
	double others = other->measured.work.terms[TERM_TIME];

	if (meter->kind == other->kind)
		return meter->measured.joules > other->measured.joules;
	return meter->kind < other->kind ? 2 * seconds >= others : seconds > 2 * others;
}

struct meter *meters_best(const struct meters *meters)
{
	struct meter *meter, *best = NULL;

	map_for_each(meter, &meters->all)
		if (meter->log && meter->measured.joules > 0 && (!best || is_better(meter, best)))
			best = meter;
	return best;
}
