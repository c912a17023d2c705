/* SPDX-License-Identifier: MIT */
/* The limits on a series, and the age of its chunks. It touches no file. */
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
	u64 kept; /* in the chunks that are not open */
	u64 free; /* on the file system */
	u64 coming; /* what the open chunk may grow to, from nothing */
};

bool retention_is_crowded(const struct retention *keep, const struct retention_facts *facts);

/* Starts zeroed but for `now`. */
struct retention_walk {
	const struct series_time *now;
	const struct series_time *newer; /* the last chunk of a known boot */
	u64 newer_age;
	u64 greatest_age;
};

/* Call it for each chunk in turn, the newest first. None is younger than the one before. */
u64 retention_age(struct retention_walk *walk, const struct series_time *time);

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
