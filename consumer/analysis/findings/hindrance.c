// SPDX-License-Identifier: MIT
/* What had a CPU while a task waited for it. */
#include "consumer/analysis/findings/findings.h"
#include "consumer/read/trace/cgroups.h"

/* The scheduler lets no task keep a CPU from its equal for this long. */
#define UNFAIR_NS (25 * MS)

/* How the CPU's time was divided. */
struct division {
	u64 idle;
	u64 interrupts;
	u64 tasks;
	u64 lower_class; /* of the tasks' time: by those that the waiter would have preempted */
	u32 runners;
	const struct runner *first; /* that ran longest */
};

static u64 stolen_within(const struct slice *slice, u64 inside)
{
	double share = (double)inside / (double)(slice->end - slice->start);

	return MIN(inside, (u64)((double)slice->stolen * share));
}

static inline void add_task(struct division *division, const struct slice *slice, u64 ns, u32 round)
{
	struct runner *runner = slice->runner;

	if (runner->round != round) {
		runner->round = round;
		runner->ns = runner->longest_ns = 0;
		division->runners++;
	}
	if (ns > runner->longest_ns) {
		runner->longest_ns = ns;
		runner->longest = slice;
	}
	runner->ns += ns;
	division->tasks += ns;
	if (!division->first || runner->ns > division->first->ns)
		division->first = runner;
}

static struct division divide(struct findings *findings, const struct cpu *cpu,
			      const struct wait *wait)
{
	int lower_prio = wait->prio == PRIO_DEADLINE ? 0 : PRIO_FAIR;
	const struct slice *end, *slice = history_since(findings, cpu, wait->queued.start, &end);
	struct division division = { 0 };
	u32 round = ++findings->examinations;

	for (; slice < end && slice->start < wait->queued.end; slice++) {
		u64 ns = overlap(slice->start, slice->end, wait->queued.start, wait->queued.end);
		u64 stolen = slice->stolen ? stolen_within(slice, ns) : 0;

		division.interrupts += stolen;
		ns -= stolen;
		if (!slice->runner) {
			division.idle += ns;
		} else if (ns) {
			add_task(&division, slice, ns, round);
			division.lower_class += slice->prio >= lower_prio ? ns : 0;
		}
	}
	return division;
}

static void find_interrupt(struct findings *findings, const struct cpu *cpu, struct origin *origin)
{
	CLEANUP(map) struct map sums = { .value_size = sizeof(u64) };
	u64 start = origin->wait.queued.start, until = origin->wait.queued.end;
	const struct slice *end, *slice = history_since(findings, cpu, start, &end);

	for (; slice < end && slice->start < until; slice++) {
		u64 *sum = model_row(findings->model, &sums, MAP_KEY(KEY_OF(slice->interrupt)));

		if (!sum)
			return;
		*sum += stolen_within(slice, overlap(slice->start, slice->end, start, until));
		if (*sum > origin->hindered_ns) {
			origin->hindered_ns = *sum;
			origin->interrupt = slice->interrupt;
		}
	}
}

/* Linux 6.12 brought it. No event tells of it, so the trace's kernel has to. */
static bool has_fair_server(const struct rubato_trace *trace)
{
	return strverscmp(schema_description(trace->recordings[0]->schema)->kernel, "6.12") >= 0;
}

/*
 * The kernel has no event for a throttled task, but leaves signs: it idles the CPU, or runs tasks
 * that would otherwise give way to this one.
 */
static void look_for_limit(const struct findings *findings, struct origin *origin,
			   const struct division *division)
{
	bool idled = division->idle && division->idle >= origin->examined_ns / 4;
	u64 given_away = division->idle + division->lower_class;

	if (origin->wait.prio == PRIO_DEADLINE) {
		if (given_away >= origin->examined_ns / 2)
			origin->hindrance = HINDRANCE_DEADLINE;
	} else if (origin->wait.preempted && idled) {
		origin->hindrance = HINDRANCE_REAL_TIME_LIMIT;
	} else if (origin->wait.preempted && division->lower_class >= UNFAIR_NS) {
		origin->hindrance = has_fair_server(findings->model->trace) ?
					    HINDRANCE_FAIR_SERVER :
					    HINDRANCE_REAL_TIME_LIMIT;
	}
}

static void look_for_quota(const struct findings *findings, struct origin *origin,
			   const struct division *division)
{
	struct model *model = findings->model;
	const char *cgroup = cgroups_path(model->trace->cgroups,
					  &(struct task){ .cgroup = origin->cgroup_id });
	bool idled = division->idle && division->idle >= origin->examined_ns / 4;
	bool passed_over = origin->hindrance == HINDRANCE_TASK && !division->first->of_kernel &&
			   origin->blocker_prio >= origin->wait.prio &&
			   origin->hindered_ns >= UNFAIR_NS &&
			   division->first->cgroup_id != origin->cgroup_id;

	origin->cgroup = strlen(cgroup) > 1 ? model_string(model, cgroup) : NULL;
	origin->quota = system_quota(&model->system, cgroup);
	if ((idled && origin->wait.preempted) || (origin->quota && (idled || passed_over)))
		origin->hindrance = HINDRANCE_QUOTA;
	else
		origin->may_be_quota = origin->cgroup && (idled || passed_over);
}

void origin_examine(struct findings *findings, struct origin *origin)
{
	const struct wait *wait = &origin->wait;
	const struct cpu *cpu = model_cpu(findings->model, wait->cpu);
	struct division division;

	if (origin->examined || origin->doing != WAIT_RUNNABLE || !origin->has_wait || !cpu)
		return;
	origin->examined = true;
	division = divide(findings, cpu, wait);
	origin->examined_ns = division.idle + division.tasks + division.interrupts;
	origin->partly_examined = origin->examined_ns <
				  (wait->queued.end - wait->queued.start) / 10 * 9;
	if (!origin->examined_ns)
		return;
	if (division.interrupts > MAX(division.idle, division.tasks)) {
		origin->hindrance = HINDRANCE_INTERRUPT;
		find_interrupt(findings, cpu, origin);
		return;
	}
	origin->hindrance = HINDRANCE_IDLE;
	origin->hindered_ns = division.idle;
	if (division.first && division.tasks >= division.idle) {
		origin->hindrance = HINDRANCE_TASK;
		origin->blocker = division.first->who;
		origin->blocker.comm = division.first->longest->comm;
		origin->blocker_prio = division.first->longest->prio;
		origin->hindered_ns = division.first->ns;
		origin->blockers = division.runners;
	}
	if (wait->prio < PRIO_FAIR)
		look_for_limit(findings, origin, &division);
	else
		look_for_quota(findings, origin, &division);
}
