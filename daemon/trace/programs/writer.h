/* SPDX-License-Identifier: MIT */
/* One thread of a program, and the reading of its ring. Nothing in that memory is trusted. */
#ifndef RUBATO_PROGRAMS_WRITER_H
#define RUBATO_PROGRAMS_WRITER_H

#include "consumer/format/log/pieces.h"
#include "daemon/trace/programs/door.h"

#define SPAN_WRITER_DEPTH 64 /* the innermost spans, whose ends get their names and lengths */

struct span_writer {
	struct span_writer *next; /* its owner's */
	struct piece_thread thread; /* the tid is 0 if it is not known */
	struct gather_ring *ring;
	s64 shift_ns;
	u32 tail;
	u32 head; /* as last seen */
	u64 last_ns;
	bool is_spoiled; /* its ring made no sense */

	u32 depth;
	u32 known; /* of the open spans */
	struct open_span {
		u64 time;
		u32 length;
		char name[RUBATO_LOG_NAME_MAX];
	} open[SPAN_WRITER_DEPTH]; /* by depth, in a circle */
	char name[RUBATO_LOG_NAME_MAX];
};

/* Takes the ring. No event is given as earlier than `since`. NULL if memory is short. */
struct span_writer *span_writer_new(const struct visitor *visitor, u64 since);
void span_writer_free(struct span_writer *writer);

/* Looks how far the thread has got. Returns whether it has written anything unread. */
bool span_writer_look(struct span_writer *writer);
/*
 * The next of those, unless it is after `until`. It is valid until the next call. `begun` is when
 * the span that it ends began, or else 0.
 */
bool span_writer_next(struct span_writer *writer, u64 until, struct log_mark *mark, u64 *begun);
/* The losses that it has not told of yet, as a mark; false if there are none. */
bool span_writer_last_loss(struct span_writer *writer, struct log_mark *mark);

/* Whether it will write no more. Without `thoroughly` it makes no system call, and may not know. */
bool span_writer_has_ended(const struct span_writer *writer, bool thoroughly);

#endif
