// SPDX-License-Identifier: MIT
#include "consumer/read/frequency/speeds.h"

#include <sys/param.h>

#include "consumer/read/frequency/history.h"
#include "consumer/read/item/lane.h"

#define NEVER UINT64_MAX
#define GAUGE_WINDOW (16 << 10)

/*
 * A measurement is written when it ends, and a hole in the channel is told when it is over. So each
 * stream is read ahead, for where those begin.
 */
struct gauge {
	struct lane *lane;
	struct frequency_record record;
	bool is_hole; /* then the record has only its times */
	bool begun;
	u64 due; /* when the record begins, or else ends */
};

struct cpu_speed {
	struct speed told;
	bool wanted;
	struct stated_frequency stated;
	const struct gauge *gauge; /* whose record holds now, or NULL */
};

struct speeds {
	struct rubato_reader *reader;
	const struct rubato_item *ahead; /* read and not yet applied; NULL at the end */
	struct gauge *gauges;
	size_t gauge_count;
	struct gauge *first; /* the one that is due first, or NULL */
	u64 start;
	u64 end;
	size_t holes; /* that are open: any CPU's changes may have been in them */
	size_t swept; /* after something that concerns all CPUs: those whose news is given */
	u64 sweep_time;
	size_t cpu_count;
	struct cpu_speed cpus[];
};

static struct cpu_speed *wanted_cpu(struct speeds *speeds, u32 number)
{
	return number < speeds->cpu_count && speeds->cpus[number].wanted ? &speeds->cpus[number] :
									   NULL;
}

/* What the kernel states */

/* Returns the CPU that the event is about, if it is wanted. */
static struct cpu_speed *apply(struct speeds *speeds, const struct rubato_item *event)
{
	const struct frequency_record record = frequency_decode(event);
	struct cpu_speed *cpu = wanted_cpu(speeds, record.cpu);

	return cpu && frequency_apply(&cpu->stated, &record) ? cpu : NULL;
}

static int read_ahead(struct speeds *speeds)
{
	int ret;

	do
		ret = rubato_reader_next(speeds->reader, &speeds->ahead);
	while (ret > 0 && speeds->ahead->kind != RUBATO_ITEM_EVENT);
	if (ret <= 0)
		speeds->ahead = NULL;
	return MIN(ret, 0);
}

/* What was measured */

static bool take_measurement(struct speeds *speeds, struct gauge *gauge)
{
	const struct rubato_item *item = &gauge->lane->item;
	struct frequency_record *record = &gauge->record;

	gauge->is_hole = item->kind == RUBATO_ITEM_LOST || item->kind == RUBATO_ITEM_OVERWRITTEN;
	if (gauge->is_hole) {
		*record = (struct frequency_record){ .time = item->stamp.time,
						     .since = item->since };
		return true;
	}
	*record = frequency_decode(item);
	return record->id == RUBATO_ID_FREQUENCY_MEASURED && wanted_cpu(speeds, record->cpu) &&
	       record->since < record->time;
}

static int load(struct speeds *speeds, struct gauge *gauge)
{
	int ret;

	do
		ret = gauge->lane->ops->next(gauge->lane);
	while (ret > 0 && !take_measurement(speeds, gauge));
	gauge->begun = false;
	gauge->due = ret > 0 ? MAX(gauge->due, gauge->record.since) : NEVER;
	/* A trace that has no frequency:policy shows it only by this. */
	if (ret > 0 && !gauge->is_hole && !speeds->cpus[gauge->record.cpu].stated.has_policy)
		speeds->cpus[gauge->record.cpu].stated.source = RUBATO_KHZ_MEASURED;
	return MIN(ret, 0);
}

static void begin(struct speeds *speeds, struct gauge *gauge)
{
	speeds->cpus[gauge->record.cpu].gauge = gauge;
	gauge->begun = true;
	gauge->due = MAX(gauge->due, gauge->record.time);
}

static void find_first(struct speeds *speeds)
{
	struct gauge *first = NULL;

	for (size_t i = 0; i < speeds->gauge_count; i++)
		if (!first || speeds->gauges[i].due < first->due)
			first = &speeds->gauges[i];
	speeds->first = first;
}

static int move_hole(struct speeds *speeds, struct gauge *gauge)
{
	speeds->swept = 0;
	speeds->sweep_time = MAX(gauge->due, speeds->start);
	if (!gauge->begun) {
		speeds->holes++;
		gauge->begun = true;
		gauge->due = MAX(gauge->due, gauge->record.time);
		return 0;
	}
	/* The next packet states them anew. */
	for (size_t i = 0; i < speeds->cpu_count; i++)
		speeds->cpus[i].stated.khz = 0;
	speeds->holes--;
	return load(speeds, gauge);
}

/* A record that begins where the last one ends takes over in the same step. */
static int move_record(struct speeds *speeds, struct gauge *gauge, struct cpu_speed **moved)
{
	u32 number = gauge->record.cpu;
	u64 now = gauge->due;
	int ret = 0;

	*moved = &speeds->cpus[number];
	if (gauge->begun) {
		if ((*moved)->gauge == gauge)
			(*moved)->gauge = NULL;
		ret = load(speeds, gauge);
	}
	if (gauge->due == now && !gauge->is_hole && gauge->record.cpu == number)
		begin(speeds, gauge);
	return ret;
}

