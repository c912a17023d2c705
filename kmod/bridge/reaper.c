// SPDX-License-Identifier: GPL-2.0-only
/*
 * Releases perf counters that no trace needs any more. Perf waits for grace periods after each
 * tracepoint that it leaves, under one lock. Even expedited that takes a tick, so all of them take
 * seconds, for which the end of a trace should not have to wait.
 */
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "kmod/bridge/reaper.h"
#include "kmod/compat.h"

static LLIST_HEAD(sets);

static void reap(struct work_struct *work)
{
	struct rubato_perf_set *set, *next;
	unsigned int cpu;

	rcu_expedite_gp();
	llist_for_each_entry_safe(set, next, llist_del_all(&sets), node) {
		for_each_possible_cpu(cpu)
			if (set->on[cpu])
				perf_event_release_kernel(set->on[cpu]);
		kfree(set);
	}
	rcu_unexpedite_gp();
}

static DECLARE_WORK(reaper, reap);

void rubato_reaper_take(struct rubato_perf_set *set)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		if (set->on[cpu])
			perf_event_disable(set->on[cpu]);
	llist_add(&set->node, &sets);
}

void rubato_reaper_wake(void)
{
	queue_work(rubato_unbound_wq, &reaper);
}

void rubato_reaper_wait(void)
{
	flush_work(&reaper);
}
