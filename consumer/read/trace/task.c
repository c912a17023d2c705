// SPDX-License-Identifier: MIT
#include "consumer/read/trace/task.h"

#include <errno.h>

#define KEPT_MAX 128

const struct task task_none = { .tid = -1, .pid = -1 };

int task_table_put(struct task_table *table, const struct rubato_task_record *record)
{
	struct task *task;

	table->by_tid.value_size = sizeof(*task);
	task = map_value(map_add(&table->by_tid, MAP_KEY(record->tid)));
	if (!task)
		return -ENOMEM;
	*task = (struct task){
		.tid = record->tid,
		.pid = record->pid,
		.start_ns = record->start_ns,
		.cgroup = record->cgroup,
		.comm_length = strnlen(record->comm, RUBATO_COMM_SIZE),
		.used = true,
	};
	memcpy(task->comm, record->comm, task->comm_length);
	return 0;
}

const struct task *task_table_find(const struct task_table *table, s32 tid)
{
	const struct task *task;

	for (u32 i = 0; i < table->few_count; i++)
		if (table->few[i].tid == tid)
			return &table->few[i];
	task = map_value(map_find(&table->by_tid, MAP_KEY(tid)));
	return task && task->used ? task : NULL;
}

/* The next packet mostly names the same tasks, so a few entries are kept for it to fill. */
void task_table_empty(struct task_table *table)
{
	struct task *task;

	if (table->by_tid.count > KEPT_MAX)
		map_release(&table->by_tid);
	map_for_each(task, &table->by_tid)
		task->used = false;
}

void task_table_release(struct task_table *table)
{
	map_release(&table->by_tid);
}
