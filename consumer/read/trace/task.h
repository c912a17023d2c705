/* SPDX-License-Identifier: MIT */
/* The tasks that one packet has named so far. */
#ifndef RUBATO_TRACE_TASK_H
#define RUBATO_TRACE_TASK_H

#include "common/packet.h"
#include "consumer/base/map.h"

struct task {
	s32 tid; /* -1 for no task */
	s32 pid; /* -1 if it is not known */
	u64 start_ns;
	u64 cgroup;
	char comm[RUBATO_COMM_SIZE + 1]; /* padded with NULs */
	u8 comm_length;
	bool used;
};

extern const struct task task_none;

/* Another tracer's file may give a task's name and not its process. */
static inline bool task_is_named(const struct task *task)
{
	return task->pid >= 0 || task->comm_length;
}

/* Starts zeroed. */
struct task_table {
	struct map by_tid;
	/* Or instead, in a copy for one event: */
	const struct task *few;
	u32 few_count;
};

int task_table_put(struct task_table *table, const struct rubato_task_record *record);
/* NULL if it has not been named. */
const struct task *task_table_find(const struct task_table *table, s32 tid);
void task_table_empty(struct task_table *table);
void task_table_release(struct task_table *table);

#endif
