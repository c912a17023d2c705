/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_TRACE_H
#define RUBATO_KMOD_TRACE_H

#include <linux/cpumask.h>
#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/rculist.h>
#include <linux/wait.h>

#include "common/abi.h"
#include "kmod/core/pages.h"
#include "kmod/core/scratch.h"

struct rubato_cpu_ring;
struct rubato_region;

/* One kind of event in one trace. */
struct rubato_event {
	/* The trace's `active`, or its `never` if the event has a filter. */
	struct rubato_cpu_ring *__percpu *direct;
	/* The same once it has passed its filter: `never` if it has stacks or a wide id. */
	struct rubato_cpu_ring *__percpu *accepted;
	u32 id;
	const struct rubato_test *tests; /* the filter's first, the selection included */
	const struct rubato_test *own_tests; /* and without it */
	const struct rubato_rule *filter;
	const struct rubato_rule *watch;
	struct rubato_trace *trace;
	u8 stacks; /* the filter's flags that ask for them */
	bool selected_only; /* nothing needs to see it unless the task is selected */
	bool selects_tasks; /* it is recorded only if the task is selected */
	bool tests_fields; /* and only if it passes a filter's steps */
	bool needs_text; /* a filter or trigger may test its strings */
};

/* See memo.h. */
#define RUBATO_MEMOS 32
struct rubato_memo {
	u64 answer;
	u64 sum;
};

/* A trace on one CPU. */
struct rubato_trace_cpu {
	struct rubato_cpu_ring *active; /* the events ring, while the trace runs */
	struct rubato_cpu_ring *never; /* NULL */
	struct rubato_cpu_ring *rings[RUBATO_CHANNELS];
	unsigned long
		unopened; /* a bit for each channel whose ring came late, and has no reader yet */
	bool refused; /* it is online, and its rings could not be made */
	struct rubato_memo selected[RUBATO_MEMOS]; /* see rubato_task_selected() */
};

/* What turning counter values into anchors needs, for all of a trace's rings. */
struct rubato_timebase {
	struct rubato_counter *counter;
	bool steady; /* it is the native one, constant and shared: reading it needs no care */
	u64 lifetime; /* of an anchor, in counts; for a scaling counter, at its highest rate */
	u32 max_khz;
	u32 clock_step_ns; /* no less than the kernel clock's resolution */
	u32 reading_ns; /* the least that reading an anchor takes */
	atomic64_t offset; /* added to a shared counter, so that a reset does not turn it back */
	struct rubato_anchor asleep; /* from just before the last suspend */
};

struct rubato_kept_blob {
	struct rubato_pages pages;
	u32 length;
};

struct rubato_trace {
	struct rubato_trace_cpu __percpu *cpus;
	pid_t owner; /* whose syscalls are left out; 0 while detached */
	struct file *file; /* the descriptor that was bound last */
	struct rubato_trace_description description;
	struct rubato_timebase time;
	struct notifier_block transitions; /* has its function only while registered */
	bool watches_machine;
	bool watches_idle;
	bool has_policies; /* RUBATO_IOC_ENABLE_POLICIES */
	bool has_sightings; /* RUBATO_IOC_ENABLE_SIGHTINGS */
	bool takes_every_cpu; /* also those that are plugged in later */
	struct rubato_doubts *doubts;
	struct rubato_root_pages *root;
	struct rubato_reserved *reserved; /* if its rings are in reserved RAM */
	wait_queue_head_t fired;

	/* Orders requests. Protects the state, and all from here to `node`. */
	struct mutex lock;
	struct list_head probes;
	struct rubato_syscalls *syscalls;
	struct rubato_bridge *bridge;
	struct rubato_arrivals *arrivals;
	struct rubato_event marks[RUBATO_ID_TRIGGER - RUBATO_ID_MARK]; /* set when it starts */

	struct rubato_rules *rules; /* by id */
	struct rubato_rule *selection;
	struct rubato_question *questions; /* a list */
	size_t rule_bytes;
	struct rubato_triggers *triggers;
	struct rubato_stacks *stacks;
	struct rubato_waits *waits;
	unsigned long *followed; /* by pid */
	bool watches_forks;

	struct rubato_kept_blob blobs[RUBATO_BLOBS];

	/* Under the lock of the list of traces. */
	struct list_head node;
	bool attached;
	bool persistent;
};

/*
 * Every trace. Walk it with preemption off: a trace is freed a grace period after it leaves. A
 * hotplug callback may also sleep in it, since it changes only with the hotplug lock held.
 */
extern struct list_head rubato_traces;
#define rubato_for_each_trace(trace) \
	list_for_each_entry_rcu(trace, &rubato_traces, node, !preemptible())

static inline struct rubato_cpu_ring *rubato_trace_ring(const struct rubato_trace *trace,
							unsigned int cpu, unsigned int channel)
{
	return READ_ONCE(per_cpu_ptr(trace->cpus, cpu)->rings[channel]);
}

#define rubato_for_each_ring_on(ring, trace, cpu)                      \
	for (int channel_ = 0; channel_ < RUBATO_CHANNELS; channel_++) \
		for ((ring) = rubato_trace_ring(trace, cpu, channel_); (ring); (ring) = NULL)

/* If so, all that starting it set up can be seen. Pairs with rubato_trace_set_state(). */
static inline bool rubato_trace_is_running(const struct rubato_trace *trace)
{
	return smp_load_acquire(&trace->description.state) == RUBATO_STATE_RUNNING;
}

/*
 * Both fill in the rest of `description`, and return an attached trace or an error pointer.
 * Without `cpus` it is for every CPU, and without `region` it is in ordinary memory.
 */
struct rubato_trace *rubato_trace_create(struct rubato_trace_description *description,
					 const struct cpumask *cpus, struct rubato_region *region);
struct rubato_trace *rubato_trace_attach(struct rubato_trace_description *description);
/* Ends the trace, unless it is persistent. */
void rubato_trace_detach(struct rubato_trace *trace);

int rubato_trace_describe(struct rubato_trace_info *info);
int rubato_trace_persist(struct rubato_trace *trace, bool persistent);

/* Lets probes find a CPU's events ring, or not. With the hotplug lock held. */
void rubato_trace_expose(struct rubato_trace *trace, unsigned int cpu, bool running);
void rubato_trace_expose_all(struct rubato_trace *trace, bool running);

/* After a panic: no event is recorded any more. */
void rubato_traces_freeze(void);

/* With trace->lock held. */
int rubato_trace_set_state(struct rubato_trace *trace, u32 state);
int rubato_trace_set_blob(struct rubato_trace *trace, const struct rubato_blob *blob);
int rubato_trace_get_blob(struct rubato_trace *trace, struct rubato_blob *blob);

#endif
