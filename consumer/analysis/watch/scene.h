/* SPDX-License-Identifier: MIT */
/* What a machine did in one interval. Its texts last as long as the watch that made it. */
#ifndef RUBATO_WATCH_SCENE_H
#define RUBATO_WATCH_SCENE_H

#include "consumer/analysis/path/cause.h"
#include "consumer/base/cleanup.h"

#define SCENE_WAITS 10 /* kinds for each task. The last takes all for which there is no room */

/* A task's waits with one cause and subject. */
struct scene_wait {
	u8 cause; /* or CAUSES, for those that found no room */
	const char *subject; /* who had the CPU, the waker, the disk or the lock; or NULL */
	const char *call; /* or NULL */
	u64 count; /* of those that ended */
	u64 ns; /* within the interval */
	u64 longest_ns; /* from its beginning, even if that was earlier */
};

struct task_figures {
	u64 run_ns;
	u64 queued_ns;
	u64 blocked_ns; /* in any other wait that it did not choose */
	u64 longest_ns; /* of those two kinds */
	u64 wakeups;
	u32 wait_count;
	struct scene_wait waits[SCENE_WAITS]; /* in a scene, the longest first */
};

struct scene_task {
	struct who who;
	const char *cgroup; /* or NULL */
	s16 prio;
	s32 cpu; /* on which it last ran, or -1 */
	bool ended;
	bool is_active; /* it ran or was held up */
	struct task_figures figures;
};

struct scene_cpu {
	u32 number;
	bool offline;
	u64 known_ns; /* for so long the trace shows who had it */
	u64 busy_ns;
	u32 khz; /* the mean, or 0 if it is not known */
	bool capped;
};

struct scene_disk {
	const char *name;
	u64 requests;
	u64 errors;
	u64 read_bytes;
	u64 written_bytes;
	u64 ns; /* of all requests together */
	u64 longest_ns;
};

struct scene {
	u64 start;
	u64 end;
	u64 events;
	u64 lost;
	bool has_disks; /* the trace has their events */
	bool has_stalls; /* something lasted long enough that there may be a finding */
	struct scene_task *tasks;
	size_t task_count;
	struct scene_cpu *cpus;
	size_t cpu_count;
	struct scene_disk *disks; /* all that have had a request since the watch began */
	size_t disk_count;
};

void scene_free(struct scene *scene);
DEFINE_CLEANUP(struct scene *, scene_free)

static inline u64 scene_length(const struct scene *scene)
{
	return scene->end - scene->start;
}

#endif
