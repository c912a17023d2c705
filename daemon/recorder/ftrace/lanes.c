// SPDX-License-Identifier: MIT
/* What a trace has for each CPU. */
#include <sys/mman.h>

#include "daemon/recorder/ftrace/estate.h"
#include "daemon/recorder/ftrace/parts.h"

/* The kernel reads its clock once for an event, so that is as far off as the clock is coarse. */
static u32 clock_uncertainty(void)
{
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_BOOTTIME, &resolution);
	return resolution.tv_nsec;
}

static int make_source(struct ftrace *ftrace, const struct instance *instance, u32 cpu,
		       struct source **source)
{
	char file[32];
	int ret;

	snprintf(file, sizeof(file), "%s-%u", instance == &ftrace->side ? "side" : "events", cpu);
	ret = estate_map(ftrace->estate, file, source_size(), (void **)source);
	if (ret)
		return ret;
	return source_open(*source, instance, cpu, ftrace->ledger->in_round);
}

static void free_source(struct source *source)
{
	if (!source)
		return;
	source_close(source);
	munmap(source, source_size());
}

static void lane_free(struct lane *lane)
{
	converter_release(&lane->converter);
	converter_release(&lane->side_converter);
	free_source(lane->source);
	free_source(lane->side);
	ring_unmake(lane->ring);
	free(lane);
}

DEFINE_CLEANUP(struct lane *, lane_free)

static bool show_side(struct converter *converter, struct packed_event *event,
		      const struct recipe *recipe, const struct kernel_record *record)
{
	struct lane *lane = (void *)((char *)converter - offsetof(struct lane, side_converter));
	const struct side_event *side = recipe->note;

	if (side->take)
		side->take(lane, event);
	return false;
}

static int add_events(struct lane *lane)
{
	struct ftrace *ftrace = lane->ftrace;
	int ret = ring_make(ftrace, RUBATO_CHANNEL_EVENTS, lane->cpu, &lane->ring);

	if (ret)
		return ret;
	lane->ring->packer.uncertainty_ns = clock_uncertainty();
	lane->converter = (struct converter){ &lane->ring->packer, &ftrace->book, ftrace->roster };
	return make_source(ftrace, &ftrace->instance, lane->cpu, &lane->source);
}

static int add_lane(struct ftrace *ftrace, u32 cpu)
{
	CLEANUP(lane_free) struct lane *lane = calloc(1, sizeof(*lane));
	const struct cpu_list *traced = &ftrace->ledger->cpus;
	int ret;

	if (!lane)
		return -ENOMEM;
	lane->ftrace = ftrace;
	lane->cpu = cpu;
	lane->side_converter = (struct converter){ &ftrace->frequencies->packer, &ftrace->side_book,
						   ftrace->roster, show_side };
	ret = make_source(ftrace, &ftrace->side, cpu, &lane->side);
	if (!ret && (!traced->count || cpu_list_has(traced, cpu)))
		ret = add_events(lane);
	if (!ret)
		ftrace->lanes[cpu] = TAKE(lane);
	return ret;
}

int ftrace_add_lanes(struct ftrace *ftrace)
{
	struct cpu_list present = { 0 };
	int added = 0;

	cpu_list_read("/sys/devices/system/cpu/present", &present);
	if (!ftrace->frequencies) {
		int ret = ring_make(ftrace, RUBATO_CHANNEL_FREQUENCY, 0, &ftrace->frequencies);

		if (ret)
			return ret;
		ftrace->frequencies->packer.uncertainty_ns = clock_uncertainty();
	}
	for (u32 cpu = 0; cpu < ftrace->recorder.cpus; cpu++) {
		int ret;

		if (ftrace->lanes[cpu] || !cpu_list_has(&present, cpu))
			continue;
		ret = add_lane(ftrace, cpu);
		if (ret)
			return ret;
		added++;
	}
	return added;
}

void ftrace_free_lanes(struct ftrace *ftrace)
{
	for_each_lane(lane, ftrace)
		lane_free(lane);
	ring_unmake(ftrace->frequencies);
}

void ftrace_freeze_time(struct ftrace *ftrace, bool is_frozen)
{
	for_each_lane(lane, ftrace)
		if (lane->ring)
			packer_set_uncertainty(&lane->ring->packer,
					       is_frozen ? RUBATO_UNCERTAINTY_UNKNOWN :
							   clock_uncertainty());
}
