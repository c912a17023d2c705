// SPDX-License-Identifier: GPL-2.0-only
/*
 * ARM's cycle counter. Perf rewrites the register and power-down clears it, so it is held as a
 * pinned perf counter on each CPU, and perf's 64-bit count is what gets read. The cycles are
 * taken from perf's other users only while a trace asks for them.
 */
#include <linux/cpu.h>
#include <linux/cpufreq.h>
#include <linux/delay.h>
#include <linux/perf_event.h>

#include "kmod/time/counter.h"

#define MEASURE_ROUNDS 3
#define MEASURE_US 2000
/* The reader allows 0.1% for a rate that is stated too low. */
#define RATE_TOLERANCE_SHIFT 10

/* Only its own CPU touches it. Without an event the count stands still. */
struct cycles {
	struct perf_event *event;
	u64 earlier; /* what the CPU's former events counted */
};

static DEFINE_PER_CPU(struct cycles, cycles);
static enum cpuhp_state hotplug_state;
static bool enabled; /* and max_hz has been promised to a trace */

static u64 read_cycles(void)
{
	struct cycles *its = this_cpu_ptr(&cycles);
	struct perf_event *event;
	unsigned long flags;
	u64 count;

	/* The PMU's interrupt reloads the register. Raw, since the other kind has tracepoints. */
	raw_local_irq_save(flags);
	event = its->event;
	count = its->earlier;
	if (event) {
		/* Around power-down the driver stops the event, and the register means nothing. */
		if (event->state == PERF_EVENT_STATE_ACTIVE &&
		    !(event->hw.state & PERF_HES_STOPPED))
			event->pmu->read(event);
		count += local64_read(&event->count);
	}
	raw_local_irq_restore(flags);
	return count;
}

/* The cycles are read outside the times, so a disturbed round can only come out too high. */
static u64 measure_hz(void)
{
	u64 least = U64_MAX;

	for (int round = 0; round < MEASURE_ROUNDS; round++) {
		u64 count = read_cycles(), start = ktime_get_raw_ns(), ns;

		udelay(MEASURE_US);
		ns = ktime_get_raw_ns() - start;
		count = read_cycles() - count;
		least = min(least, mul_u64_u64_div_u64(count, NSEC_PER_SEC, ns ?: 1));
	}
	return least;
}

/* The hotplug callbacks run on the CPU concerned. */
static int release(unsigned int cpu)
{
	struct cycles *its = this_cpu_ptr(&cycles);
	struct perf_event *event = its->event;

	local_irq_disable();
	its->earlier = read_cycles();
	its->event = NULL;
	local_irq_enable();
	if (event)
		perf_event_release_kernel(event);
	return 0;
}

static int claim(unsigned int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.pinned = true,
	};
	struct perf_event *event = perf_event_create_kernel_counter(&attributes, cpu, NULL, NULL,
								    NULL);
	u64 *max_hz = &rubato_cycles_counter.max_hz, hz;

	if (IS_ERR(event))
		return -EBUSY;
	this_cpu_write(cycles.event, event);
	if (event->state != PERF_EVENT_STATE_ACTIVE)
		return -EBUSY;

	hz = cpufreq_get_hw_max_freq(cpu) * 1000ULL ?: measure_hz();
	if (!enabled)
		*max_hz = max(*max_hz, hz);
	return hz && hz <= *max_hz + (*max_hz >> RATE_TOLERANCE_SHIFT) ? 0 : -EBUSY;
}

/* Tracing must not keep a CPU offline. A count that stands still only widens the error bounds. */
static int on_online(unsigned int cpu)
{
	int error = claim(cpu);

	if (!error)
		return 0;
	release(cpu);
	if (!enabled)
		return error;
	pr_warn("rubato: CPU %u's cycle counter is taken or too fast, so its times will be coarse\n",
		cpu);
	return 0;
}

static int enable(void)
{
	int result = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "rubato:cycles", on_online, release);

	if (result < 0)
		return result;
	hotplug_state = result;
	enabled = true;
	return 0;
}

static void disable(void)
{
	cpuhp_remove_state(hotplug_state);
	enabled = false;
}

struct rubato_counter rubato_cycles_counter = {
	.name = "cycles",
	.read = read_cycles,
	.enable = enable,
	.disable = disable,
	.width = 64,
	.scales = true,
	.stops_in_idle = true,
	.node = LIST_HEAD_INIT(rubato_cycles_counter.node),
};
