// SPDX-License-Identifier: MIT
#include "consumer/read/frequency/history.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/read/reader/reader.h"

int history_reader_new(const struct rubato_trace *trace, struct rubato_reader **reader)
{
	static char glob[] = "frequency:*", *globs[] = { glob };
	static const struct rubato_selection channel = { .events = { globs, 1 } };

	return reader_new(trace, &channel, NULL, reader);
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

static void note_stated(struct history_cpu *cpu, const struct frequency_record *record)
{
	if (!frequency_apply(&cpu->stated, record) || cpu->measurements)
		return;
	if (record->id == RUBATO_ID_FREQUENCY_STATE || record->id == RUBATO_ID_FREQUENCY_CHANGE) {
		u32 khz = frequency_known_khz(&cpu->stated);

		cpu->has_unknown |= !khz && cpu->stated.source != RUBATO_KHZ_KERNEL;
		note_khz(cpu, khz);
	}
}

static void note_change(struct history *history, struct history_cpu *cpu,
			const struct frequency_record *change)
{
	if (cpu)
		cpu->changes++;
	if (!cpu || !change->khz)
		note_gap(history,
			 (struct history_gap){ cpu ? HISTORY_ZERO_FREQUENCY : HISTORY_UNKNOWN_CPU,
					       change->time, change->cpu });
}

static void note_measurement(struct history_cpu *cpu, u32 khz)
{
	if (!cpu->measurements++)
		cpu->min_khz = cpu->max_khz = 0;
	note_khz(cpu, khz);
}

static int note_wall_clock(struct wall_clock *wall, u64 time, s64 offset)
{
	if (wall->count && wall->steps[wall->count - 1].offset == offset)
		return 0;
	if (array_grow(&wall->steps, wall->count, sizeof(*wall->steps)))
		return -ENOMEM;
	((struct wall_step *)wall->steps)[wall->count++] = (struct wall_step){ time, offset };
	return 0;
}

static int note_event(struct history *history, const struct rubato_item *event)
{
	const struct frequency_record record = frequency_decode(event);
	struct history_cpu *cpu = find_cpu(history, record.cpu);

	if (cpu)
		note_stated(cpu, &record);
	if (record.id == RUBATO_ID_FREQUENCY_CHANGE)
		note_change(history, cpu, &record);
	else if (record.id == RUBATO_ID_FREQUENCY_MEASURED && cpu && record.khz)
		note_measurement(cpu, record.khz);
	else if (record.id == RUBATO_ID_SUSPEND)
		history->suspends += record.on;
	else if (record.id == RUBATO_ID_WALL_CLOCK)
		return note_wall_clock(&history->wall, event->stamp.time, record.wall_offset_ns);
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
	int ret = list_cpus(trace, history);
	s64 offset = 0;

	if (!ret)
		ret = history_reader_new(trace, &reader);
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
