// SPDX-License-Identifier: MIT
#include "consumer/read/frequency/history.h"

#include <sys/param.h>

#include "common/payload.h"
#include "consumer/read/reader/reader.h"

int history_reader_new(const struct rubato_trace *trace, struct rubato_reader **reader)
{
	static char glob[] = "frequency:*", *globs[] = { glob };
	static const struct rubato_selection channel = { .events = { globs, 1 } };

	return rubato_reader_new(trace, &channel, reader);
}

static void note_gap(struct history *history, struct history_gap gap)
{
	if (history->gap_count < HISTORY_GAPS_MAX)
		history->gaps[history->gap_count] = gap;
	history->gap_count++;
}

static struct history_cpu *find_cpu(struct history *history, u32 number)
{
	if (number >= history->cpu_count || !history->cpus[number].present)
		return NULL;
	return &history->cpus[number];
}

static void note_khz(struct history_cpu *cpu, u32 khz)
{
	if (!khz)
		return;
	cpu->min_khz = MIN(cpu->min_khz ?: khz, khz);
	cpu->max_khz = MAX(cpu->max_khz, khz);
}

static void note_stated(struct history_cpu *cpu, u32 khz)
{
	if (!cpu || cpu->measurements)
		return;
	khz = rubato_known_khz(cpu->source, cpu->top_khz, khz);
	cpu->has_unknown |= !khz && cpu->source != RUBATO_KHZ_KERNEL;
	note_khz(cpu, khz);
}

static void note_change(struct history *history, const struct rubato_frequency_change *change)
{
	struct history_cpu *cpu = find_cpu(history, change->cpu);

	note_stated(cpu, change->new_khz);
	if (cpu)
		cpu->changes++;
	if (!cpu || !change->new_khz)
		note_gap(history,
			 (struct history_gap){ cpu ? HISTORY_ZERO_FREQUENCY : HISTORY_UNKNOWN_CPU,
					       change->time, change->cpu });
}

static void note_measurement(struct history *history,
			     const struct rubato_frequency_average *measured)
{
	struct history_cpu *cpu = find_cpu(history, measured->cpu);

	if (!cpu || !measured->khz)
		return;
	if (!cpu->measurements++)
		cpu->min_khz = cpu->max_khz = 0;
	cpu->source = RUBATO_KHZ_MEASURED;
	note_khz(cpu, measured->khz);
}

static void note_policy(struct history *history, const struct rubato_frequency_policy *policy)
{
	struct history_cpu *cpu = find_cpu(history, policy->cpu);

	if (!cpu)
		return;
	cpu->source = policy->source;
	cpu->top_khz = policy->top_khz;
}

static int note_wall_clock(struct wall_clock *wall, u64 time, s64 offset)
{
	struct wall_step *steps = (struct wall_step *)wall->steps;

	if (wall->count && steps[wall->count - 1].offset == offset)
		return 0;
	/* The array is full whenever its length is a power of two. */
	if (!(wall->count & (wall->count - 1))) {
		steps = reallocarray(steps, 2 * wall->count + 1, sizeof(*steps));
		if (!steps)
			return -ENOMEM;
	}
	steps[wall->count++] = (struct wall_step){ time, offset };
	wall->steps = steps;
	return 0;
}

static int note_event(struct history *history, const struct rubato_item *event)
{
	const struct rubato_frequency_state *state = (const void *)event->payload;
	const struct rubato_wall_clock *wall = (const void *)event->payload;
	const struct rubato_suspend *suspend = (const void *)event->payload;

	switch (event->type->class->id) {
	case RUBATO_ID_FREQUENCY_STATE:
		note_stated(find_cpu(history, state->cpu), state->khz);
		break;
	case RUBATO_ID_FREQUENCY_POLICY:
		note_policy(history, (const void *)event->payload);
		break;
	case RUBATO_ID_FREQUENCY_CHANGE:
		note_change(history, (const void *)event->payload);
		break;
	case RUBATO_ID_FREQUENCY_AVERAGE:
	case RUBATO_ID_FREQUENCY_MEASURED:
		note_measurement(history, (const void *)event->payload);
		break;
	case RUBATO_ID_SUSPEND:
		history->suspends += !!suspend->suspended;
		break;
	case RUBATO_ID_WALL_CLOCK:
		return note_wall_clock(&history->wall, event->stamp.time, wall->offset_ns);
	default:
		break;
	}
	return 0;
}

/* Every CPU that was present has a stream. */
static int list_cpus(const struct rubato_trace *trace, struct history *history)
{
	size_t count = trace->stream_count ? trace->streams[trace->stream_count - 1]->cpu + 1 : 1;

	history->cpus = calloc(count, sizeof(*history->cpus));
	if (!history->cpus)
		return -ENOMEM;
	history->cpu_count = count;
	for (size_t i = 0; i < trace->stream_count; i++)
		history->cpus[trace->streams[i]->cpu].present = true;
	return 0;
}

int history_read(const struct rubato_trace *trace, struct history *history)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret = list_cpus(trace, history) ?: history_reader_new(trace, &reader);
	s64 offset = 0;

	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0) {
		ret = 0;
		if (item->kind == RUBATO_ITEM_LOST)
			note_gap(history, (struct history_gap){ HISTORY_OVERFLOW, item->stamp.time,
								item->cpu, item->lost });
		if (item->kind != RUBATO_ITEM_EVENT)
			continue;
		history->start = history->start ?: item->stamp.time;
		ret = note_event(history, item);
	}
	if (ret || history->wall.count)
		return ret;
	if (trace->recording_count)
		offset = schema_description(trace->recordings[0]->schema)->wall_offset_ns;
	return note_wall_clock(&history->wall, 0, offset);
}

void history_release(struct history *history)
{
	free(history->cpus);
	free((void *)history->wall.steps);
}
