/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that core/ and time/ know of another folder. Every member is optional. The hooks run in the
 * order of the table of parts; none of them is on an event's path.
 */
#ifndef RUBATO_KMOD_PART_H
#define RUBATO_KMOD_PART_H

#include <linux/poll.h>

#include "kmod/core/request.h"
#include "kmod/core/trace.h"

struct rubato_part {
	u64 (*features)(void); /* RUBATO_FEATURE_* */
	const struct rubato_request_type *module_requests; /* these need no trace */
	const struct rubato_request_type *trace_requests; /* served with trace->lock held */
	void (*init)(void);
	void (*exit)(void);

	/* A trace's life. A failure skips the rest of it but for `leave` and `free`. */
	int (*create)(struct rubato_trace *trace); /* it has no rings yet */
	int (*join)(struct rubato_trace *trace); /* it is on the list, whose lock is held */
	int (*change_state)(struct rubato_trace *trace, u32 old,
			    u32 new); /* before that is stored */
	void (*started)(struct rubato_trace *trace); /* before any event, under the hotplug lock */
	void (*leave)(struct rubato_trace *trace); /* before it leaves the list */
	void (*stop)(struct rubato_trace *trace); /* detaches from the kernel; it may come twice */
	void (*free)(struct rubato_trace *trace); /* every probe has returned */

	/* Whether its probes may be reading the rules of this id. With trace->lock held. */
	bool (*uses_id)(const struct rubato_trace *trace, u32 id);
	/* The trace is about to restate what a reader of a new chunk needs. Likewise. */
	void (*restate)(struct rubato_trace *trace);
	/* What the trace's descriptor is ready for. When that grows, wake trace->fired. */
	__poll_t (*poll)(struct rubato_trace *trace);

	/* With preemption off. */
	void (*catch_up)(
		struct rubato_trace *trace); /* does what rubato_defer() may have dropped */
	void (*resumed)(struct rubato_trace *trace); /* after any kind of sleep */

	/* From hotplug callbacks: a CPU starts on its way up or down, and arrives. */
	void (*cpu_moves)(struct rubato_trace *trace, unsigned int cpu);
	void (*cpu_returned)(struct rubato_trace *trace, unsigned int cpu);
	void (*cpu_gone)(struct rubato_trace *trace, unsigned int cpu);
};

/* In main.c. It ends with NULL. */
extern const struct rubato_part *const rubato_parts[];
extern const struct rubato_part rubato_bridge_part, rubato_generated_part, rubato_probes_part,
	rubato_marker_part, rubato_readings_part, rubato_reserved_part, rubato_rules_part,
	rubato_time_part;

#define rubato_for_each_part(part) \
	for (const struct rubato_part *const *each_ = rubato_parts, *part; (part = *each_); each_++)

#define rubato_parts_call(hook, ...)                      \
	do {                                              \
		rubato_for_each_part(part_)               \
			if (part_->hook)                  \
				part_->hook(__VA_ARGS__); \
	} while (0)

/* Stops at the first result that is not 0, and gives that. */
#define rubato_parts_ask(hook, ...)                                 \
	({                                                          \
		int result_ = 0;                                    \
                                                                    \
		rubato_for_each_part(part_)                         \
			if (!result_ && part_->hook)                \
				result_ = part_->hook(__VA_ARGS__); \
		result_;                                            \
	})

#endif
