// SPDX-License-Identifier: MIT
#include "consumer/read/trace/cgroups.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MOUNT_POINT "/sys/fs/cgroup"

struct cgroups {
	pthread_rwlock_t lock;
	struct map paths; /* by id */
};

struct cgroups *cgroups_new(void)
{
	struct cgroups *cgroups = calloc(1, sizeof(*cgroups));

	if (!cgroups)
		return NULL;
	pthread_rwlock_init(&cgroups->lock, NULL);
	cgroups->paths.value_size = sizeof(char *);
	return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
	char **path;

	if (!cgroups)
		return;
	map_for_each(path, &cgroups->paths)
		free(*path);
	map_release(&cgroups->paths);
	free(cgroups);
}

static const char *find(struct cgroups *cgroups, u64 id)
{
	const char *path;
	char **slot;

	pthread_rwlock_rdlock(&cgroups->lock);
	slot = map_value(map_find(&cgroups->paths, MAP_KEY(id)));
	path = slot ? *slot : NULL;
	pthread_rwlock_unlock(&cgroups->lock);
	return path;
}

int cgroups_note(struct cgroups *cgroups, const struct rubato_cgroup_record *record)
{
	char **path;
	int ret;

	if (find(cgroups, record->id))
		return 0;
	pthread_rwlock_wrlock(&cgroups->lock);
	path = map_value(map_add(&cgroups->paths, MAP_KEY(record->id)));
	if (path && !*path)
		*path = strdup(record->path);
	ret = path && *path ? 0 : -ENOMEM;
	pthread_rwlock_unlock(&cgroups->lock);
	return ret;
}

const char *cgroups_path(struct cgroups *cgroups, const struct task *task)
{
	const char *path = task->cgroup > CGROUP_ROOT_ID ? find(cgroups, task->cgroup) : NULL;

	if (path)
		return path;
	return task->used && task->cgroup == CGROUP_ROOT_ID ? "/" : "";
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
