// SPDX-License-Identifier: GPL-2.0-only
/* The three things that stop a counter: idle, hotplug and suspend. Each gets anchors around it. */
#include <linux/cpu.h>
#include <trace/events/power.h>

#include "kmod/bridge/bridge.h"
#include "kmod/probes/probe.h"
#include "kmod/rules/trigger.h"
#include "kmod/time/anchor.h"
#include "kmod/time/frequency.h"
#include "kmod/time/plug.h"
#include "kmod/time/power.h"

static DEFINE_PER_CPU(bool, online);
static DEFINE_PER_CPU(unsigned int, deferring);
static enum cpuhp_state online_state, dead_state;
static bool frozen;
static bool work_held;

bool rubato_power_online(unsigned int cpu)
{
	return READ_ONCE(per_cpu(online, cpu));
}

bool rubato_power_frozen(void)
{
	return READ_ONCE(frozen);
}

bool rubato_power_suspending(void)
{
	return READ_ONCE(work_held);
}

#define for_each_ring_on(ring, trace, cpu)                             \
	for (int channel_ = 0; channel_ < RUBATO_CHANNELS; channel_++) \
		for ((ring) = rubato_trace_ring(trace, cpu, channel_); (ring); (ring) = NULL)

/*
 * Deferred work. A CPU that has left the online mask would never run it. In a suspend, its
 * interrupt is lost with the controller's state, and the CPU's queue then stands still: whoever
 * adds to a queue that is not empty raises no interrupt, and irq_work_sync() spins for ever.
 * So nothing is queued at those times, and everything that might have been is done afterwards.
 *
 * A CPU that no trace records is not to be interrupted. It has a traced one do everything instead.
 */

static bool is_traced(unsigned int cpu)
{
	struct rubato_trace *trace;

	rubato_for_each_trace(trace)
		if (rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS))
			return true;
	return false;
}

static void wake_readers(void)
{
	struct rubato_cpu_ring *ring;
	struct rubato_trace *trace;
	unsigned int cpu;

	preempt_disable_notrace();
	rubato_for_each_trace(trace) {
		rubato_triggers_wake(trace);
		for_each_possible_cpu(cpu)
			for_each_ring_on(ring, trace, cpu)
				rubato_cpu_ring_wake(ring);
	}
	preempt_enable_notrace();
}

static void do_deferred(void)
{
	wake_readers();
	rubato_frequency_check_wall_clock();
}

static atomic_t relay_pending;

static void on_relay(void *unused)
{
	/* Fully ordered: we see what those have stored who found it pending. */
	atomic_xchg(&relay_pending, false);
	do_deferred();
}

static call_single_data_t relay = CSD_INIT(on_relay, NULL);

/* Returns false if no traced CPU is online. */
static bool relay_to_traced_cpu(void)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		if (!is_traced(cpu))
			continue;
		if (!atomic_xchg(&relay_pending, true) &&
		    smp_call_function_single_async(cpu, &relay))
			atomic_set(&relay_pending, false);
		return true;
	}
	return false;
}

static void defer(struct irq_work *work)
{
	unsigned int cpu = smp_processor_id();

	/* Either we see the hold's end, or the work after it sees what the caller has stored. */
	smp_mb();
	if (READ_ONCE(work_held) || !cpu_online(cpu))
		return;
	/* An NMI may not interrupt another CPU. */
	if (is_traced(cpu) || in_nmi() || !relay_to_traced_cpu())
		irq_work_queue(work);
}

void rubato_power_defer(struct irq_work *work)
{
	unsigned long flags;

	/* The interrupt that it raises must not count as part of it. */
	local_irq_save(flags);
	__this_cpu_inc(deferring);
	defer(work);
	__this_cpu_dec(deferring);
	local_irq_restore(flags);
}

bool rubato_power_is_deferring(void)
{
	return __this_cpu_read(deferring);
}

