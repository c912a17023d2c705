// SPDX-License-Identifier: MIT
#include "consumer/read/trace/late_path.h"

#include <search.h>

#define BYTES_MAX (8 << 20)
#define OVERHEAD 80 /* of a node and its two allocations */

static int compare(const void *left, const void *right)
{
	const struct late_path *a = left, *b = right;

	if (a->ticket != b->ticket)
		return a->ticket < b->ticket ? -1 : 1;
	return memcmp(&a->recording, &b->recording, sizeof(a->recording));
}

void late_paths_add(struct late_paths *paths, const struct recording *recording, const u8 *payload)
{
	const struct rubato_late_path_record *record = (const void *)payload;
	size_t size = strlen(record->path) + 1;
	struct late_path *path, **node;

	if (paths->bytes + size + OVERHEAD > BYTES_MAX)
		return;
	path = malloc(sizeof(*path) + size);
	if (!path)
		return;
	*path = (struct late_path){ recording, record->ticket };
	memcpy(path->path, record->path, size);
	node = tsearch(path, &paths->tree, compare);
	if (node && *node == path)
		paths->bytes += size + OVERHEAD;
	else
		free(path);
}

struct late_path *late_paths_find(const struct late_paths *paths, const struct recording *recording,
				  u32 ticket)
{
	struct late_path key = { recording, ticket };
	struct late_path **node = tfind(&key, &paths->tree, compare);

	return node ? *node : NULL;
}

void late_paths_remove(struct late_paths *paths, struct late_path *path)
{
	paths->bytes -= strlen(path->path) + 1 + OVERHEAD;
	tdelete(path, &paths->tree, compare);
	free(path);
}

void late_paths_clear(struct late_paths *paths)
{
	tdestroy(paths->tree, free);
	*paths = (struct late_paths){ 0 };
}
