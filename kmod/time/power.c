// SPDX-License-Identifier: GPL-2.0-only
/* The three things that stop a counter: idle, hotplug and suspend. Each gets anchors around it. */
#include <linux/cpu.h>
#include <linux/suspend.h>
#include <trace/events/power.h>

#include "common/payload.h"
#include "kmod/core/defer.h"
#include "kmod/core/part.h"
#include "kmod/core/tracepoint.h"
#include "kmod/time/anchor.h"
#include "kmod/time/frequency.h"
#include "kmod/time/plug.h"
#include "kmod/time/power.h"

static DEFINE_PER_CPU(bool, online);
static enum cpuhp_state online_state, dead_state;
static bool clocks_stopped;

bool rubato_power_online(unsigned int cpu)
{
	return READ_ONCE(per_cpu(online, cpu));
}

bool rubato_power_frozen(void)
{
	return READ_ONCE(clocks_stopped);
}

/* Idle */

static void on_idle(void *data, unsigned int state, unsigned int cpu)
{
	struct rubato_trace *trace = data;
	bool enters = state != PWR_EVENT_EXIT;
	struct rubato_cpu_ring *ring;

	preempt_disable_notrace();
	rubato_for_each_ring_on(ring, trace, smp_processor_id()) {
		if (enters && ring->ring.has_tasks)
			rubato_ring_anchor(&ring->ring);
		WRITE_ONCE(ring->idle, enters);
		rubato_anchor_break(ring);
	}
	preempt_enable_notrace();
}

static const struct rubato_probe idle_probe = RUBATO_PROBE(cpu_idle, on_idle);

int rubato_power_join(struct rubato_trace *trace)
{
	const struct rubato_counter_description *counter = &trace->description.counter;
	struct rubato_cpu_ring *ring;
	unsigned int cpu;
	int error;

	/* Jiffies stands still in idle, so it cannot tell that a narrow counter has wrapped. */
	if (!(counter->properties & RUBATO_COUNTER_STOPS_IN_IDLE) &&
	    !rubato_counter_is_narrow(counter))
		return 0;

	/* A CPU that is idle now will not be seen to enter. */
	for_each_possible_cpu(cpu)
		rubato_for_each_ring_on(ring, trace, cpu)
			ring->idle = true;
	error = rubato_probe_attach(&idle_probe, trace);
	trace->watches_idle = !error;
	return error;
}

void rubato_power_leave(struct rubato_trace *trace)
{
	if (trace->watches_idle)
		rubato_probe_detach(&idle_probe, trace);
}

/* Hotplug. Two callbacks run on the CPU concerned, which has events before and after them. */

static void set_online(unsigned int cpu, bool is_online)
{
	struct rubato_hotplug hotplug = { ktime_get_boot_fast_ns(), cpu, is_online };
	struct rubato_cpu_ring *ring;
	struct rubato_trace *trace;

	rubato_frequency_report_all(RUBATO_ID_HOTPLUG, &hotplug, sizeof(hotplug));

	local_irq_disable();
	if (!is_online)
		rubato_for_each_trace(trace)
			rubato_for_each_ring_on(ring, trace, cpu)
				rubato_anchor_settle(ring);
	WRITE_ONCE(per_cpu(online, cpu), is_online);
	rubato_for_each_trace(trace)
		rubato_for_each_ring_on(ring, trace, cpu)
			rubato_anchor_break(ring);
	local_irq_enable();
}

/* On another CPU, before the first event. */
static int on_prepare(unsigned int cpu)
{
	struct rubato_trace *trace;

	list_for_each_entry(trace, &rubato_traces, node) {
		rubato_plug_admit(trace, cpu);
		rubato_parts_call(cpu_moves, trace, cpu);
	}
	return 0;
}

static int on_online(unsigned int cpu)
{
	struct rubato_trace *trace;

	set_online(cpu, true);
	list_for_each_entry(trace, &rubato_traces, node)
		rubato_parts_call(cpu_returned, trace, cpu);
	rubato_defer_catch_up();
	return 0;
}

static int on_offline(unsigned int cpu)
{
	struct rubato_trace *trace;

	list_for_each_entry(trace, &rubato_traces, node)
		rubato_parts_call(cpu_moves, trace, cpu);
	set_online(cpu, false);
	return 0;
}

/* On another CPU, after the last event. */
static int on_dead(unsigned int cpu)
{
	struct rubato_trace *trace;

	list_for_each_entry(trace, &rubato_traces, node) {
		rubato_parts_call(cpu_gone, trace, cpu);
		rubato_plug_gone(trace, cpu);
	}
	rubato_defer_catch_up();
	return 0;
}

/* Suspend. The clocks stop and start on one CPU, with the others offline or idle. */

/* Of an s2idle in which the clocks have not stopped so far, or 0. */
static u64 doze_start;

