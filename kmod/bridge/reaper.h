/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_REAPER_H
#define RUBATO_KMOD_REAPER_H

#include <linux/llist.h>
#include <linux/rcupdate.h>

/* An event's perf counters. */
struct rubato_perf_set {
	struct llist_node node;
	struct perf_event *on[]; /* by CPU; NULL where it has none */
};

/* Exported, but declared in a header that modules do not get. */
#ifdef CONFIG_TINY_RCU
#define rcu_expedite_gp() ((void)0)
#define rcu_unexpedite_gp() ((void)0)
#else
void rcu_expedite_gp(void);
void rcu_unexpedite_gp(void);
#endif

/*
 * Disables the counters and takes over the allocated set, to release after rubato_reaper_wake().
 * Their handlers are over after the next grace period.
 */
void rubato_reaper_take(struct rubato_perf_set *set);
void rubato_reaper_wake(void);
void rubato_reaper_wait(void);

#endif
