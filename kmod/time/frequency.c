// SPDX-License-Identifier: GPL-2.0-only
/* The frequency channel, and what cpufreq and the wall clock report into it. */
#include <linux/cpufreq.h>
#include <linux/pvclock_gtod.h>
#include <trace/events/power.h>

#include "common/payload.h"
#include "kmod/core/defer.h"
#include "kmod/core/event.h"
#include "kmod/core/tracepoint.h"
#include "kmod/time/anchor.h"
#include "kmod/time/frequency.h"
#include "kmod/time/incomplete.h"
#include "kmod/time/measure.h"
#include "kmod/time/policy.h"
#include "kmod/time/power.h"

struct frequencies {
	u32 khz;
	u32 min_khz;
	u32 max_khz;
	u32 top_khz;
	u8 source; /* where nothing measures */
};

static DEFINE_PER_CPU(struct frequencies, reported);
static atomic64_t wall_offset_ns;

u32 rubato_frequency_reported(unsigned int cpu)
{
	return READ_ONCE(per_cpu(reported, cpu).khz);
}

static struct rubato_frequency_policy policy_of(const struct rubato_trace *trace, unsigned int cpu,
						u64 now)
{
	const struct frequencies *its = per_cpu_ptr(&reported, cpu);
	struct rubato_frequency_policy policy = { now, cpu, READ_ONCE(its->top_khz),
						  READ_ONCE(its->source) };

	if (rubato_measure_covers(trace, cpu))
		policy.source = RUBATO_KHZ_MEASURED;
	return policy;
}

u32 rubato_frequency_known(const struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_frequency_policy policy = policy_of(trace, cpu, 0);

	return rubato_known_khz(policy.source, policy.top_khz, rubato_frequency_reported(cpu));
}

/* Writing */

static bool put(struct rubato_cpu_ring *ring, u32 id, const void *data, u32 size)
{
	struct rubato_record record = { id, size, data };

	/* A record that the schema lacks would make its packet unsound. */
	if (!ring->trace->has_policies && id == RUBATO_ID_FREQUENCY_POLICY)
		return true;
	if (!ring->trace->has_policies && id == RUBATO_ID_FREQUENCY_MEASURED) {
		record.id = RUBATO_ID_FREQUENCY_AVERAGE;
		record.size = sizeof(struct rubato_frequency_average);
	}
	return rubato_records_write(ring, &record, 1, NULL, false);
}

static void put_state(struct rubato_cpu_ring *ring, bool paused)
{
	u64 now = ktime_get_boot_fast_ns();
	struct rubato_wall_clock wall = { now, atomic64_read(&wall_offset_ns) };
	struct rubato_pause pause = { now, paused };
	unsigned int cpu;

	rubato_incomplete_restate(ring, now);
	for_each_present_cpu(cpu) {
		const struct frequencies *its = per_cpu_ptr(&reported, cpu);
		struct rubato_frequency_policy policy = policy_of(ring->trace, cpu, now);
		struct rubato_frequency_state state = {
			.time = now,
			.cpu = cpu,
			.khz = rubato_frequency_known(ring->trace, cpu),
			.min_khz = READ_ONCE(its->min_khz),
			.max_khz = READ_ONCE(its->max_khz),
			.online = rubato_power_online(cpu),
		};

		if (policy.top_khz || policy.source != RUBATO_KHZ_KERNEL)
			put(ring, RUBATO_ID_FREQUENCY_POLICY, &policy, sizeof(policy));
		put(ring, RUBATO_ID_FREQUENCY_STATE, &state, sizeof(state));
	}
	put(ring, RUBATO_ID_WALL_CLOCK, &wall, sizeof(wall));
	put(ring, RUBATO_ID_PAUSE, &pause, sizeof(pause));
}

static u32 open_packet(const struct rubato_cpu_ring *ring)
{
	return 1 + round_down(READ_ONCE(ring->ring.state.head), ring->ring.state.subbuf_size);
}

struct report {
	u32 id;
	const void *data;
	u32 size;
	struct rubato_cpu_ring *ring;
	bool paused;
};

/* Writes a record, if there is one, and the state if the packet does not have it yet. */
static void put_report(void *argument)
{
	const struct report *report = argument;
	const struct rubato_pause *pause = report->data;
	struct rubato_cpu_ring *ring = report->ring;

	if (report->data && !put(ring, report->id, report->data, report->size))
		return;
	if (report->data && ring->restated == open_packet(ring))
		return;
	ring->restated = open_packet(ring);
	put_state(ring, report->id == RUBATO_ID_PAUSE ? pause->paused : report->paused);
}

