// SPDX-License-Identifier: MIT
#include "consumer/export/speeds.h"

#include <sys/param.h>

#include "common/payload.h"
#include "consumer/reader/history.h"

struct cpu_speed {
	struct speed now;
	bool wanted;
	bool measured; /* hardware chooses, so what the kernel states is no more than a wish */
};

struct speeds {
	struct rubato_reader *reader;
	const struct rubato_item *ahead; /* read and not yet applied; NULL at the end */
	u64 start;
	u64 end;
	size_t started; /* the CPUs whose first state has been given */
	size_t cpu_count;
	struct cpu_speed cpus[];
};

static void set_khz(struct speed *speed, u32 khz)
{
	speed->new_khz |= khz != speed->khz;
	speed->khz = khz;
}

static void set_limits(struct speed *speed, u32 min_khz, u32 max_khz)
{
	speed->new_limits |= min_khz != speed->min_khz || max_khz != speed->max_khz;
	speed->min_khz = min_khz;
	speed->max_khz = max_khz;
}

/* Returns the CPU that the event is about, if it is wanted. */
static struct cpu_speed *apply(struct speeds *speeds, const struct rubato_item *event)
{
	const struct rubato_frequency_state *state = (const void *)event->payload;
	const struct rubato_frequency_change *change = (const void *)event->payload;
	const struct rubato_frequency_limits *limits = (const void *)event->payload;
	const struct rubato_frequency_measured *measured = (const void *)event->payload;
	u32 id = event->type->class->id;
	struct cpu_speed *cpu;

	if (id != RUBATO_ID_FREQUENCY_STATE && id != RUBATO_ID_FREQUENCY_CHANGE &&
	    id != RUBATO_ID_FREQUENCY_LIMITS && id != RUBATO_ID_FREQUENCY_MEASURED)
		return NULL;
	/* All four start with the time and the CPU. */
	if (state->cpu >= speeds->cpu_count || !speeds->cpus[state->cpu].wanted)
		return NULL;
	cpu = &speeds->cpus[state->cpu];
	if (id == RUBATO_ID_FREQUENCY_STATE) {
		set_khz(&cpu->now, cpu->measured ? cpu->now.khz : state->khz);
		set_limits(&cpu->now, state->min_khz, state->max_khz);
	} else if (id == RUBATO_ID_FREQUENCY_CHANGE) {
		set_khz(&cpu->now, change->new_khz);
	} else if (id == RUBATO_ID_FREQUENCY_LIMITS) {
		set_limits(&cpu->now, limits->min_khz, limits->max_khz);
	} else {
		set_khz(&cpu->now, measured->khz);
		cpu->measured = true;
	}
	return cpu;
}

static int read_ahead(struct speeds *speeds)
{
	int ret;

	do
		ret = rubato_reader_next(speeds->reader, &speeds->ahead);
	while (ret > 0 && speeds->ahead->kind != RUBATO_ITEM_EVENT);
	if (ret <= 0 || speeds->ahead->stamp.time > speeds->end)
		speeds->ahead = NULL;
	return MIN(ret, 0);
}

int speeds_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	       struct speeds **made)
{
	CLEANUP(speeds_free) struct speeds *speeds = NULL;
	size_t count = trace->stream_count ? trace->streams[trace->stream_count - 1]->cpu + 1 : 0;
	int ret;

	speeds = calloc(1, sizeof(*speeds) + count * sizeof(*speeds->cpus));
	if (!speeds)
		return -ENOMEM;
	speeds->cpu_count = count;
	speeds->start = MAX(selection->since, trace->start);
	speeds->end = selection->has_until ? selection->until : UINT64_MAX;
	for (size_t i = 0; i < trace->stream_count; i++) {
		u32 cpu = trace->streams[i]->cpu;

		speeds->cpus[cpu].now.cpu = cpu;
		speeds->cpus[cpu].wanted = speeds->start <= MIN(speeds->end, trace->end) &&
					   (!selection->cpus.count ||
					    cpu_list_has(&selection->cpus, cpu));
	}
	ret = history_reader_new(trace, &speeds->reader);
	while (!ret && !(ret = read_ahead(speeds)) && speeds->ahead &&
	       speeds->ahead->stamp.time <= speeds->start)
		apply(speeds, speeds->ahead);
	if (!ret)
		*made = TAKE(speeds);
	return ret;
}

void speeds_free(struct speeds *speeds)
{
	if (!speeds)
		return;
	rubato_reader_free(speeds->reader);
	free(speeds);
}

static bool take_news(struct cpu_speed *cpu, u64 time, struct speed *speed)
{
	if (!cpu || (!cpu->now.new_khz && !cpu->now.new_limits))
		return false;
	*speed = cpu->now;
	speed->time = time;
	cpu->now.new_khz = cpu->now.new_limits = false;
	return true;
}

int speeds_next(struct speeds *speeds, u64 until, struct speed *speed)
{
	while (speeds->started < speeds->cpu_count && speeds->start <= until)
		if (take_news(&speeds->cpus[speeds->started++], speeds->start, speed))
			return 1;
	while (speeds->ahead && speeds->ahead->stamp.time <= until) {
		u64 time = speeds->ahead->stamp.time;
		bool found = take_news(apply(speeds, speeds->ahead), time, speed);
		int ret = read_ahead(speeds);

		if (ret || found)
			return ret ?: 1;
	}
	return 0;
}
