// SPDX-License-Identifier: MIT
/* What had a CPU while a task waited for it. */
#include "consumer/analysis/path/slices.h"
#include "consumer/read/trace/cgroups.h"

/* The scheduler lets no task keep a CPU from its equal for this long. */
#define UNFAIR_NS (25 * MS)
#define FEW_SLICES 8
#define MANY_SLICES 1024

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

static struct division divide(struct rota *rota, const struct cpu *cpu, const struct wait *wait)
{
	int lower_prio = wait->prio == PRIO_DEADLINE ? 0 : PRIO_FAIR;
	const struct slice *end, *slice = rota_since(rota, cpu, wait->queued.start, &end);
	struct division division = { 0 };
	u32 round = ++rota->examinations;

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

static void find_interrupt(struct rota *rota, const struct cpu *cpu, const struct wait *wait,
			   struct hindrance *found)
{
	CLEANUP(map) struct map sums = { .value_size = sizeof(u64) };
	u64 start = wait->queued.start, until = wait->queued.end;
	const struct slice *end, *slice = rota_since(rota, cpu, start, &end);

	for (; slice < end && slice->start < until; slice++) {
		u64 *sum = model_row(rota->model, &sums, MAP_KEY(KEY_OF(slice->interrupt)));

		if (!sum)
			return;
		*sum += stolen_within(slice, overlap(slice->start, slice->end, start, until));
		if (*sum > found->hindered_ns) {
			found->hindered_ns = *sum;
			found->interrupt = slice->interrupt;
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
static void look_for_limit(const struct rota *rota, const struct wait *wait,
			   struct hindrance *found, const struct division *division)
{
	bool idled = division->idle && division->idle >= found->examined_ns / 4;
	u64 given_away = division->idle + division->lower_class;

	if (wait->prio == PRIO_DEADLINE) {
		if (given_away >= found->examined_ns / 2)
			found->kind = HINDRANCE_DEADLINE;
	} else if (wait->preempted && idled) {
		found->kind = HINDRANCE_REAL_TIME_LIMIT;
	} else if (wait->preempted && division->lower_class >= UNFAIR_NS) {
		found->kind = has_fair_server(rota->model->trace) ? HINDRANCE_FAIR_SERVER :
								    HINDRANCE_REAL_TIME_LIMIT;
	}
}

static const struct known_cgroup *cgroup_of(struct rota *rota, u64 id)
{
	static const struct known_cgroup none;
	struct model *model = rota->model;
	struct known_cgroup *known = &rota->cgroups[id % KNOWN_CGROUPS];
	const char *path;

	if (!id)
		return &none;
	if (known->id == id)
		return known;
	path = cgroups_path(model->trace->cgroups, &(struct task){ .cgroup = id });
	*known = (struct known_cgroup){ id, strlen(path) > 1 ? model_string(model, path) : NULL,
					system_quota(&model->system, path) };
	return known;
}

static void look_for_quota(struct rota *rota, u64 cgroup_id, const struct wait *wait,
			   struct hindrance *found, const struct division *division)
{
	const struct known_cgroup *cgroup = cgroup_of(rota, cgroup_id);
	bool idled = division->idle && division->idle >= found->examined_ns / 4;
	bool passed_over = found->kind == HINDRANCE_TASK && !division->first->of_kernel &&
			   found->blocker_prio >= wait->prio && found->hindered_ns >= UNFAIR_NS &&
			   division->first->cgroup_id != cgroup_id;

	found->cgroup = cgroup->path;
	found->quota = cgroup->quota;
	if ((idled && wait->preempted) || (found->quota && (idled || passed_over)))
		found->kind = HINDRANCE_QUOTA;
	else
		found->may_be_quota = found->cgroup && (idled || passed_over);
}

/* Each of the blocker's slices that has a sample speaks for its own time. */
static void find_spot(const struct rota *rota, const struct cpu *cpu, const struct wait *wait,
		      const struct runner *blocker, struct hindrance *found)
{
	const struct slice *end, *slice = rota_since(rota, cpu, wait->queued.start, &end);
	struct spot_poll poll = { 0 };

	for (; slice < end && slice->start < wait->queued.end; slice++)
		if (slice->runner == blocker && slice->spot)
			spot_poll_add(&poll, slice->spot,
				      overlap(slice->start, slice->end, wait->queued.start,
					      wait->queued.end));
	found->winner = spot_poll_winner(&poll);
}

void hindrance_find(struct rota *rota, const struct wait *wait, u64 cgroup_id,
		    struct hindrance *found)
{
	struct cpu *cpu = model_cpu(rota->model, wait->cpu);
	struct division division;

	*found = (struct hindrance){ .examined = true };
	if (!cpu)
		return;
	division = divide(rota, cpu, wait);
	found->examined_ns = division.idle + division.tasks + division.interrupts;
	found->partly_examined = found->examined_ns <
				 (wait->queued.end - wait->queued.start) / 10 * 9;
	if (!found->examined_ns)
		return;
	if (division.interrupts > MAX(division.idle, division.tasks)) {
		found->kind = HINDRANCE_INTERRUPT;
		find_interrupt(rota, cpu, wait, found);
		return;
	}
	found->kind = HINDRANCE_IDLE;
	found->hindered_ns = division.idle;
	if (division.first && division.tasks >= division.idle) {
		found->kind = HINDRANCE_TASK;
		found->blocker = division.first->who;
		found->blocker.comm = division.first->longest->comm;
		found->blocker_prio = division.first->longest->prio;
		found->blocker_of_kernel = division.first->of_kernel;
		found->hindered_ns = division.first->ns;
		found->blockers = division.runners;
		if (rota->has_samples)
			find_spot(rota, cpu, wait, division.first, found);
	}
	if (wait->prio < PRIO_FAIR)
		look_for_limit(rota, wait, found, &division);
	else
		look_for_quota(rota, cgroup_id, wait, found, &division);
}

void hindrance_find_if_quick(struct rota *rota, const struct wait *wait, struct hindrance *found)
{
	struct cpu *cpu = model_cpu(rota->model, wait->cpu);
	u64 cgroup_id = wait->actor->task.cgroup;
	bool may_be_throttled;

	found->examined = false;
	found->kind = HINDRANCE_UNKNOWN;
	if (!cpu)
		return;
	/* The task may have moved on from a CPU whose run is still in progress. */
	model_cut_run(rota->model, cpu, wait->queued.end, 0);
	may_be_throttled = wait->prio < PRIO_FAIR || cgroup_of(rota, cgroup_id)->quota ||
			   rota_has_idled(rota, cpu, wait->queued.start);
	if (rota_is_within(rota, cpu, wait->queued.start,
			   may_be_throttled ? MANY_SLICES : FEW_SLICES))
		hindrance_find(rota, wait, cgroup_id, found);
}

enum cause hindrance_cause(const struct hindrance *hindrance)
{
	static const u8 causes[] = {
		[HINDRANCE_UNKNOWN] = CAUSE_RUNNABLE,	 [HINDRANCE_TASK] = CAUSE_RUNNABLE,
		[HINDRANCE_INTERRUPT] = CAUSE_INTERRUPT, [HINDRANCE_IDLE] = CAUSE_IDLE,
		[HINDRANCE_QUOTA] = CAUSE_QUOTA,	 [HINDRANCE_REAL_TIME_LIMIT] = CAUSE_QUOTA,
		[HINDRANCE_FAIR_SERVER] = CAUSE_QUOTA,	 [HINDRANCE_DEADLINE] = CAUSE_QUOTA,
	};

	return causes[hindrance->kind];
}
