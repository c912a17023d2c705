/* SPDX-License-Identifier: GPL-2.0-only */
/* What a syscall's arguments point to: see common/capture.h. */
#ifndef RUBATO_KMOD_CAPTURE_H
#define RUBATO_KMOD_CAPTURE_H

#include "common/capture.h"
#include "common/payload.h"

struct rubato_noted_call;

/* The most that a call's captures write, with the room that one of them works in. */
#define RUBATO_CAPTURE_SCRATCH ((RUBATO_CAPTURES + 1) * (RUBATO_ARGS_MAX + 1) + RUBATO_PATH_MAX)

struct rubato_capture_list {
	struct rubato_capture items[RUBATO_CAPTURES];
	u16 ids[1 << RUBATO_CAPTURES]; /* by those that have yielded */
	u8 extents[RUBATO_CAPTURES]; /* of their members */
	u8 count;
};

/* Those of one call, for kfree(). */
struct rubato_captures {
	struct rubato_capture_list entry;
	struct rubato_capture_list exit;
	const struct rubato_capture *returned; /* the exit's address in memory, or NULL */
};

/* Makes *captures if it is NULL. */
int rubato_captures_add(struct rubato_captures **captures,
			const struct rubato_capture_syscall *request);

/* The rest run in a syscall's own task, with preemption off. At an exit the result is an argument. */

static inline bool rubato_capture_applies(const struct rubato_capture *capture,
					  const unsigned long *arguments)
{
	u32 choice;

	if (!arguments[capture->argument] && capture->kind != RUBATO_CAPTURE_ENDS)
		return false;
	if (capture->selector == RUBATO_CAPTURE_UNUSED)
		return true;
	choice = arguments[capture->selector] & capture->selector_mask;
	return choice < BITS_PER_TYPE(capture->selected) && capture->selected >> choice & 1;
}

/* If not, the next two would do nothing. */
static inline bool rubato_captures_want_entry(const struct rubato_captures *captures,
					      const unsigned long *arguments)
{
	for (unsigned int i = 0; i < captures->entry.count; i++)
		if (rubato_capture_applies(&captures->entry.items[i], arguments))
			return true;
	return captures->returned && rubato_capture_applies(captures->returned, arguments);
}

/*
 * Notes how much room the caller has left for an address. The kernel overwrites that with the size
 * of the whole address, also if it did not fit, and what lies past the room is the program's data.
 */
void rubato_captures_begin(const struct rubato_captures *captures, const unsigned long *arguments,
			   struct rubato_noted_call *rooms);

/* Writes the fields at `at`, and returns their end. If there are any, it sets *id. */
u8 *rubato_captures_enter(const struct rubato_captures *captures, const unsigned long *arguments,
			  u8 *at, u32 *id);

/* At every exit: takes the note back. Returns the room, or 0. */
u32 rubato_captures_end(const struct rubato_captures *captures, const unsigned long *arguments,
			struct rubato_noted_call *rooms);

/* Like rubato_captures_enter(). */
u8 *rubato_captures_leave(const struct rubato_captures *captures, const unsigned long *arguments,
			  u32 room, u8 *at, u32 *id);

#endif
