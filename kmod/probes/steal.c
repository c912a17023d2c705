// SPDX-License-Identifier: GPL-2.0-only
/*
 * Time that a hypervisor took from a CPU. The kernel adds it to its account in the timer's tick
 * and on leaving idle, so a look after each timer and at each switch finds it while it is fresh.
 */
#include <linux/hrtimer.h>
#include <linux/kernel_stat.h>
#include <linux/mm.h>
#include <trace/events/sched.h>
#include <trace/events/timer.h>

#include "kmod/probes/probe.h"

/* With interrupts off. The scratch holds the account at the last look plus one, or 0. */
static __always_inline void look(struct rubato_probe_data *probe)
{
	u64 *seen = this_cpu_ptr(probe->scratch);
	u64 now = kcpustat_this_cpu->cpustat[CPUTIME_STEAL] + 1;
	u64 before = *seen;
	struct rubato_steal steal = { now - before };

	if (likely(now == before))
		return;
	*seen = now;
	if (before && steal.ns >= RUBATO_STEAL_MIN_NS)
		rubato_event_offer(&probe->event, &steal, sizeof(steal), NULL, false);
}

static void on_timer(void *probe, struct hrtimer *timer)
{
	if (in_hardirq())
		look(probe);
}

static void on_switch(void *probe, bool preempted, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	look(probe);
}

/* The time was stolen from the task that leaves, so it comes before the switch in the ring. */
static const struct rubato_probe hooks[] = {
	RUBATO_PROBE(hrtimer_expire_exit, on_timer),
	RUBATO_PROBE_REVISION(sched_switch, on_switch, 0, .early = true),
	{},
};

#define HOOKS_FIT                                            \
	(RUBATO_PROBE_FITS(hrtimer_expire_exit, on_timer) && \
	 RUBATO_PROBE_FITS(sched_switch, on_switch))

const struct rubato_probe rubato_steal_probes[] = {
	{ "steal", .scratch_size = sizeof(u64), .hooks = HOOKS_FIT ? hooks : NULL },
	{},
};
