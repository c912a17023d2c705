// SPDX-License-Identifier: MIT
/* How fast a finding's CPU was over the whole of its stall. */
#include "consumer/analysis/findings/findings.h"

struct stall_speed {
	u64 start;
	u64 end;
	u64 known_ns;
	double khz_ns;
	u32 khz; /* the one that has held for more than half of the time, if any has */
	u64 lead_ns; /* of that over all the others */
};

static void add(struct stall_speed *sum, u32 khz, u64 ns)
{
	sum->known_ns += ns;
	sum->khz_ns += (double)ns * khz;
	if (takes_lead(&sum->lead_ns, khz == sum->khz, ns))
		sum->khz = khz;
}

static void add_to_all(struct stall *const *stalls, struct stall_speed *sums, size_t count,
		       const struct speed *speed, u64 until)
{
	for (size_t i = 0; speed->khz && i < count; i++)
		if (stalls[i]->wait.cpu == speed->cpu)
			add(&sums[i], speed_step(speed),
			    overlap(speed->time, until, sums[i].start, sums[i].end));
}

static int add_up(const struct model *model, struct stall *const *stalls, struct stall_speed *sums,
		  size_t count)
{
	CLEANUP(free) struct speed *last = calloc(model->cpu_count + 1, sizeof(*last));
	CLEANUP(speeds_free) struct speeds *speeds = NULL;
	struct speed speed;
	int ret;

	if (!last)
		return -ENOMEM;
	ret = speeds_new(model->trace, &(struct rubato_selection){ 0 }, &speeds);
	if (ret)
		return ret;
	while ((ret = speeds_next(speeds, model->end, &speed)) > 0) {
		add_to_all(stalls, sums, count, &last[speed.cpu], speed.time);
		last[speed.cpu] = speed;
	}
	for (size_t cpu = 0; cpu < model->cpu_count; cpu++)
		add_to_all(stalls, sums, count, &last[cpu], model->end);
	return ret;
}

void stalls_find_speeds(struct findings *findings, struct stall *const *stalls, size_t count)
{
	CLEANUP(free) struct stall_speed *sums = NULL;

	sums = count ? model_alloc(findings->model, count * sizeof(*sums)) : NULL;
	if (!sums)
		return;
	for (size_t i = 0; i < count; i++) {
		const struct wait *wait = &stalls[i]->wait;
		bool queued = wait->kind == WAIT_RUNNABLE;

		sums[i].start = queued ? wait->queued.start : wait->when.start;
		sums[i].end = queued ? wait->queued.end : wait->when.end;
	}
	model_fail(findings->model, add_up(findings->model, stalls, sums, count));
	for (size_t i = 0; i < count; i++) {
		const struct stall_speed *sum = &sums[i];
		struct stall *stall = stalls[i];

		stall->khz = stall->limit_khz;
		if (stall->khz || !sum->known_ns ||
		    sum->known_ns < (sum->end - sum->start) / 10 * 9)
			continue;
		stall->khz_is_mean = sum->lead_ns < sum->known_ns / 10 * 9;
		stall->khz = stall->khz_is_mean ? (u32)(sum->khz_ns / (double)sum->known_ns + 0.5) :
						  sum->khz;
	}
}
