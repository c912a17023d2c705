// SPDX-License-Identifier: MIT
#include "daemon/events/places/code/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/format/schema/pattern.h"

static int join(char path[PATH_MAX], const char *folder, const char *name)
{
	return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int make_whole(const char *name, char path[PATH_MAX])
{
	char folder[PATH_MAX];

	if (*name == '/')
		return join(path, "", name + 1);
	if (!getcwd(folder, sizeof(folder)))
		return error_negative(-errno);
	return join(path, folder, name);
}

static bool is_regular(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode);
}

int probe_path_complete(const char *name, char path[PATH_MAX])
{
	const char *folders = getenv("PATH") ?: "";
	char tried[2 * PATH_MAX];

	if (strchr(name, '/') || is_regular(name))
		return make_whole(name, path);
	while (*folders) {
		int length = strcspn(folders, ":");

		snprintf(tried, sizeof(tried), "%.*s/%s", length, folders, name);
		if (length && is_regular(tried))
			return make_whole(tried, path);
		folders += length + !!folders[length];
	}
	return -ENOENT;
}

/* If the link is one of a process's in /proc, opens that process's root. Else returns -1. */
static int open_root_beside(const char *link)
{
	const char *slash = strrchr(link, '/');
	char folder[PATH_MAX], real[PATH_MAX], root[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*s", (int)(slash - link), link);
	if (!realpath(folder, real) || strncmp(real, "/proc/", strlen("/proc/")))
		return -1;
	/* The links of fd/ and map_files/ are a folder further down. */
	for (int up = 0; up < 2; up++) {
		int fd;

		if (join(root, real, up ? "../root" : "root"))
			break;
		fd = open(root, O_PATH | O_CLOEXEC);
		if (fd >= 0)
			return fd;
	}
	return -1;
}

/* What one of a process's links leads to, as a path under its root. False if it is not there. */
static bool read_under(int root, const char *link, char path[PATH_MAX])
{
	char own[32], top[PATH_MAX] = "", target[PATH_MAX] = "";
	struct stat linked, named;
	size_t length;

	snprintf(own, sizeof(own), "/proc/self/fd/%d", root);
	if (readlink(own, top, sizeof(top) - 1) < 0 ||
	    readlink(link, target, sizeof(target) - 1) < 0)
		return false;
	length = top[1] ? strlen(top) : 0;
	if (strncmp(target, top, length) || (target[length] && target[length] != '/'))
		return false;
	snprintf(path, PATH_MAX, "%s", target + length);
	/* It may have been deleted, or covered by a mount. */
	return !stat(link, &linked) && !fstatat(root, path + !!*path, &named, AT_EMPTY_PATH) &&
	       linked.st_dev == named.st_dev && linked.st_ino == named.st_ino;
}

int probe_path_split(const char *whole, struct probe_path *path)
{
	char link[PATH_MAX], inner[PATH_MAX];
	const char *rest = whole;
	struct stat status;

	*path = (struct probe_path){ .root = -1 };
	while (*rest && path->root < 0) {
		rest = strchrnul(rest + 1, '/');
		snprintf(link, sizeof(link), "%.*s", (int)(rest - whole), whole);
		if (lstat(link, &status))
			return error_negative(-errno);
		if (S_ISLNK(status.st_mode))
			path->root = open_root_beside(link);
	}
	if (path->root < 0)
		return realpath(whole, path->inner) ? 0 : error_negative(-errno);
	if (!read_under(path->root, link, inner))
		return 0;
	path->is_under_root = *rest;
	if (*rest)
		return join(path->inner, strcmp(inner, "/") ? inner : "", rest + 1);
	memcpy(path->inner, inner, sizeof(inner));
	return 0;
}

/* What cannot be completed stays as it is, and whoever makes the probe says what is wrong. */
static void write_completed(const char *pattern, FILE *out)
{
	struct probe_parts probe = { .path = "" };
	char path[PATH_MAX];

	if (pattern_probe_kind(pattern) >= PROBE_UPROBE)
		pattern_probe_split(pattern, &probe);
	if (!*probe.path || probe_path_complete(probe.path, path) || strpbrk(path, ",:"))
		fputs(pattern, out);
	else
		fprintf(out, "%s:%s:%s%s", pattern_probe_kinds[probe.kind], path, probe.name,
			probe.arguments);
}

int probe_paths_complete(char **list, struct error *error)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list patterns = { 0 };
	int ret = pattern_list_add(&patterns, *list, error);
	CLEANUP(free) char *completed = NULL;
	size_t size;
	FILE *out;

	if (ret)
		return ret;
	out = open_memstream(&completed, &size);
	if (!out)
		return error_no_memory(error);
	for (size_t i = 0; i < patterns.count; i++) {
		fputs(i ? "," : "", out);
		write_completed(patterns.patterns[i], out);
	}
	if (fclose(out))
		return error_no_memory(error);
	free(*list);
	*list = TAKE(completed);
	return 0;
}