static void break_all(void)
{
	struct rubato_cpu_ring *ring;
	struct rubato_trace *trace;
	unsigned int cpu;

	rubato_for_each_trace(trace)
		for_each_possible_cpu(cpu)
			rubato_for_each_ring_on(ring, trace, cpu)
				rubato_anchor_break(ring);
}

static void report_suspend(u64 time, bool suspended)
{
	struct rubato_suspend suspend = { time, suspended, ktime_mono_to_any(0, TK_OFFS_BOOT) };

	rubato_frequency_report_all(RUBATO_ID_SUSPEND, &suspend, sizeof(suspend));
}

static void freeze(void)
{
	struct rubato_cpu_ring *ring;
	struct rubato_trace *trace;

	doze_start = 0;
	report_suspend(ktime_get_boot_fast_ns(), true);
	rubato_for_each_trace(trace)
		rubato_for_each_ring_on(ring, trace, smp_processor_id())
			trace->time.asleep = rubato_anchor_settle(ring);
	WRITE_ONCE(clocks_stopped, true);
	break_all();
}

static void thaw(void)
{
	struct rubato_trace *trace;

	rubato_for_each_trace(trace) {
		struct rubato_cpu_ring *ring = rubato_trace_ring(trace, smp_processor_id(),
								 RUBATO_CHANNEL_FREQUENCY);

		if (ring)
			rubato_anchor_catch_up(ring);
	}
	WRITE_ONCE(clocks_stopped, false);
	break_all();
	report_suspend(ktime_get_boot_fast_ns(), false);
}

/* The clocks run on unless the idle driver has a state for s2idle, and only its end shows which. */
static void doze(bool starts)
{
	u64 now = ktime_get_boot_fast_ns();

	if (!starts && doze_start) {
		report_suspend(doze_start, true);
		report_suspend(now, false);
	}
	doze_start = starts ? now : 0;
}

static void end_hold(void)
{
	struct rubato_trace *trace;

	preempt_disable_notrace();
	rubato_for_each_trace(trace)
		rubato_parts_call(resumed, trace);
	preempt_enable_notrace();
	rubato_defer_hold(false);
}

/* A suspend that fails half-way has no syscore_resume. The console's step has had two names. */
static bool follows_any_suspend(const char *step)
{
	return !strcmp(step, "console_resume_all") || !strcmp(step, "resume_console") ||
	       !strcmp(step, "thaw_processes");
}

static void on_suspend_step(void *unused, const char *step, int value, bool starts)
{
	bool s2idle = !strcmp(step, "timekeeping_freeze");
	bool stops = starts && (s2idle || !strcmp(step, "syscore_suspend"));
	bool resumes = starts ? follows_any_suspend(step) :
				s2idle || !strcmp(step, "syscore_resume");

	/* Every kind of sleep lies between these two, and so does every failure of one. */
	if (!strcmp(step, "dpm_suspend_noirq")) {
		rubato_defer_hold(true);
	} else if (starts && !strcmp(step, "dpm_resume_noirq")) {
		end_hold();
		rubato_defer_catch_up();
	}

	preempt_disable_notrace();
	if (stops && !clocks_stopped)
		freeze();
	else if (resumes && clocks_stopped)
		thaw();
	else if (value == (__force int)PM_SUSPEND_TO_IDLE && !strcmp(step, "machine_suspend"))
		doze(starts);
	preempt_enable_notrace();
}

static const struct rubato_probe suspend_probe = RUBATO_PROBE(suspend_resume, on_suspend_step);

static int watch_hotplug(void)
{
	unsigned int cpu;
	int state;

	for_each_possible_cpu(cpu)
		per_cpu(online, cpu) = cpu_online(cpu);
	state = cpuhp_setup_state_nocalls_cpuslocked(CPUHP_AP_ONLINE_DYN, "rubato:online",
						     on_online, on_offline);
	if (state < 0)
		return state;
	online_state = state;

	state = cpuhp_setup_state_nocalls_cpuslocked(CPUHP_BP_PREPARE_DYN, "rubato:dead",
						     on_prepare, on_dead);
	if (state < 0) {
		cpuhp_remove_state_nocalls_cpuslocked(online_state);
		return state;
	}
	dead_state = state;
	return 0;
}

static void unwatch_hotplug(void)
{
	cpuhp_remove_state_nocalls(dead_state);
	cpuhp_remove_state_nocalls(online_state);
}

int rubato_power_watch(void)
{
	int error;

	rubato_defer_hold(false);
	cpus_read_lock();
	error = watch_hotplug();
	cpus_read_unlock();
	if (error)
		return error;

	error = rubato_probe_attach(&suspend_probe, NULL);
	if (error)
		unwatch_hotplug();
	return error;
}

void rubato_power_unwatch(void)
{
	rubato_probe_detach(&suspend_probe, NULL);
	unwatch_hotplug();
}
