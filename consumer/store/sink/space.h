/* SPDX-License-Identifier: MIT */
/*
 * How much a trace may still write: it leaves a reserve free on its file system, and may have to
 * keep to its user's share as well. Nothing is removed here. Any thread may ask.
 */
#ifndef RUBATO_SINK_SPACE_H
#define RUBATO_SINK_SPACE_H

#include <pthread.h>

#include "consumer/format/sink.h"

#define SPACE_NO_RESERVE (~0ULL)

enum space_use {
	SPACE_COPY, /* one output of a command, as cp would write it: it leaves no reserve */
	SPACE_RECORDING,
	SPACE_TRIGGERED, /* a snapshot, for which room was set aside */
	SPACE_SNAPSHOT /* one that somebody asked for: it may use most of the reserve */
};

/* What may be written without measuring again. */
struct space_credit {
	u64 left;
	u64 in_flight; /* granted, and perhaps not yet to be seen on the disk */
	u64 until; /* CLOCK_MONOTONIC_COARSE */
};

/* All that is below one folder, whichever trace wrote it. Starts zeroed but for the first three. */
struct space_share {
	char *folder;
	u64 limit; /* 0 for a tenth of the file system */
	pthread_mutex_t lock;
	struct space_credit credit;
};

struct space_rules {
	enum space_use use;
	u64 reserve; /* 0 for the default */
	struct space_share *share; /* optional; it must outlive the space */
};

struct space {
	struct sink_room room; /* for the space's own use; it seldom has to measure */
	struct space_rules rules;
	u64 keep_free;
	const char *path;
	pthread_mutex_t lock;
	int fd;
	struct space_credit credit;
};

/* `keep_free` is retention's, or 0. It lowers the default reserve, or that might never be reached. */
void space_init(struct space *space, const struct space_rules *rules, u64 keep_free,
		const char *path);
void space_release(struct space *space);

/* From now on, measures the file system of this file or folder. A pipe or device has no limit. */
void space_follow(struct space *space, int fd);

/* Measures whether so much would fit, for this use. ENOSPC for the reserve, EDQUOT for the share. */
int space_check(struct space *space, enum space_use use, u64 bytes, struct error *error);

/* Makes this process's recordings leave so much more free, or less, for a snapshot to come. */
void space_set_aside(s64 bytes);

#endif