static int move_gauge(struct speeds *speeds, struct cpu_speed **moved)
{
	struct gauge *gauge = speeds->first;
	int ret = gauge->is_hole ? move_hole(speeds, gauge) : move_record(speeds, gauge, moved);

	find_first(speeds);
	return ret;
}

static int open_gauges(struct speeds *speeds, const struct rubato_trace *trace)
{
	speeds->gauges = calloc(trace->stream_count + 1, sizeof(*speeds->gauges));
	if (!speeds->gauges)
		return -ENOMEM;
	for (size_t i = 0; i < trace->stream_count; i++) {
		struct gauge *gauge = &speeds->gauges[speeds->gauge_count];
		int ret;

		if (trace->streams[i]->channel != RUBATO_CHANNEL_FREQUENCY)
			continue;
		gauge->lane = stream_lane_new(trace, trace->streams[i], GAUGE_WINDOW, NULL);
		if (!gauge->lane)
			return -ENOMEM;
		speeds->gauge_count++;
		ret = load(speeds, gauge);
		if (ret)
			return ret;
	}
	find_first(speeds);
	return 0;
}

/* Both together */

static u64 next_step(const struct speeds *speeds)
{
	u64 stated = speeds->ahead ? speeds->ahead->stamp.time : NEVER;
	u64 next = speeds->first ? MIN(stated, speeds->first->due) : stated;

	return next <= speeds->end ? next : NEVER;
}

static int step(struct speeds *speeds, struct cpu_speed **cpu)
{
	if (speeds->first && speeds->first->due == next_step(speeds))
		return move_gauge(speeds, cpu);
	*cpu = apply(speeds, speeds->ahead);
	return read_ahead(speeds);
}

int speeds_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	       struct speeds **made)
{
	CLEANUP(speeds_free) struct speeds *speeds = NULL;
	size_t count = trace->stream_count ? trace->streams[trace->stream_count - 1]->cpu + 1 : 0;
	struct cpu_speed *moved;
	int ret;

	speeds = calloc(1, sizeof(*speeds) + count * sizeof(*speeds->cpus));
	if (!speeds)
		return -ENOMEM;
	speeds->cpu_count = count;
	speeds->start = MAX(selection->since, trace->start);
	speeds->sweep_time = speeds->start;
	speeds->end = selection->has_until ? selection->until : NEVER;
	for (size_t i = 0; i < trace->stream_count; i++) {
		u32 cpu = trace->streams[i]->cpu;

		speeds->cpus[cpu].told.cpu = cpu;
		speeds->cpus[cpu].wanted = speeds->start <= MIN(speeds->end, trace->end) &&
					   (!selection->cpus.count ||
					    cpu_list_has(&selection->cpus, cpu));
	}
	ret = history_reader_new(trace, &speeds->reader);
	if (!ret)
		ret = read_ahead(speeds);
	if (!ret)
		ret = open_gauges(speeds, trace);
	while (!ret && next_step(speeds) != NEVER && next_step(speeds) <= speeds->start)
		ret = step(speeds, &moved);
	if (!ret)
		*made = TAKE(speeds);
	return ret;
}

void speeds_free(struct speeds *speeds)
{
	if (!speeds)
		return;
	for (size_t i = 0; i < speeds->gauge_count; i++)
		speeds->gauges[i].lane->ops->free(speeds->gauges[i].lane);
	free(speeds->gauges);
	rubato_reader_free(speeds->reader);
	free(speeds);
}

static bool take_news(const struct speeds *speeds, struct cpu_speed *cpu, u64 time,
		      struct speed *speed)
{
	const struct speed *told = &cpu->told;
	struct speed now = {
		.time = time,
		.cpu = told->cpu,
		.khz = speeds->holes ? 0 : frequency_known_khz(&cpu->stated),
		.min_khz = cpu->stated.min_khz,
		.max_khz = cpu->stated.max_khz,
		.top_khz = cpu->stated.top_khz,
	};

	if (cpu->gauge) {
		const struct frequency_record *record = &cpu->gauge->record;

		now.khz = record->khz;
		now.measured = true;
		now.awake = MIN(1,
				(double)record->busy_ns / (double)(record->time - record->since));
	}
	now.new_khz = now.khz != told->khz;
	now.new_limits = now.min_khz != told->min_khz || now.max_khz != told->max_khz;
	if (!now.new_khz && !now.new_limits && now.top_khz == told->top_khz &&
	    now.measured == told->measured && now.awake == told->awake)
		return false;
	*speed = cpu->told = now;
	return true;
}

u64 speeds_due(const struct speeds *speeds)
{
	return speeds->swept < speeds->cpu_count ? speeds->sweep_time : next_step(speeds);
}

int speeds_next(struct speeds *speeds, u64 until, struct speed *speed)
{
	u64 time;

	while ((time = speeds_due(speeds)) != NEVER && time <= until) {
		struct cpu_speed *cpu = NULL;
		int ret = 0;

		if (speeds->swept < speeds->cpu_count)
			cpu = &speeds->cpus[speeds->swept++];
		else
			ret = step(speeds, &cpu);
		if (ret)
			return ret;
		if (cpu && take_news(speeds, cpu, time, speed))
			return 1;
	}
	return 0;
}
