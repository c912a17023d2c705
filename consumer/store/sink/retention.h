/* SPDX-License-Identifier: MIT */
/* Decides which chunks go. It touches no file. */
#ifndef RUBATO_SINK_RETENTION_H
#define RUBATO_SINK_RETENTION_H

#include "consumer/store/sink/series.h"

/* Zero sets no limit. */
struct retention {
	u64 size;
	u64 age_ns;
	u64 free;
};

struct retention_facts {
	struct series_time now;
	u64 free; /* on the file system */
	u64 coming; /* what the open chunk may grow to, from nothing */
};

/*
 * Returns how many of the oldest entries to remove, bar those that are spared. These and the newest
 * go only for their age, and are then spared no more. `wait_ns` gets the time until the next is too
 * old, or CLOCK_NEVER.
 */
size_t retention_judge(const struct retention *keep, const struct series_list *list,
		       const struct retention_facts *facts, u64 *wait_ns);

/* What retention has removed. */
struct retention_toll {
	u64 chunks;
	u64 events;
	u64 bytes;
};

struct retention_text {
	char text[128];
};

/* For the end of a summary: "; retention removed ...", or nothing. */
struct retention_text retention_summary(const struct retention_toll *toll, bool snapshots);

#endif
