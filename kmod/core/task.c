// SPDX-License-Identifier: GPL-2.0-only
/* What a packet says about a task. All of it runs with preemption off, in any context. */
#include <linux/cgroup.h>

#include "kmod/core/ring.h"

static_assert(TASK_COMM_LEN >= RUBATO_COMM_SIZE);

void rubato_host_task_describe(const struct task_struct *task, struct rubato_task_record *record)
{
	u64 cgroup;

	rubato_host_task_cgroup(task, &cgroup);
	record->tid = task->pid;
	record->pid = task->tgid;
	record->start_ns = task->start_boottime;
	record->cgroup = cgroup;
	memcpy(record->comm, task->comm, sizeof(record->comm));
}

#ifdef CONFIG_CGROUPS
struct cgroup *rubato_host_task_cgroup(const struct task_struct *task, u64 *id)
{
	/* Preemption is off, which holds back the grace periods that free the set and its cgroup. */
	struct cgroup *cgroup = rcu_dereference_raw(task->cgroups)->dfl_cgrp;

	*id = cgroup_id(cgroup);
	return cgroup->level ? cgroup : NULL;
}

/* A cgroup of the unified hierarchy is never renamed, so its ancestors' names need no lock. */
u32 rubato_host_cgroup_path(struct cgroup *cgroup, char *path)
{
	u32 length = 0;

	for (int level = 1; level <= cgroup->level && length < RUBATO_CGROUP_PATH_MAX - 1;
	     level++) {
		const char *name = (__force const char *)cgroup_ancestor(cgroup, level)->kn->name;
		u32 part = strnlen(name, RUBATO_CGROUP_PATH_MAX - 2 - length);

		if (path) {
			path[length] = '/';
			memcpy(path + length + 1, name, part);
		}
		length += 1 + part;
	}
	if (path)
		path[length] = '\0';
	return length + 1;
}
#else
struct cgroup *rubato_host_task_cgroup(const struct task_struct *task, u64 *id)
{
	*id = 0;
	return NULL;
}

u32 rubato_host_cgroup_path(struct cgroup *cgroup, char *path)
{
	return 0;
}
#endif
