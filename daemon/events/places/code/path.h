/* SPDX-License-Identifier: MIT */
/* The file that a probe's path names. */
#ifndef RUBATO_CODE_PATH_H
#define RUBATO_CODE_PATH_H

#include <limits.h>

#include "consumer/base/error.h"

/*
 * The whole path that means to any process what `name` means to this one. A name with no '/' is a
 * file in the current folder, or else a program on $PATH. Returns 0 or a negative errno.
 */
int probe_path_complete(const char *name, char path[PATH_MAX]);

struct probe_path {
	int root; /* that of the process which the path leads through, or -1; the caller closes it */
	char inner[PATH_MAX]; /* the file's path under that root */
	bool is_under_root; /* if not, only the whole path leads to the file, as /proc/PID/exe does */
};

/*
 * Splits a whole path at /proc/PID/root or /proc/PID/cwd. The kernel would follow any link beyond
 * these from the host's root, to another file than the process gets.
 */
int probe_path_split(const char *whole, struct probe_path *path);

/* Rewrites a value of -e so that its probes name the same files in any other process. */
int probe_paths_complete(char **list, struct error *error);

#endif
