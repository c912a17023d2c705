/* SPDX-License-Identifier: MIT */
/*
 * A folder of numbered chunks or snapshots, each a trace of its own. The number alone orders
 * them; the date in a name is for people, and is only as good as the clock was.
 */
#ifndef RUBATO_SINK_SERIES_H
#define RUBATO_SINK_SERIES_H

#include <limits.h>
#include <stdlib.h>

#include "consumer/base/host.h"
#include "consumer/store/sink/folder.h"

/* A chunk has this name until its side files are complete, and again while it is removed. */
#define SERIES_HIDDEN ".rubato-partial"
/* Lies in a chunk until its hook has run, so that a restart forgets none. */
#define SERIES_HOOK_DUE FOLDER_SIDE "/hook-due"

enum series_kind {
	SERIES_CHUNK,
	SERIES_SNAPSHOT
};

/* When a chunk was finished. The boot's own clock is the one that cannot jump. */
struct series_time {
	char boot_id[HOST_BOOT_ID_SIZE]; /* empty if unknown */
	u64 boot_ns;
	u64 wall_ns;
};

struct series_entry {
	char name[FOLDER_NAME_SIZE];
	u64 number;
	u64 bytes;
	bool finished;
	struct series_time time; /* if it is not finished, of its last change */
};

struct series_list {
	struct series_entry *entries; /* oldest first */
	size_t count;
};

void series_now(struct series_time *now);
void series_name(enum series_kind kind, u64 number, bool flat, char name[FOLDER_NAME_SIZE]);
/* The path of that mark. A flat chunk has it as a hidden file at its side. */
const char *series_hook_mark(const char *chunk, char mark[PATH_MAX]);

/* Whether a side file is one of those marks, and so no part of the trace itself. */
bool series_owns(const char *name);

/* These know only what Rubato wrote, under the name that Rubato gave it. `entry` starts zeroed. */
bool series_describe(int series, const char *name, struct series_entry *entry);
int series_list(int series, struct series_list *list);

static inline void cleanup_series_list(struct series_list *list)
{
	free(list->entries);
}

/* Call it once the streams are on the disk. Returns the chunk's size through `bytes`. */
int series_mark_finished(int chunk, const struct series_time *time,
			 const struct folder_owner *owner, u64 *bytes);

/* Files that somebody else put into the chunk stay, and so does its folder then. */
int series_remove(int series, const char *name);

#endif
