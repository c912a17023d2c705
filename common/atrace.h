/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The text that Android's atrace, and many other programs, write to trace_marker:
 *
 *	B|PID|NAME		begins a span on the writer's thread
 *	E, E|PID, E|PID|ANY	ends that thread's innermost one
 *	S|PID|NAME|COOKIE	begins a span that any thread may end
 *	F|PID|NAME|COOKIE	ends it
 *	C|PID|NAME|VALUE	states a counter, and may have a further field
 *	I|PID|NAME		is an instant
 */
#ifndef RUBATO_COMMON_ATRACE_H
#define RUBATO_COMMON_ATRACE_H

#include "common/types.h"

/* Its parts point into the text, and have no NUL. */
struct atrace {
	char letter;
	s32 pid; /* or -1 */
	const char *name;
	u32 name_length;
	const char *argument; /* the cookie or the value */
	u32 argument_length;
};

static inline const char *atrace_field_end(const char *at, const char *end)
{
	while (at < end && *at != '|')
		at++;
	return at;
}

/* Returns where the field after it starts, or NULL if it is no number. An empty one is -1. */
static inline const char *atrace_read_pid(const char *at, const char *end, s32 *pid)
{
	const char *stop = atrace_field_end(at, end);

	if (stop - at > 9)
		return NULL;
	for (*pid = at < stop ? 0 : -1; at < stop; at++) {
		if (*at < '0' || *at > '9')
			return NULL;
		*pid = 10 * *pid + (*at - '0');
	}
	return stop < end ? stop + 1 : end;
}

/* False for any other text. It must have no trailing newline. */
static inline bool atrace_parse(const char *text, u32 length, struct atrace *found)
{
	const char *end = text + length, *name, *bar = end;

	*found = (struct atrace){ .letter = length ? *text : 0, .pid = -1, .name = end };
	if (length < 2 || text[1] != '|')
		return length == 1 && *text == 'E';
	name = atrace_read_pid(text + 2, end, &found->pid);
	if (!name)
		return false;
	switch (found->letter) {
	case 'E':
		return true;
	case 'B':
	case 'I':
		found->name = name;
		found->name_length = end - name;
		return found->pid >= 0 && name[-1] == '|';
	case 'C':
		bar = atrace_field_end(name, end);
		break;
	case 'S':
	case 'F':
		while (bar > name && *--bar != '|')
			continue;
		break;
	}
	if (bar == name || bar == end)
		return false;
	found->name = name;
	found->name_length = bar - name;
	found->argument = bar + 1;
	found->argument_length = atrace_field_end(bar + 1, end) - found->argument;
	return true;
}

#endif