void rubato_power_wait(void)
{
	while (atomic_read(&relay_pending))
		cond_resched();
	/* on_relay() runs with interrupts off. */
	synchronize_rcu();
}

/* Idle */

static void on_idle(void *data, unsigned int state, unsigned int cpu)
{
	struct rubato_trace *trace = data;
	bool enters = state != PWR_EVENT_EXIT;
	struct rubato_cpu_ring *ring;

	preempt_disable_notrace();
	for_each_ring_on(ring, trace, smp_processor_id()) {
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
		for_each_ring_on(ring, trace, cpu)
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
			for_each_ring_on(ring, trace, cpu)
				rubato_anchor_settle(ring);
	WRITE_ONCE(per_cpu(online, cpu), is_online);
	rubato_for_each_trace(trace)
		for_each_ring_on(ring, trace, cpu)
			rubato_anchor_break(ring);
	local_irq_enable();
}

#define for_each_trace_in_hotplug(trace) list_for_each_entry(trace, &rubato_traces, node)

/* On another CPU, before the first event. */
static int on_prepare(unsigned int cpu)
{
	struct rubato_trace *trace;

	for_each_trace_in_hotplug(trace)
	{
		rubato_plug_admit(trace, cpu);
		rubato_bridge_cpu_moves(trace, cpu);
	}
	return 0;
}

static int on_online(unsigned int cpu)
{
	struct rubato_trace *trace;

	set_online(cpu, true);
	for_each_trace_in_hotplug(trace) rubato_bridge_cpu_returned(trace, cpu);
	wake_readers();
	return 0;
}

static int on_offline(unsigned int cpu)
{
	struct rubato_trace *trace;

	for_each_trace_in_hotplug(trace) rubato_bridge_cpu_moves(trace, cpu);
	set_online(cpu, false);
	return 0;
}

/* On another CPU, after the last event. */
static int on_dead(unsigned int cpu)
{
	struct rubato_trace *trace;

	for_each_trace_in_hotplug(trace)
	{
		rubato_bridge_cpu_gone(trace, cpu);
		rubato_plug_gone(trace, cpu);
	}
	wake_readers();
	return 0;
}

/* Suspend. The clocks stop and start on one CPU, with the others offline or idle. */

static void break_all(void)
{
	struct rubato_cpu_ring *ring;
	struct rubato_trace *trace;
	unsigned int cpu;

	rubato_for_each_trace(trace)
		for_each_possible_cpu(cpu)
			for_each_ring_on(ring, trace, cpu)
				rubato_anchor_break(ring);
}

static void report_suspend(bool suspended)
{
	struct rubato_suspend suspend = { ktime_get_boot_fast_ns(), suspended,
					  ktime_mono_to_any(0, TK_OFFS_BOOT) };

	rubato_frequency_report_all(RUBATO_ID_SUSPEND, &suspend, sizeof(suspend));
}

static void freeze(void)
{
	struct rubato_cpu_ring *ring;
	struct rubato_trace *trace;

	report_suspend(true);
	rubato_for_each_trace(trace)
		for_each_ring_on(ring, trace, smp_processor_id())
			trace->time.asleep = rubato_anchor_settle(ring);
	WRITE_ONCE(frozen, true);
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
	WRITE_ONCE(frozen, false);
	break_all();
	report_suspend(false);
}

static void end_hold(void)
{
	struct rubato_trace *trace;

	preempt_disable_notrace();
	rubato_for_each_trace(trace)
		rubato_triggers_forget(trace);
	preempt_enable_notrace();
	/* Pairs with end_span(). */
	smp_store_release(&work_held, false);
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
		WRITE_ONCE(work_held, true);
	} else if (starts && !strcmp(step, "dpm_resume_noirq")) {
		end_hold();
		do_deferred();
	}

	preempt_disable_notrace();
	if (stops && !frozen)
		freeze();
	else if (resumes && frozen)
		thaw();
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

	work_held = false;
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
