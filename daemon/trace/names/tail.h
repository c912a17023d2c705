/* SPDX-License-Identifier: MIT */
/* Follows a process's /tmp/perf-PID.map as it grows, by errands. */
#ifndef RUBATO_NAMES_TAIL_H
#define RUBATO_NAMES_TAIL_H

#include "daemon/base/errand.h"
#include "daemon/trace/names/reach.h"

#define TAIL_PATH_SIZE 32

struct tail {
	struct errand errand;
	s32 pid;
	struct handle
		handle; /* its root lets the map be read once more after the process has ended */
	struct proc_status status;
	char path[TAIL_PATH_SIZE]; /* as the process calls it */
	u64 offset;
	u32 seam_size;
	char seam
		[64]; /* the bytes before `offset`. If they change, the file has been begun again */

	/* What the last errand found. */
	bool ended;
	bool too_large;
	bool has_more;
	s64 modified_by; /* CLOCK_BOOTTIME */
	char *text;
	size_t size;
};

struct tail *tail_new(s32 pid);
void tail_free(struct tail *tail);

/* Reads on from the offset. Returns the tail, or NULL if it hung. */
struct tail *tail_read(struct tail *tail);
/* So many bytes of the text need not come again. Frees the text. */
void tail_advance(struct tail *tail, size_t size);

#endif
