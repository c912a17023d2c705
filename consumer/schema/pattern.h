/* SPDX-License-Identifier: MIT */
/* Event names as users type them: lists of globs, and what a mistyped one may have meant. */
#ifndef RUBATO_CONSUMER_SCHEMA_PATTERN_H
#define RUBATO_CONSUMER_SCHEMA_PATTERN_H

#include <stddef.h>

#include "consumer/base/nearest.h"

#define PATTERN_MAX 255 /* bytes in one */

/* Starts zeroed. */
struct pattern_list {
	char **patterns;
	size_t count;
};

/* Appends the globs of `text`, which commas or white space separate. There must be one. */
int pattern_list_add(struct pattern_list *list, const char *text, struct error *error);
void pattern_list_clear(struct pattern_list *list);

/*
 * Whether the glob selects the event "group:name", in any letter case. One with no group is
 * tried on the name, and as the whole of a group. "group/name", as in tracefs, is understood too,
 * and so is a syscall's name in unistd.h.
 */
bool pattern_matches(const char *pattern, const char *event);

/* nearest_offer() for events, where `typed` is a pattern that matched none. */
void pattern_offer(struct nearest *nearest, const char *event);

/* What the kernel's events call a syscall of unistd.h. Nearly always that is `name` itself. */
const char *pattern_syscall_name(const char *name);

#endif
