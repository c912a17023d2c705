/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_LOOKOUT_H
#define RUBATO_KMOD_LOOKOUT_H

#include <linux/irq_work.h>
#include <linux/kprobes.h>
#include <linux/trace_events.h>
#include <linux/workqueue.h>

#include "kmod/core/trace.h"

/* An event that a lookout watches. It starts as zeroes. */
struct rubato_watched {
	struct list_head node;
	const struct trace_event_call *call; /* while it is watched */
	u32 id;
	atomic64_t attached_at; /* a program's arrival that no look has seen yet, or 0 */
	unsigned int suspicion; /* the looks that must find no program before its stretch ends */
};

struct rubato_lookout {
	struct rubato_trace *trace;
	struct mutex lock;
	struct list_head watched; /* the kprobe reads it under RCU */
	u64 looked_at;
	bool started;
	bool has_kprobe;
	struct kprobe kprobe;
	struct irq_work alarm;
	struct delayed_work work;
};

void rubato_lookout_init(struct rubato_lookout *lookout, struct rubato_trace *trace);
/* After all are removed. */
void rubato_lookout_stop(struct rubato_lookout *lookout);

/* Both do nothing the second time. Wait for probes between removing and freeing. */
void rubato_lookout_add(struct rubato_lookout *lookout, struct rubato_watched *watched,
			const struct trace_event_call *call, u32 id);
void rubato_lookout_remove(struct rubato_lookout *lookout, struct rubato_watched *watched);

/* Marks every program that has come so far, without waiting for the worker. */
void rubato_lookout_look(struct rubato_lookout *lookout);

#endif
