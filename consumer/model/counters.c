// SPDX-License-Identifier: MIT
/* Turns the events that state numbers into samples of counters, by one table. */
#include "consumer/model/counters.h"

#include "consumer/model/mark_steps.h"
#include "consumer/model/parts.h"

/* In `name` and `unit`, {FIELD} stands for that field's text or number. */
struct counter_source {
	const char *events; /* a glob */
	const char *field; /* the integer that is the value */
	const char *name;
	const char *unit;
	u32 divisor; /* from the field to the unit */
};

static const struct counter_source sources[] = {
	{ "rubato:value", "value", "{name}", "", 1 },
	{ "thermal:thermal_temperature", "temp", "temperature.{id}.{thermal_zone}", "C", 1000 },
	{ "machine:temperature", "value", "temperature.{id}.{name}", "C", 1000 },
	{ "thermal:cdev_update", "target", "cooling.{type}", "", 1 },
	{ "machine:cooling_state", "value", "cooling.{name}", "", 1 },
	{ "devfreq:devfreq_frequency", "freq", "frequency.{dev_name}", "MHz", 1000000 },
	{ "machine:device_frequency", "value", "frequency.{name}", "MHz", 1000000 },
	{ "machine:battery_discharging", "value", "battery.{name}.discharging", "", 1 },
	{ "machine:battery_level", "value", "battery.{name}.level", "%", 1 },
	{ "machine:battery_voltage", "value", "battery.{name}.voltage", "V", 1000000 },
	{ "machine:battery_charge", "value", "battery.{name}.charge", "mAh", 1000 },
	{ "machine:battery_energy", "value", "battery.{name}.energy", "mWh", 1000 },
	{ "machine:battery_current", "value", "battery.{name}.current", "mA", 1000 },
	{ "machine:battery_power", "value", "battery.{name}.power", "W", 1000000 },
	{ "machine:rapl_energy", "value", "rapl.{id}.{name}", "J", 1000000 },
	{ "machine:free_memory", "value", "memory.{name}", "MiB", 1 << 20 },
	{ "machine:pressure", "value", "pressure.{name}", "%", 1000 },
};

struct subscription {
	struct model *model;
	const struct counter_source *source;
};

struct track {
	struct counter_track told;
	u64 last_time; /* or 0 */
};

struct counters {
	struct map tracks; /* by the address of the name and of the unit, and the pid */
	struct outbuf text;
	struct mark_subscriber marks;
	struct subscription subscriptions[ARRAY_SIZE(sources)];
};

static void append_field(struct outbuf *text, const struct rubato_item *item, const char *name)
{
	int index = schema_field_index(item->type->class, name);
	struct field_value value;
	char *to;

	if (index < 0)
		return;
	value = field_get(item, index);
	if (item->type->class->fields[index].type != SCHEMA_INTEGER) {
		if (value.length)
			outbuf_append(text, value.data, value.length);
		return;
	}
	to = outbuf_reserve(text, OUTBUF_NUMBER_MAX);
	if (to)
		outbuf_commit(text, put_signed(to, (s64)value.number));
}

static const char *expand(struct model *model, const char *pattern, const struct rubato_item *item)
{
	struct outbuf *text = &model->counters->text;

	text->fd = -1;
	text->length = 0;
	while (*pattern) {
		size_t length = *pattern == '{' ? strcspn(pattern, "}") + 1 : strcspn(pattern, "{");
		char field[SCHEMA_NAME_MAX + 1];

		if (*pattern == '{') {
			snprintf(field, sizeof(field), "%.*s", (int)length - 2, pattern + 1);
			append_field(text, item, field);
		} else {
			outbuf_append(text, pattern, length);
		}
		pattern += length;
	}
	model_fail(model, text->failure);
	return text->length ? model_text(model, text->data, text->length) : model_string(model, "");
}

static struct track *find_track(struct model *model, const char *name, const char *unit, s32 pid)
{
	struct map *tracks = &model->counters->tracks;
	struct track *track = model_row(model, tracks, MAP_KEY(KEY_OF(name), KEY_OF(unit), pid));
	const struct task *task = model->event->item->task;
	const struct actor *leader;

	if (!track || track->told.name)
		return track;
	track->told = (struct counter_track){ name, unit, pid, .index = tracks->count - 1 };
	leader = pid > 0 && pid != task->tid ? actor_latest(model, pid) : NULL;
	if (leader && leader->task.comm_length)
		track->told.comm = leader->who.comm;
	else if (pid >= 0 && task->comm_length)
		track->told.comm = model_string(model, task->comm);
	return track;
}

static void tell(struct model *model, struct track *track, struct counter_sample *sample)
{
	const struct event *event = model->event;

	if (!track)
		return;
	sample->track = &track->told;
	sample->time = event->time;
	sample->counts = event->counts;
	if (unlikely(model->spans.kinds & 1U << SPAN_COUNTER))
		span_make_counter(model, sample, track->last_time ?: event->time);
	if (track->told.pid >= 0 && !model_takes_task(model, event->actor))
		sample->counts = false;
	track->last_time = event->time;
	model_tell(model, counter, sample);
}

static void on_source(void *self, const struct event *event, const void *fields)
{
	const struct subscription *subscription = self;
	const struct counter_source *source = subscription->source;
	const struct rubato_item *item = event->item;
	struct model *model = subscription->model;
	s64 number = *(const s64 *)fields;
	struct counter_sample sample = { .value = (double)number / source->divisor,
					 .integer = number,
					 .is_integer = source->divisor == 1 };
	const char *name = expand(model, source->name, item);
	const char *unit = expand(model, source->unit, item);

	/* What the kernel states is the machine's, whichever task it has interrupted. */
	tell(model, find_track(model, name, unit, item->stream ? -1 : item->task->pid), &sample);
}

static void on_step(struct model *model, const struct event *event, const struct mark_step *step)
{
	struct counter_sample sample = { .value = step->value,
					 .integer = step->integer,
					 .is_integer = step->is_integer };
	s32 pid = event->item->task->pid;
	const char *name;

	if (step->action != MARK_STATES)
		return;
	/* The text may state the number that the process has in a namespace of its own. */
	if (pid < 0)
		pid = step->pid;
	name = model_text(model, step->name.data, step->name.length);
	tell(model, find_track(model, name, model_string(model, ""), pid), &sample);
}

void counters_bind(struct model *model)
{
	struct counters *counters = model->counters ?: model_alloc(model, sizeof(*counters));

	if (!counters)
		return;
	model->counters = counters;
	counters->tracks.value_size = sizeof(struct track);
	counters->marks = (struct mark_subscriber){ on_step, model };
	mark_steps_subscribe(&counters->marks);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		const struct event_field fields[] = { { sources[i].field, 0, NEED_NUMBER }, { 0 } };

		counters->subscriptions[i] = (struct subscription){ model, &sources[i] };
		model_on(model, sources[i].events, fields, on_source, &counters->subscriptions[i]);
	}
}

void counters_release(struct model *model)
{
	if (!model->counters)
		return;
	map_release(&model->counters->tracks);
	outbuf_release(&model->counters->text);
	free(model->counters);
}
