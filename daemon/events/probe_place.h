/* SPDX-License-Identifier: MIT */
/* Where a dynamic probe goes. `pattern` is always one that pattern_probe_kind() knows. */
#ifndef RUBATO_DAEMON_EVENTS_PROBE_PLACE_H
#define RUBATO_DAEMON_EVENTS_PROBE_PLACE_H

#include <limits.h>

#include "common/types.h"
#include "consumer/base/error.h"

#define PROBE_PLACES_MAX 16

struct probe_place {
	char target[PATH_MAX]; /* the kernel's function, or the file */
	size_t count; /* versions, or static functions, may share a name */
	u64 offsets[PROBE_PLACES_MAX]; /* in the file */
};

/* Looks at the text alone. */
int probe_place_check(const char *pattern, struct error *error);

/* Refuses a place where a uprobe would count wrongly, or crash its program. */
int probe_place_find(const char *pattern, struct probe_place *place, struct error *error);

/* Fails if the kernel has no such function as the kprobe's. It reads all of kallsyms. */
int probe_place_check_function(const char *pattern, struct error *error);

#endif
