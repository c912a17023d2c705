// SPDX-License-Identifier: MIT
/* The frequency channel: cpufreq, hotplug, suspend, the wall clock, pauses and doubts. */
#include <sys/param.h>

#include "daemon/recorder/ftrace/cpufreq.h"
#include "daemon/recorder/ftrace/kallsyms.h"
#include "daemon/recorder/ftrace/parts.h"

/* The offset is two readings, so a smaller change may be no step at all. */
#define WALL_STEP_MIN_NS 20000
#define WALL_READINGS 4

struct machine {
	struct cpu_list online;
	s64 wall_offset_ns;
	u64 slept_ns;
	u64 suspended_at; /* or 0 */
	bool has_begun; /* until then, events only keep the state up to date */
	bool paused;
	u64 restated; /* the last packet that has the state */
	struct cpufreq cpus[];
};

/* Every payload starts with its time. */
static void put(struct ftrace *ftrace, u32 id, const void *payload, u32 size)
{
	struct packed_event event = { .id = id, .size = size, .payload = payload };

	memcpy(&event.time, payload, sizeof(event.time));
	packer_put(&ftrace->frequencies->packer, &event);
}

#define PUT(ftrace, id, type, ...) \
	put(ftrace, id, &(struct type){ __VA_ARGS__ }, sizeof(struct type))
#define REPORT(ftrace, id, type, ...) \
	machine_report(ftrace, id, &(struct type){ __VA_ARGS__ }, sizeof(struct type))

static void put_policy(struct ftrace *ftrace, u32 cpu, u64 time)
{
	const struct cpufreq *its = &ftrace->machine->cpus[cpu];

	if (its->policy)
		PUT(ftrace, RUBATO_ID_FREQUENCY_POLICY, rubato_frequency_policy, time, cpu,
		    its->top_khz, its->source);
}

static void put_state(struct ftrace *ftrace, u64 time)
{
	struct machine *machine = ftrace->machine;

	for (size_t cause = 0; cause < RUBATO_CAUSES; cause++)
		if (ftrace->ledger->doubts[cause].all.since)
			PUT(ftrace, RUBATO_ID_INCOMPLETE_SO_FAR, rubato_incomplete, time,
			    ftrace->ledger->doubts[cause].all);
	for_each_lane(lane, ftrace) {
		const struct cpufreq *its = &machine->cpus[lane->cpu];

		put_policy(ftrace, lane->cpu, time);
		PUT(ftrace, RUBATO_ID_FREQUENCY_STATE, rubato_frequency_state, time, lane->cpu,
		    rubato_known_khz(its->source, its->top_khz, its->khz), its->min_khz,
		    its->max_khz, cpu_list_has(&machine->online, lane->cpu));
	}
	PUT(ftrace, RUBATO_ID_WALL_CLOCK, rubato_wall_clock, time, machine->wall_offset_ns);
	PUT(ftrace, RUBATO_ID_PAUSE, rubato_pause, time, machine->paused);
	machine->restated = ftrace->frequencies->packer.ring.state.sealed + 1;
}

void machine_restate(struct ftrace *ftrace)
{
	put_state(ftrace, ftrace->reach);
}

/* Each packet gets the state too, so that it can be read without those before it. */
void machine_report(struct ftrace *ftrace, u32 id, const void *payload, u32 size)
{
	const struct packer *packer = &ftrace->frequencies->packer;

	if (!ftrace->machine->has_begun || ftrace->state == RUBATO_STATE_STOPPED)
		return;
	put(ftrace, id, payload, size);
	if (ftrace->machine->restated != packer->ring.state.sealed + 1)
		put_state(ftrace, packer->now);
}

void machine_report_pause(struct ftrace *ftrace, bool paused)
{
	ftrace->machine->has_begun = true;
	ftrace->machine->paused = paused;
	REPORT(ftrace, RUBATO_ID_PAUSE, rubato_pause, ftrace->reach, paused);
}

