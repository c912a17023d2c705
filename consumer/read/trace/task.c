// SPDX-License-Identifier: MIT
#include "consumer/read/trace/task.h"

#include <errno.h>
#include <stdlib.h>
#include <stdint.h>

#define FIRST_SIZE 32

const struct task task_none = { .tid = -1, .pid = -1 };

static struct task *find_slot(const struct task_table *table, s32 tid)
{
	/* Salted with the table's address, so that no file can choose tids that collide. */
	u64 mixed = ((u32)tid ^ (uintptr_t)table->slots) * 0x9e3779b97f4a7c15;

	for (u32 at = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 32;; at++) {
		struct task *slot = &table->slots[at & (table->size - 1)];

		if (!slot->used || slot->tid == tid)
			return slot;
	}
}

static int grow(struct task_table *table)
{
	struct task_table larger = { .size = table->size * 2 ?: FIRST_SIZE, .count = table->count };

	larger.slots = calloc(larger.size, sizeof(*larger.slots));
	if (!larger.slots)
		return -ENOMEM;
	for (u32 i = 0; i < table->size; i++)
		if (table->slots[i].used)
			*find_slot(&larger, table->slots[i].tid) = table->slots[i];
	free(table->slots);
	*table = larger;
	return 0;
}

int task_table_put(struct task_table *table, const struct rubato_task_record *record)
{
	struct task *task;

	if (table->count >= table->size / 2 && grow(table))
		return -ENOMEM;
	task = find_slot(table, record->tid);
	table->count += !task->used;
	*task = (struct task){ record->tid,
			       record->pid,
			       record->start_ns,
			       record->cgroup,
			       .comm_length = strnlen(record->comm, RUBATO_COMM_SIZE),
			       .used = true };
	memcpy(task->comm, record->comm, task->comm_length);
	return 0;
}

const struct task *task_table_find(const struct task_table *table, s32 tid)
{
	const struct task *task = table->size ? find_slot(table, tid) : NULL;

	return task && task->used ? task : NULL;
}

void task_table_empty(struct task_table *table)
{
	/* One crowded packet must not slow down all that follow. */
	if (table->size > FIRST_SIZE && table->count < table->size / 16)
		task_table_release(table);
	else if (table->count)
		memset(table->slots, 0, table->size * sizeof(*table->slots));
	table->count = 0;
}

void task_table_release(struct task_table *table)
{
	free(table->slots);
	*table = (struct task_table){ 0 };
}