void rubato_frequency_report(struct rubato_trace *trace, u32 id, const void *data, u32 size)
{
	struct report report = { id, data, size };
	u32 state;

	preempt_disable_notrace();
	report.ring = __this_cpu_read(trace->cpus->rings[RUBATO_CHANNEL_FREQUENCY]);
	state = READ_ONCE(trace->description.state);
	report.paused = state == RUBATO_STATE_PAUSED;
	if (report.ring && (state == RUBATO_STATE_RUNNING || report.paused))
		rubato_cpu_ring_take_turn(report.ring, put_report, &report);
	preempt_enable_notrace();
}

void rubato_frequency_restate(struct rubato_trace *trace)
{
	/* What has been measured is older, and so goes first. */
	rubato_measure_flush(trace, get_cpu());
	rubato_frequency_report(trace, 0, NULL, 0);
	put_cpu();
}

void rubato_frequency_report_pause(struct rubato_trace *trace, bool paused)
{
	struct rubato_pause pause = { ktime_get_boot_fast_ns(), paused };

	rubato_frequency_report(trace, RUBATO_ID_PAUSE, &pause, sizeof(pause));
}

void rubato_frequency_report_all(u32 id, const void *data, u32 size)
{
	struct rubato_trace *trace;

	preempt_disable_notrace();
	rubato_for_each_trace(trace)
		rubato_frequency_report(trace, id, data, size);
	preempt_enable_notrace();
}

/* cpufreq */

static void expire_anchors(struct rubato_trace *trace, unsigned int cpu, const bool *changing)
{
	for (int channel = 0; channel < RUBATO_CHANNELS; channel++) {
		struct rubato_cpu_ring *ring = rubato_trace_ring(trace, cpu, channel);

		if (!ring)
			continue;
		if (changing)
			WRITE_ONCE(ring->changing, *changing);
		rubato_anchor_expire(ring);
	}
}

/* Mere requests would crowd a flight recorder's measurements out. */
static bool keeps_changes(const struct rubato_trace *trace, unsigned int cpu)
{
	return trace->description.mode != RUBATO_MODE_OVERWRITE ||
	       trace->description.counter.properties & RUBATO_COUNTER_SCALES ||
	       !rubato_measure_covers(trace, cpu);
}

/* It may run on any CPU, and inside the scheduler. */
static void on_change(void *unused, unsigned int khz, unsigned int cpu)
{
	struct rubato_frequency_change change = { ktime_get_boot_fast_ns(), cpu, 0, khz };
	bool exists = cpu < nr_cpu_ids && cpu_possible(cpu);
	struct rubato_trace *trace;

	preempt_disable_notrace();
	if (exists) {
		change.old_khz = xchg(&per_cpu(reported, cpu).khz, khz);
		rubato_for_each_trace(trace)
			if (trace->description.counter.properties & RUBATO_COUNTER_SCALES)
				expire_anchors(trace, cpu, NULL);
	}
	rubato_for_each_trace(trace)
		if (!exists || keeps_changes(trace, cpu))
			rubato_frequency_report(trace, RUBATO_ID_FREQUENCY_CHANGE, &change,
						sizeof(change));
	preempt_enable_notrace();
}

/* Returns whether any of it is new. */
static bool note_policy(struct cpufreq_policy *policy, unsigned int cpu)
{
	struct frequencies *its = per_cpu_ptr(&reported, cpu);
	u32 top_khz = rubato_policy_top_khz(policy);
	u8 source = rubato_policy_source(policy);

	if (top_khz == READ_ONCE(its->top_khz) && source == READ_ONCE(its->source))
		return false;
	WRITE_ONCE(its->top_khz, top_khz);
	WRITE_ONCE(its->source, source);
	return true;
}

static void report_policy(unsigned int cpu)
{
	struct rubato_trace *trace;

	preempt_disable_notrace();
	rubato_for_each_trace(trace) {
		struct rubato_frequency_policy policy = policy_of(trace, cpu,
								  ktime_get_boot_fast_ns());

		rubato_frequency_report(trace, RUBATO_ID_FREQUENCY_POLICY, &policy, sizeof(policy));
	}
	preempt_enable_notrace();
}

static void on_limits(void *unused, struct cpufreq_policy *policy)
{
	unsigned int cpu;

	for_each_cpu(cpu, policy->related_cpus) {
		struct rubato_frequency_limits limits = { ktime_get_boot_fast_ns(), cpu,
							  policy->min, policy->max };
		struct frequencies *its = per_cpu_ptr(&reported, cpu);

		if (note_policy(policy, cpu))
			report_policy(cpu);
		/* This is the first that is heard of a driver loaded during the trace. */
		if (!READ_ONCE(its->khz) && rubato_policy_khz(policy))
			on_change(NULL, policy->cur, cpu);
		WRITE_ONCE(its->min_khz, limits.min_khz);
		WRITE_ONCE(its->max_khz, limits.max_khz);
		rubato_frequency_report_all(RUBATO_ID_FREQUENCY_LIMITS, &limits, sizeof(limits));
	}
}

