/* SPDX-License-Identifier: GPL-2.0-only */
/* The inside of the bridge, for its own files. */
#ifndef RUBATO_KMOD_BRIDGED_H
#define RUBATO_KMOD_BRIDGED_H

#include <linux/perf_event.h>
#include <linux/xarray.h>

#include "kmod/bridge/bridge.h"
#include "kmod/bridge/lookout.h"
#include "kmod/bridge/witness.h"

struct rubato_bridge {
	struct rubato_trace *trace;
	struct rubato_scratch scratch;
	struct work_struct revive;
	struct notifier_block unloads;
	cpumask_var_t returned; /* CPUs that have lost their counters by going offline */
	cpumask_var_t absent; /* CPUs from the start of a hotplug until they have counters */
	cpumask_var_t doubted; /* those of them for which a stretch is open */
	struct rubato_lookout lookout;
	unsigned int unwitnessed; /* events; these two change under the lock */
	u32 unwitnessed_id; /* if there is just one */

	struct mutex lock; /* against `revive` and `unloads`, which cannot take the trace's */
	struct xarray events; /* by id */
	bool stopped;
};

struct bridged {
	struct rubato_event event;
	struct rubato_witness witness;
	struct rubato_watched watched;
	struct rubato_bridge *bridge;
	struct rubato_perf_set *counters; /* NULL once the reaper has them */
	struct module *module; /* that has the event, or NULL */
	perf_overflow_handler_t handler;
	u32 type;
	u64 config;
	u64 period;
	const struct trace_event_call *call; /* NULL for samples, and until it has a counter */
	u64 __percpu *throttled_at; /* for samples; 0 while they flow */
	bool unwitnessed;
	bool built_in; /* a tracepoint that nobody can want to remove */
	u32 fixed_size; /* of the payload, if it has no strings or dynamic arrays */
	u32 fixed_end; /* of its last field in the record; U32_MAX if it has any */
	unsigned int copy_count;
	struct rubato_copy copies[];
};

/* record.c: what the counters call. Their context is a struct bridged. */
void rubato_bridged_record(struct perf_event *counter, struct perf_sample_data *sample,
			   struct pt_regs *regs);
/* The same, but quicker, for an event with a short id and a fixed size. */
void rubato_bridged_record_fixed(struct perf_event *counter, struct perf_sample_data *sample,
				 struct pt_regs *regs);
void rubato_bridged_user_return(struct perf_event *counter, struct perf_sample_data *sample,
				struct pt_regs *regs);
void rubato_bridged_sample(struct perf_event *counter, struct perf_sample_data *sample,
			   struct pt_regs *regs);

/* bridge.c: gives it a new counter on the CPU. With the bridge's lock held. */
int rubato_bridged_open(struct bridged *bridged, unsigned int cpu);

/* hotplug.c: the function of the bridge's `revive`. */
void rubato_bridge_revive(struct work_struct *work);

#endif
