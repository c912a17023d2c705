/* SPDX-License-Identifier: MIT */
/*
 * All that the page can draw, gathered in one pass over a trace. A track is something that has rows,
 * such as a CPU, a task or a counter. It has lanes of several kinds, and of some kinds several deep.
 */
#ifndef RUBATO_GATHER_TIMELINE_H
#define RUBATO_GATHER_TIMELINE_H

#include "consumer/analysis/make.h"
#include "consumer/analysis/profile/profile.h"
#include "consumer/present/page/store/labels.h"
#include "consumer/present/page/store/lane.h"

#define TIMELINE_TASKS_MAX 20000 /* that have ended and keep their tracks */
#define TIMELINE_OVERLAP_MAX 16 /* of requests or marked stretches at once */
#define TIMELINE_DEPTH_MAX 64 /* of nested ones */
#define TIMELINE_LABEL_MAX 240 /* bytes */
#define TRACK_NAMES_MAX 8

/* In a file, the lanes of one pool share a budget. */
enum pool {
	POOL_MACHINE,
	POOL_TASKS,
	POOL_EVENTS,
	POOL_TEXTS, /* each of its slices may bring a label */
	POOLS
};

/* The name in web/styles.js, the pool, and whether values are levels rather than labels. */
#define LANE_KINDS(X)                    \
	X(tasks, POOL_MACHINE, false)    \
	X(irqs, POOL_MACHINE, false)     \
	X(softirqs, POOL_MACHINE, false) \
	X(lost, POOL_TEXTS, false)       \
	X(khz, POOL_MACHINE, true)       \
	X(limit, POOL_MACHINE, true)     \
	X(events, POOL_EVENTS, false)    \
	X(running, POOL_TASKS, false)    \
	X(woken, POOL_TASKS, false)      \
	X(preempted, POOL_TASKS, false)  \
	X(blocked, POOL_TASKS, false)    \
	X(asleep, POOL_TASKS, false)     \
	X(stacks, POOL_TASKS, false)     \
	X(calls, POOL_TASKS, false)      \
	X(spans, POOL_TASKS, false)      \
	X(sections, POOL_TASKS, false)   \
	X(functions, POOL_TASKS, false)  \
	X(marks, POOL_TEXTS, false)      \
	X(marked, POOL_TEXTS, false)     \
	X(messages, POOL_TEXTS, false)   \
	X(paused, POOL_TEXTS, false)     \
	X(suspended, POOL_TEXTS, false)  \
	X(requests, POOL_MACHINE, false) \
	X(counter, POOL_MACHINE, true)   \
	X(frames, POOL_MACHINE, false)   \
	X(late, POOL_MACHINE, false)     \
	X(jobs, POOL_MACHINE, false)

#define LANE_ID(name, pool, has_levels) LANE_##name,
enum lane_kind {
	LANE_KINDS(LANE_ID) LANES
};

extern const struct lane_type {
	const char *name;
	enum pool pool;
	bool has_levels;
} lane_types[LANES];

struct track {
	const char *key; /* in addresses and links, such as "cpu0" or "t181" */
	const char *kind;
	u64 title; /* a label, like the next */
	u64 unit;
	s32 id; /* of a CPU or a task; else -1, like the next */
	s32 pid;
	bool is_hidden; /* by the selection */
	u64 left_out; /* slices that lay too deep */

	/* Of a task. */
	bool is_task;
	bool is_complete;
	u8 name_count;
	struct {
		u64 label;
		u64 since;
	} names[TRACK_NAMES_MAX]; /* of more, an ellipsis stands for those before the last */
	u64 running_ns;
	u64 held_ns; /* blocked, or waiting for a CPU */

	u8 depths[LANES];
	struct slices *lanes[LANES];
};

/* What weighed on a path of `stacks`, and when. WEIGHT_WALL stands for a thread's run. */
struct weighing {
	u64 start;
	u64 end;
	u32 path;
	u32 weight;
};

struct timeline {
	u64 start;
	u64 end;
	u64 reached; /* the time up to which it has been read */
	bool is_complete;
	bool scheduled; /* the trace has sched_switch */
	u64 error; /* the largest of any event's time, or UINT64_MAX */
	u32 top_khz; /* the highest limit of a CPU that nothing caps, or 0 */

	struct map tracks; /* by key */
	size_t tasks_dropped;
	size_t series_left_out; /* counters, and the like */
	struct lanes lanes;
	struct labels labels;

	struct stacks stacks;
	unsigned int weights; /* a bit for each by which those make a flame graph */
	struct spill weighings;
	u32 *stand_ins; /* for each path of those: itself, or one that stands for rare stacks */

	struct model *model; /* while it is read */
};

/* NULL if memory is short. */
struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(struct timeline *, timeline_free)

/* The first failure to store or to read back, as a negative errno; or 0. */
int timeline_failure(const struct timeline *timeline);

/* Finds or adds. If memory is short it fails the model, and gives NULL, which all these accept. */
struct track *timeline_track(struct timeline *timeline, const char *kind, const char *format, ...)
	PRINTF_LIKE(3);
void timeline_drop_track(struct timeline *timeline, struct track *track);

static inline u64 timeline_label(struct timeline *timeline, const char *link, const char *text)
{
	return labels_add(&timeline->labels, link, text, strlen(text), TIMELINE_LABEL_MAX);
}

/* A stretch that only touches the timeline from outside is not in it. */
static inline bool timeline_shows(const struct timeline *timeline, u64 start, u64 end)
{
	return start <= timeline->end && (start >= timeline->start || end > timeline->start);
}

static inline struct slice slice_of(const struct when *when, u64 value)
{
	struct slice slice = { when->start, when->end, value, when->error };

	if (when->extent == EXTENT_HEADLESS)
		slice.open = OPEN_START;
	else if (when->extent == EXTENT_UNFINISHED)
		slice.open = OPEN_END;
	return slice;
}

/* One that began before the timeline keeps its true start. */
void track_add_at(struct timeline *timeline, struct track *track, enum lane_kind kind, u32 depth,
		  const struct slice *slice);
/* For slices that may overlap: to the first lane that has room. */
void track_stack(struct timeline *timeline, struct track *track, enum lane_kind kind,
		 const struct slice *slice);

static inline void track_add(struct timeline *timeline, struct track *track, enum lane_kind kind,
			     struct slice slice)
{
	track_add_at(timeline, track, kind, 0, &slice);
}

static inline bool path_is_weightless(const struct path *path)
{
	return !memcmp(path, &(struct path){ 0 }, sizeof(*path));
}

/* For qsort(), on pointers to the tracks of tasks: the busiest first. */
int track_compare_busiest(const void *left, const void *right);
/* Whether some finding names that task. The report may be NULL. */
bool track_is_in_finding(const struct track *track, const struct report *report);

#endif