void ftrace_doubt(struct ftrace *ftrace, const struct rubato_stretch *stretch, u64 lost)
{
	struct rubato_stretch *all = &ftrace->ledger->doubts[stretch->cause].all;

	if (!all->since)
		*all = *stretch;
	all->until = MAX(all->until, stretch->until);
	all->counted &= stretch->counted;
	if (all->cpu != stretch->cpu)
		all->cpu = RUBATO_ANY_CPU;
	if (all->event != stretch->event)
		all->event = RUBATO_ANY_EVENT;
	ftrace->ledger->doubts[stretch->cause].lost += lost;
	REPORT(ftrace, RUBATO_ID_INCOMPLETE, rubato_incomplete, ftrace->reach, *stretch);
}

/* cpufreq */

struct change {
	u32 state;
	u32 cpu_id;
} __packed;

static void take_change(struct lane *lane, const struct packed_event *event)
{
	const struct change *change = event->payload;
	struct ftrace *ftrace = lane->ftrace;
	u32 old_khz = 0;

	if (change->cpu_id < ftrace->recorder.cpus) {
		old_khz = ftrace->machine->cpus[change->cpu_id].khz;
		ftrace->machine->cpus[change->cpu_id].khz = change->state;
	}
	REPORT(ftrace, RUBATO_ID_FREQUENCY_CHANGE, rubato_frequency_change, event->time,
	       change->cpu_id, old_khz, change->state);
}

struct limits {
	u32 min_freq;
	u32 max_freq;
	u32 cpu_id;
} __packed;

/* This is the first that is heard of a driver that is loaded during the trace. */
static void meet_policies(struct ftrace *ftrace, u64 time)
{
	for_each_lane(lane, ftrace) {
		struct cpufreq *its = &ftrace->machine->cpus[lane->cpu];
		u32 khz = its->khz;

		if (its->policy)
			continue;
		cpufreq_read(lane->cpu, its);
		its->khz = khz; /* that of sysfs is a later one */
		put_policy(ftrace, lane->cpu, time);
	}
}

static void take_limits(struct lane *lane, const struct packed_event *event)
{
	const struct limits *limits = event->payload;
	struct ftrace *ftrace = lane->ftrace;
	struct cpufreq *cpus = ftrace->machine->cpus;

	if (limits->cpu_id >= ftrace->recorder.cpus)
		return;
	if (!cpus[limits->cpu_id].policy)
		meet_policies(ftrace, event->time);
	for (u32 cpu = 0; cpu < ftrace->recorder.cpus; cpu++) {
		bool shares = cpus[cpu].policy && cpus[cpu].policy == cpus[limits->cpu_id].policy;

		if (cpu != limits->cpu_id && !shares)
			continue;
		cpus[cpu].min_khz = limits->min_freq;
		cpus[cpu].max_khz = limits->max_freq;
		REPORT(ftrace, RUBATO_ID_FREQUENCY_LIMITS, rubato_frequency_limits, event->time,
		       cpu, limits->min_freq, limits->max_freq);
	}
}

/* Any of them may have been a change, so no frequency is known until its next. */
void machine_lose(struct ftrace *ftrace, u64 count)
{
	bool scales = false;

	for (u32 cpu = 0; cpu < ftrace->recorder.cpus; cpu++) {
		scales |= ftrace->machine->cpus[cpu].khz;
		ftrace->machine->cpus[cpu].khz = 0;
	}
	if (!scales || !ftrace->machine->has_begun)
		return;
	packer_lose(&ftrace->frequencies->packer, count);
	put_state(ftrace, ftrace->frequencies->packer.now);
}

/* Suspend, hotplug and the wall clock */

struct phase {
	u8 start;
} __packed;

static u64 slept_so_far(void)
{
	u64 awake = clock_ns(CLOCK_MONOTONIC);

	return MAX(clock_ns(CLOCK_BOOTTIME), awake) - awake;
}

static void take_suspend(struct lane *lane, const struct packed_event *event)
{
	bool suspends = ((const struct phase *)event->payload)->start;
	struct ftrace *ftrace = lane->ftrace;
	struct machine *machine = ftrace->machine;

	if (suspends == !!machine->suspended_at)
		return;
	/* The machine may have slept again since. */
	if (!suspends)
		machine->slept_ns = MIN(slept_so_far(),
					machine->slept_ns + event->time - machine->suspended_at);
	machine->suspended_at = suspends ? event->time : 0;
	paths_flush(ftrace, false);
	ftrace_freeze_time(ftrace, suspends);
	REPORT(ftrace, RUBATO_ID_SUSPEND, rubato_suspend, event->time, suspends, machine->slept_ns);
}

