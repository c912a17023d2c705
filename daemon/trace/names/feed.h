/* SPDX-License-Identifier: MIT */
/* Perf's records of mmap, fork, exec and exit, and of BPF programs. One thread at a time. */
#ifndef RUBATO_NAMES_FEED_H
#define RUBATO_NAMES_FEED_H

#include "daemon/trace/names/proc.h"

struct feed;

struct change {
	enum {
		CHANGE_MAP,
		CHANGE_FORK,
		CHANGE_EXEC,
		CHANGE_EXIT, /* of any thread */
		CHANGE_KERNEL_CODE, /* came or went; the area's path is its name */
	} kind;
	u64 time;
	s32 pid;
	s32 parent;
	struct area area;
};

typedef void feed_apply(void *context, const struct change *change);

/* It adds its descriptors to that epoll. NULL if memory is short. */
struct feed *feed_new(u32 cpus, int epoll);
void feed_free(struct feed *feed);

/* Why it tells nothing: a negative errno, or 0. */
int feed_handicap(const struct feed *feed);

/* Gives the changes up to now, in order. Returns since when some may be missing, or CLOCK_NEVER. */
u64 feed_read(struct feed *feed, feed_apply *apply, void *context);

#endif
