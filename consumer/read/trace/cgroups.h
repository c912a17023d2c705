/* SPDX-License-Identifier: MIT */
/* The paths of the cgroups that a trace's packets have named so far. Any thread may use it. */
#ifndef RUBATO_TRACE_CGROUPS_H
#define RUBATO_TRACE_CGROUPS_H

#include "consumer/read/trace/task.h"

struct cgroups;

struct cgroups *cgroups_new(void);
void cgroups_free(struct cgroups *cgroups);

int cgroups_note(struct cgroups *cgroups, const struct rubato_cgroup_record *record);
/* A task's cgroup is 0 if that is not known. */
#define CGROUP_ROOT_ID 1

/* "/" or "/a/b", valid until the end; "" if it is not known. */
const char *cgroups_path(struct cgroups *cgroups, const struct task *task);

/* Whether `path` is `top` or below it. */
bool cgroup_is_within(const char *path, const char *top);
/*
 * Makes "/a/b" of "a/b/" and of "/sys/fs/cgroup/a/b". A bare unit such as "cron.service" is looked
 * for in any slice. The result is a glob, which the caller frees.
 */
char *cgroup_glob(const char *typed);

#endif