/* From the readings that were the least far apart. */
static s64 read_wall_offset(void)
{
	u64 narrowest = UINT64_MAX;
	s64 offset = 0;

	for (int i = 0; i < WALL_READINGS; i++) {
		u64 before = clock_ns(CLOCK_BOOTTIME);
		u64 wall = clock_ns(CLOCK_REALTIME);
		u64 width = clock_ns(CLOCK_BOOTTIME) - before;

		if (width < narrowest)
			offset = wall - (before + width / 2);
		narrowest = MIN(narrowest, width);
	}
	return offset;
}

void machine_look(struct ftrace *ftrace)
{
	struct machine *machine = ftrace->machine;
	const struct cpu_list before = machine->online;
	s64 offset = read_wall_offset();

	machine->online = (struct cpu_list){ 0 };
	cpu_list_read("/sys/devices/system/cpu/online", &machine->online);
	for (u32 cpu = 0; cpu < ftrace->recorder.cpus; cpu++) {
		bool online = cpu_list_has(&machine->online, cpu);

		if (online != cpu_list_has(&before, cpu))
			REPORT(ftrace, RUBATO_ID_HOTPLUG, rubato_hotplug, ftrace->reach, cpu,
			       online);
	}
	if (llabs(offset - machine->wall_offset_ns) < WALL_STEP_MIN_NS)
		return;
	machine->wall_offset_ns = offset;
	REPORT(ftrace, RUBATO_ID_WALL_CLOCK, rubato_wall_clock, ftrace->reach, offset);
}

static void take_module(struct lane *lane, const struct packed_event *event)
{
	struct ftrace *ftrace = lane->ftrace;

	kallsyms_forget(ftrace->kallsyms);
	if (!ftrace->follows_modules)
		return;
	ftrace->module_loaded = ftrace->module_loaded ?: event->time;
	ftrace_announce(ftrace, RECORDER_NEW_MODULE, true);
}

static const struct schema_field change_fields[] = {
	LAYOUT_INTEGER(change, state),
	LAYOUT_INTEGER(change, cpu_id),
};
static const struct schema_field limits_fields[] = {
	LAYOUT_INTEGER(limits, min_freq),
	LAYOUT_INTEGER(limits, max_freq),
	LAYOUT_INTEGER(limits, cpu_id),
};
static const struct schema_field phase_fields[] = { LAYOUT_INTEGER(phase, start) };

/* The phases between which the clocks stand still. The last also ends a suspend that fails. */
#define FROZEN                                              \
	"action == \"timekeeping_freeze\" || "              \
	"(start == 1 && action == \"syscore_suspend\") || " \
	"(start == 0 && (action == \"syscore_resume\" || action == \"thaw_processes\"))"

static const struct side_event events[] = {
	{ "power:cpu_frequency", take_change, SIDE_FIELDS(change_fields) },
	{ "power:cpu_frequency_limits", take_limits, SIDE_FIELDS(limits_fields) },
	{ "power:suspend_resume", take_suspend, SIDE_FIELDS(phase_fields), FROZEN },
	{ "module:module_load", take_module },
};

int machine_watch(struct ftrace *ftrace)
{
	u32 cpus = ftrace->recorder.cpus;
	struct machine *machine = calloc(1, sizeof(*machine) + cpus * sizeof(*machine->cpus));

	if (!machine)
		return -ENOMEM;
	ftrace->machine = machine;
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		int ret = side_watch(ftrace, &events[i], NULL);

		/* A kernel that lacks the event cannot do what it tells of. */
		if (ret && ret != -ENOENT)
			return ret;
	}
	for_each_lane(lane, ftrace)
		cpufreq_read(lane->cpu, &machine->cpus[lane->cpu]);
	cpu_list_read("/sys/devices/system/cpu/online", &machine->online);
	machine->wall_offset_ns = read_wall_offset();
	machine->slept_ns = slept_so_far();
	machine->has_begun = ftrace->ledger->trace.state != RUBATO_STATE_NEW;
	machine->paused = ftrace->ledger->trace.state != RUBATO_STATE_RUNNING;
	return 0;
}
