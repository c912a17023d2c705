// SPDX-License-Identifier: GPL-2.0-only
/* Keeps up with the families that tasks are selected by: process trees and cgroups. */
#include <linux/cgroup.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <trace/events/sched.h>

#include "follow.h"
#include "frequency.h"
#include "probe.h"

/* Process trees: a bit for each pid. It is set or cleared when the pid is given out again. */

static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct rubato_trace *trace = data;
	bool followed = test_bit(parent->tgid, trace->followed);

	if (test_bit(child->tgid, trace->followed) != followed)
		assign_bit(child->tgid, trace->followed, followed);
}

static const struct rubato_probe fork_probe = RUBATO_PROBE(sched_process_fork, on_fork);

static int start_following(struct rubato_trace *trace)
{
	int error;

	trace->followed = kvcalloc(BITS_TO_LONGS(PID_MAX_LIMIT), sizeof(long), GFP_KERNEL);
	if (!trace->followed)
		return -ENOMEM;
	error = rubato_probe_attach(&fork_probe, trace);
	if (error) {
		kvfree(trace->followed);
		trace->followed = NULL;
	}
	trace->watches_forks = !error;
	return error;
}

int rubato_follow(struct rubato_trace *trace, pid_t pid)
{
	struct task_struct *task;
	int error = 0;

	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	if (!trace->followed)
		error = start_following(trace);
	if (error)
		return error;

	rcu_read_lock();
	task = pid_task(find_vpid(pid), PIDTYPE_PID);
	if (task)
		set_bit(task->tgid, trace->followed);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

#ifdef CONFIG_CGROUPS
#include <trace/events/cgroup.h>

/* A cgroup of the unified hierarchy is never renamed, so its ancestors' names need no lock. */
void rubato_cgroup_path(const struct task_struct *task, char *path)
{
	struct cgroup *leaf = rcu_dereference_raw(task->cgroups)->dfl_cgrp;
	size_t length = 0;

	strscpy(path, "/", RUBATO_CGROUP_PATH_MAX);
	for (int level = 1; level <= leaf->level && length < RUBATO_CGROUP_PATH_MAX - 1; level++) {
		const char *name =
			(__force const char *)READ_ONCE(cgroup_ancestor(leaf, level)->kn->name);

		path[length++] = '/';
		strscpy(path + length, name, RUBATO_CGROUP_PATH_MAX - length);
		length += strlen(path + length);
	}
}

static void on_cgroup(void *trace, struct cgroup *cgroup, const char *path)
{
	struct {
		struct rubato_cgroup head;
		char path[RUBATO_CGROUP_PATH_MAX];
	} __packed event;

	/* Hierarchy 0 is the unified one. */
	if (cgroup->root->hierarchy_id)
		return;
	event.head.time = ktime_get_boot_fast_ns();
	event.head.id = cgroup_id(cgroup);
	strscpy(event.path, path, sizeof(event.path));
	rubato_frequency_report(trace, RUBATO_ID_CGROUP, &event,
				sizeof(event.head) + strlen(event.path) + 1);
}

/* At removal too: a flight recorder may have let go of the making. */
static const struct rubato_probe cgroup_probes[] = {
	RUBATO_PROBE(cgroup_mkdir, on_cgroup),
	RUBATO_PROBE(cgroup_rmdir, on_cgroup),
	{},
};
#else
void rubato_cgroup_path(const struct task_struct *task, char *path)
{
	strscpy(path, "/", RUBATO_CGROUP_PATH_MAX);
}

static const struct rubato_probe cgroup_probes[] = { {} };
#endif

int rubato_follow_cgroups(struct rubato_trace *trace)
{
	int error;

	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	if (trace->watches_cgroups)
		return 0;
	error = rubato_probe_attach_all(cgroup_probes, trace);
	trace->watches_cgroups = !error;
	return error;
}

void rubato_follow_stop(struct rubato_trace *trace)
{
	if (trace->watches_forks)
		rubato_probe_detach(&fork_probe, trace);
	if (trace->watches_cgroups)
		rubato_probe_detach_all(cgroup_probes, trace);
	trace->watches_forks = false;
	trace->watches_cgroups = false;
}

void rubato_follow_free(struct rubato_trace *trace)
{
	kvfree(trace->followed);
}
