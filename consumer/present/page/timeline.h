/* SPDX-License-Identifier: MIT */
/* What the page draws, gathered in one pass over a report's window of time. */
#ifndef RUBATO_PAGE_TIMELINE_H
#define RUBATO_PAGE_TIMELINE_H

#include "consumer/analysis/make.h"
#include "consumer/present/export/stacks.h"
#include "consumer/present/page/lanes.h"

#define TIMELINE_DEPTH 8 /* of spans that are shown at once, of one kind */
#define TIMELINE_LABEL_MAX 240 /* bytes */
#define TIMELINE_PATH_MAX 100 /* the end of a longer one is kept */

/* A slice's value is the number of a label, unless it says otherwise here. Label 0 is empty. */

enum task_lane {
	TASK_RUNNING, /* the CPU */
	TASK_WOKEN, /* runnable, since the label's task or interrupt woke it */
	TASK_PREEMPTED, /* runnable, since the label's task took its CPU */
	TASK_BLOCKED,
	TASK_CALLS,
	TASK_LANES,
	TASK_ASLEEP = TASK_LANES /* as a state; also when that is unknown */
};

struct timeline_task {
	struct task task; /* as last named */
	struct slices lanes[TASK_LANES];
	u64 running_ns;
	u32 label; /* or 0 until it is needed */

	enum task_lane state;
	u32 state_value;
	u64 state_since;
	const char *call; /* that it is in, or NULL */
	u64 call_since;
	u8 path_length;
	char path[TIMELINE_PATH_MAX];
};

enum cpu_lane {
	CPU_TASKS,
	CPU_IRQS,
	CPU_SOFTIRQS,
	CPU_LOST,
	CPU_KHZ, /* kHz, and its level is MHz */
	CPU_LIMIT, /* the same */
	CPU_LANES
};

struct timeline_cpu {
	bool shown;
	struct slices lanes[CPU_LANES];

	/* What is going on in each lane. No value means that nothing is. */
	u64 since[CPU_LANES];
	u32 values[CPU_LANES];
	bool known; /* who runs; if not, since[CPU_TASKS] is when events were last missing */
	struct timeline_task *running; /* NULL when idle */
};

enum whole_lane {
	WHOLE_MARKS,
	WHOLE_MESSAGES,
	WHOLE_PAUSED,
	WHOLE_SUSPENDED,
	WHOLE_LANES
};

/* Spans that may overlap. Each goes in the first lane that has room. */
struct timeline_spans {
	struct slices lanes[TIMELINE_DEPTH];
	u64 left_out;
};

struct timeline {
	u64 start;
	u64 end;
	struct timeline_cpu *cpus; /* by number */
	size_t cpu_count;
	u32 top_khz; /* the highest limit of a CPU that nothing caps, or 0 */
	struct timeline_task **tasks;
	size_t task_count;
	struct slices lanes[WHOLE_LANES];
	struct timeline_spans marked;
	struct timeline_spans requests;
	struct map labels;
	struct stacks stacks;
	bool sampled; /* the stacks are those of samples */
	bool scheduled; /* the trace has sched_switch */

	struct gaps zones[TIER_REST];
	struct gaps gaps;
	struct lanes cpu_pool;
	struct lanes task_pool;
	struct lanes text_pool; /* small, since each of its slices may bring a label */
	struct map tasks_by_tid;
	bool failed; /* memory ran short */
};

/* Of the selection, only the CPUs and tasks count, and those only for what is shown. */
int timeline_read(const struct report *report, const struct report_request *request,
		  struct selector *selector, struct timeline **timeline);
void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(struct timeline *, timeline_free)

/* Cuts it to TIMELINE_LABEL_MAX. */
u32 timeline_label(struct timeline *timeline, const void *text, size_t length);

#endif
