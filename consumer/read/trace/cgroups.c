// SPDX-License-Identifier: MIT
#include "consumer/read/trace/cgroups.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#define ROOT_ID 1
#define MOUNT_POINT "/sys/fs/cgroup"

struct cgroups {
	pthread_rwlock_t lock;
	void *tree;
};

struct cgroup {
	u64 id;
	char path[];
};

static int compare(const void *left, const void *right)
{
	u64 a = *(const u64 *)left, b = *(const u64 *)right;

	return (a > b) - (a < b);
}

struct cgroups *cgroups_new(void)
{
	struct cgroups *cgroups = calloc(1, sizeof(*cgroups));

	if (cgroups)
		pthread_rwlock_init(&cgroups->lock, NULL);
	return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
	if (cgroups)
		tdestroy(cgroups->tree, free);
	free(cgroups);
}

static const struct cgroup *find(struct cgroups *cgroups, u64 id)
{
	const struct cgroup *cgroup = NULL;
	void **node;

	pthread_rwlock_rdlock(&cgroups->lock);
	node = tfind(&id, &cgroups->tree, compare);
	if (node)
		cgroup = *node;
	pthread_rwlock_unlock(&cgroups->lock);
	return cgroup;
}

int cgroups_note(struct cgroups *cgroups, const struct rubato_cgroup_record *record)
{
	size_t size = strlen(record->path) + 1;
	struct cgroup *cgroup;
	void **node;

	if (find(cgroups, record->id))
		return 0;
	cgroup = malloc(sizeof(*cgroup) + size);
	if (!cgroup)
		return -ENOMEM;
	cgroup->id = record->id;
	memcpy(cgroup->path, record->path, size);

	pthread_rwlock_wrlock(&cgroups->lock);
	node = tsearch(cgroup, &cgroups->tree, compare);
	if (!node || *node != cgroup)
		free(cgroup);
	pthread_rwlock_unlock(&cgroups->lock);
	return node ? 0 : -ENOMEM;
}

const char *cgroups_path(struct cgroups *cgroups, const struct task *task)
{
	const struct cgroup *cgroup = task->cgroup > ROOT_ID ? find(cgroups, task->cgroup) : NULL;

	if (cgroup)
		return cgroup->path;
	return task->used && task->cgroup <= ROOT_ID ? "/" : "";
}

bool cgroup_is_within(const char *path, const char *top)
{
	return *path && (!*top || !fnmatch(top, path, FNM_LEADING_DIR));
}

char *cgroup_glob(const char *typed)
{
	size_t skip = strlen(MOUNT_POINT), length;
	bool is_unit = !strchr(typed, '/') && strchr(typed, '.');
	char *glob, *out;

	if (!strncmp(typed, MOUNT_POINT, skip) && (!typed[skip] || typed[skip] == '/'))
		typed += skip;
	typed += strspn(typed, "/");
	for (length = strlen(typed); length && typed[length - 1] == '/';)
		length--;
	glob = out = calloc(1, 2 * length + sizeof("*/"));
	if (glob && length)
		out = stpcpy(out, is_unit ? "*/" : "/");
	/* systemd's names have backslashes, as in system-serial\x2dgetty.slice. */
	for (size_t i = 0; glob && i < length; i++) {
		if (typed[i] == '\\')
			*out++ = '\\';
		*out++ = typed[i];
	}
	return glob;
}
