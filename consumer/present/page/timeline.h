/* SPDX-License-Identifier: MIT */
/* What the page draws, gathered in one pass over a report's window of time. */
#ifndef RUBATO_PAGE_TIMELINE_H
#define RUBATO_PAGE_TIMELINE_H

#include "consumer/analysis/make.h"
#include "consumer/analysis/profile/profile.h"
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
	TASK_LANES
};

struct timeline_task {
	struct task task; /* as last named */
	struct slices lanes[TASK_LANES];
	u64 running_ns;
	bool selected; /* under any of its names */
	bool featured; /* in a finding */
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
	struct timeline_task **tasks; /* those that get a row, the busiest first */
	size_t task_count;
	size_t tasks_left_out;
	struct slices lanes[WHOLE_LANES];
	struct timeline_spans marked;
	struct timeline_spans requests;
	struct map labels;
	struct stacks stacks;
	unsigned int weights; /* a bit for each by which those make a flame graph */
	bool scheduled; /* the trace has sched_switch */

	struct gaps zones[TIER_REST];
	struct lanes cpu_pool;
	struct lanes task_pool;
	struct lanes text_pool; /* small, since each of its slices may bring a label */
	bool failed; /* memory ran short */
};

/* Of the selection, only the CPUs and tasks count, and those only for what is shown. */
int timeline_read(const struct report *report, const struct report_request *request,
		  struct timeline **timeline);
void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(struct timeline *, timeline_free)

/* Cuts it to TIMELINE_LABEL_MAX. */
u32 timeline_label(struct timeline *timeline, const void *text, size_t length);

/* A stretch that only touches the timeline from outside is not in it. */
static inline bool timeline_shows(const struct timeline *timeline, u64 start, u64 end)
{
	return start <= timeline->end && (start >= timeline->start || end > timeline->start);
}

/* As lanes_add(), for the part of the stretch that the timeline shows. */
static inline u32 *timeline_add(const struct timeline *timeline, struct lanes *pool,
				struct slices *lane, u64 start, u64 end)
{
	if (!timeline_shows(timeline, start, end))
		return NULL;
	return lanes_add(pool, lane, MAX(start, timeline->start), MIN(end, timeline->end), 1);
}

#endif
