/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_MARKS_H
#define RUBATO_KMOD_MARKS_H

#include <linux/atomic.h>

#include "common/rules.h"

/* A mark that has begun a span. */
struct rubato_open_mark {
	u64 begin;
	u32 text; /* its hash */
	u32 notes;
	pid_t tid;
	bool may_fire;
};

/* One trigger's open marks. It starts as zeroes. */
struct rubato_marks {
	struct rubato_mark_entry {
		atomic64_t state;
		u32 reach; /* how many entries from here on may have a text whose home this is */
		struct rubato_open_mark mark;
	} entries[RUBATO_SPANS];
};

/* All of these run in any context, and never wait. */

/* Returns false if the table is full, so that one mark had to give way. */
bool rubato_marks_begin(struct rubato_marks *marks, const struct rubato_open_mark *mark);
/*
 * Takes out the thread's latest mark with this text, or if it has none, any thread's latest.
 * Returns false if there is neither.
 */
bool rubato_marks_end(struct rubato_marks *marks, u32 text, pid_t tid,
		      struct rubato_open_mark *mark);
void rubato_marks_forget(struct rubato_marks *marks);

#endif
