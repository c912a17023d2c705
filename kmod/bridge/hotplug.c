// SPDX-License-Identifier: GPL-2.0-only
/*
 * Perf ends a CPU's counters early in its way down, and new ones can be made only once it is back.
 * The hotplug lock orders all changes to the bridge's `absent` and `doubted`.
 */
#include <linux/cpu.h>

#include "kmod/bridge/bridged.h"
#include "kmod/compat.h"

static struct rubato_bridge *bridge_on(struct rubato_trace *trace, unsigned int cpu)
{
	/* Pairs with rubato_bridge_prepare(). */
	struct rubato_bridge *bridge = smp_load_acquire(&trace->bridge);

	return rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS) ? bridge : NULL;
}

static void end_doubt(struct rubato_bridge *bridge, unsigned int cpu)
{
	if (cpumask_test_and_clear_cpu(cpu, bridge->doubted))
		rubato_incomplete_release(bridge->trace, RUBATO_CAUSE_HOTPLUG, false);
}

/* A CPU stays absent if any of its counters cannot be made. */
static void revive_cpu(struct rubato_bridge *bridge, unsigned int cpu)
{
	struct bridged *bridged;
	bool whole = true;
	unsigned long id;

	xa_for_each(&bridge->events, id, bridged)
		whole &= !rubato_bridged_open(bridged, cpu);

	cpus_read_lock();
	/* It may have gone again meanwhile, and even come back. */
	if (whole && cpu_online(cpu) && !cpumask_test_cpu(cpu, bridge->returned)) {
		cpumask_clear_cpu(cpu, bridge->absent);
		end_doubt(bridge, cpu);
	}
	cpus_read_unlock();
}

/* Counters cannot be made from the hotplug callback itself: that needs the hotplug lock. */
void rubato_bridge_revive(struct work_struct *work)
{
	struct rubato_bridge *bridge = container_of(work, struct rubato_bridge, revive);
	unsigned int cpu;

	mutex_lock(&bridge->lock);
	for_each_possible_cpu(cpu)
		if (cpumask_test_and_clear_cpu(cpu, bridge->returned) && !bridge->stopped)
			revive_cpu(bridge, cpu);
	mutex_unlock(&bridge->lock);
}

void rubato_bridge_cpu_moves(struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_bridge *bridge = bridge_on(trace, cpu);
	struct rubato_stretch doubt = { .cpu = cpu, .cause = RUBATO_CAUSE_HOTPLUG };

	if (!bridge)
		return;
	cpumask_set_cpu(cpu, bridge->absent);
	doubt.event = READ_ONCE(bridge->unwitnessed_id);
	if (READ_ONCE(bridge->unwitnessed) && !cpumask_test_and_set_cpu(cpu, bridge->doubted))
		rubato_incomplete_hold(trace, doubt);
}

void rubato_bridge_cpu_returned(struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_bridge *bridge = bridge_on(trace, cpu);

	if (!bridge)
		return;
	cpumask_set_cpu(cpu, bridge->returned);
	queue_work(rubato_unbound_wq, &bridge->revive);
}

void rubato_bridge_cpu_gone(struct rubato_trace *trace, unsigned int cpu)
{
	struct rubato_bridge *bridge = bridge_on(trace, cpu);

	if (bridge)
		end_doubt(bridge, cpu);
}
