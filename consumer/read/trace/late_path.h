/* SPDX-License-Identifier: MIT */
/* The late paths of the packets that a reader has looked into, until the merge passes them. */
#ifndef RUBATO_TRACE_LATE_PATH_H
#define RUBATO_TRACE_LATE_PATH_H

#include "consumer/base/map.h"
#include "consumer/read/trace/trace.h"

struct late_path {
	bool claimed; /* its event has shown it */
	char *path;
};

/* Starts zeroed. */
struct late_paths {
	struct map by_ticket; /* and recording */
	size_t bytes;
};

/* Takes a late path record's payload. One that finds no room is shown by itself instead. */
void late_paths_add(struct late_paths *paths, const struct recording *recording, const u8 *payload);
struct late_path *late_paths_find(const struct late_paths *paths, const struct recording *recording,
				  u32 ticket);
void late_paths_remove(struct late_paths *paths, struct late_path *late);
void late_paths_clear(struct late_paths *paths);

#endif
