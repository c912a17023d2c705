// SPDX-License-Identifier: GPL-2.0-only
/*
 * Rings for a CPU that is plugged in while a trace runs. Making them for every possible CPU at the
 * start could take hundreds of times the memory. They are ready before the CPU runs anything.
 */

#include "kmod/core/ring.h"
#include "kmod/core/root.h"
#include "kmod/time/incomplete.h"
#include "kmod/time/plug.h"

static int add_ring(struct rubato_trace *trace, unsigned int cpu, enum rubato_channel channel)
{
	struct rubato_trace_cpu *there = per_cpu_ptr(trace->cpus, cpu);
	struct rubato_cpu_ring *ring;
	int error;

	if (there->rings[channel])
		return 0;
	ring = rubato_cpu_ring_create(trace, cpu, channel);
	if (IS_ERR(ring))
		return PTR_ERR(ring);
	error = rubato_root_add_ring(trace, ring, channel);
	if (error) {
		rubato_cpu_ring_free(ring);
		return error;
	}
	/* Before the ring, so that whoever finds that also clears this. */
	set_bit(channel, &there->unopened);
	/* Those who find it see it set up, by the dependency on the pointer. */
	smp_store_release(&there->rings[channel], ring);
	return 0;
}

void rubato_plug_admit(struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_trace_cpu *there = per_cpu_ptr(trace->cpus, cpu);
	struct rubato_stretch doubt = { .cpu = cpu, .cause = RUBATO_CAUSE_NO_BUFFER };
	int error;

	if (there->rings[RUBATO_CHANNEL_EVENTS] || there->refused ||
	    trace->description.state == RUBATO_STATE_STOPPED)
		return;
	error = add_ring(trace, cpu, RUBATO_CHANNEL_FREQUENCY);
	if (!error && trace->takes_every_cpu)
		error = add_ring(trace, cpu, RUBATO_CHANNEL_EVENTS);
	if (error && trace->takes_every_cpu) {
		there->refused = true;
		rubato_incomplete_hold(trace, doubt);
	}
	rubato_trace_expose(trace, cpu, rubato_trace_is_running(trace));
	wake_up_interruptible(&trace->fired);
}

void rubato_plug_gone(struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_trace_cpu *there = per_cpu_ptr(trace->cpus, cpu);

	if (there->refused)
		rubato_incomplete_release(trace, RUBATO_CAUSE_NO_BUFFER, false);
	there->refused = false;
}