static const struct rubato_probe probes[] = { RUBATO_PROBE(cpu_frequency, on_change),
					      RUBATO_PROBE(cpu_frequency_limits, on_limits),
					      {} };

/* The probes are in place, and what they have reported meanwhile is newer. */
static void read_policies(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct cpufreq_policy *policy = cpufreq_cpu_get(cpu);
		struct frequencies *its = per_cpu_ptr(&reported, cpu);

		if (!policy)
			continue;
		note_policy(policy, cpu);
		cmpxchg(&its->khz, 0, rubato_policy_khz(policy));
		cmpxchg(&its->min_khz, 0, READ_ONCE(policy->min));
		cmpxchg(&its->max_khz, 0, READ_ONCE(policy->max));
		cpufreq_cpu_put(policy);
	}
}

static int on_transition(struct notifier_block *block, unsigned long phase, void *data)
{
	struct rubato_trace *trace = container_of(block, struct rubato_trace, transitions);
	const struct cpufreq_freqs *transition = data;
	bool changing = phase == CPUFREQ_PRECHANGE;
	unsigned int cpu;

	for_each_cpu(cpu, transition->policy->related_cpus)
		expire_anchors(trace, cpu, &changing);
	return NOTIFY_OK;
}

/* A transition notifier keeps governors from using fast switch, which tracing must not do. */
static bool can_switch_fast(void)
{
	bool possible = false;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct cpufreq_policy *policy = cpufreq_cpu_get(cpu);

		if (policy) {
			possible |= policy->fast_switch_possible;
			cpufreq_cpu_put(policy);
		}
	}
	return possible;
}

void rubato_frequency_join(struct rubato_trace *trace)
{
	const u32 needed = RUBATO_COUNTER_SCALES | RUBATO_COUNTER_ANNOUNCED;
	unsigned int cpu;

	if ((trace->description.counter.properties & needed) != needed || can_switch_fast())
		return;
	trace->transitions.notifier_call = on_transition;
	if (cpufreq_register_notifier(&trace->transitions, CPUFREQ_TRANSITION_NOTIFIER)) {
		trace->transitions.notifier_call = NULL;
		return;
	}
	/* A transition under way was announced before we listened. Its end clears this. */
	for_each_possible_cpu(cpu) {
		struct cpufreq_policy *policy = cpufreq_cpu_get(cpu);

		if (!policy)
			continue;
		if (READ_ONCE(policy->transition_ongoing))
			expire_anchors(trace, cpu, &(bool){ true });
		cpufreq_cpu_put(policy);
	}
}

void rubato_frequency_leave(struct rubato_trace *trace)
{
	if (trace->transitions.notifier_call)
		cpufreq_unregister_notifier(&trace->transitions, CPUFREQ_TRANSITION_NOTIFIER);
}

/* The wall clock */

void rubato_frequency_check_wall_clock(void)
{
	struct rubato_wall_clock wall;

	/* The offset is two readings, and a resume changes both. */
	do
		wall.offset_ns = ktime_mono_to_any(0, TK_OFFS_REAL) -
				 ktime_mono_to_any(0, TK_OFFS_BOOT);
	while (wall.offset_ns !=
	       ktime_mono_to_any(0, TK_OFFS_REAL) - ktime_mono_to_any(0, TK_OFFS_BOOT));

	wall.time = ktime_get_boot_fast_ns();
	if (atomic64_xchg(&wall_offset_ns, wall.offset_ns) != wall.offset_ns)
		rubato_frequency_report_all(RUBATO_ID_WALL_CLOCK, &wall, sizeof(wall));
}

static void on_clock_set(struct irq_work *work)
{
	rubato_frequency_check_wall_clock();
}

static struct irq_work wall_clock_work = IRQ_WORK_INIT(on_clock_set);

/* The timekeeper calls this with its lock held, so the offsets are read later. */
static int on_timekeeping(struct notifier_block *block, unsigned long was_set, void *timekeeper)
{
	if (was_set)
		rubato_defer(&wall_clock_work);
	return NOTIFY_OK;
}

static struct notifier_block timekeeping = { .notifier_call = on_timekeeping };

int rubato_frequency_watch(void)
{
	unsigned int cpu;
	int error;

	for_each_possible_cpu(cpu)
		per_cpu(reported, cpu) = (struct frequencies){};
	error = rubato_probe_attach_all(probes, NULL);
	if (error)
		return error;
	read_policies();

	error = pvclock_gtod_register_notifier(&timekeeping);
	if (error) {
		rubato_probe_detach_all(probes, NULL);
		return error;
	}
	rubato_frequency_check_wall_clock();
	rubato_measure_watch(true);
	return 0;
}

void rubato_frequency_unwatch(void)
{
	rubato_measure_watch(false);
	pvclock_gtod_unregister_notifier(&timekeeping);
	irq_work_sync(&wall_clock_work);
	rubato_probe_detach_all(probes, NULL);
}
