/* SPDX-License-Identifier: MIT */
/* Event names as users type them: lists of globs, and what a mistyped one may have meant. */
#ifndef RUBATO_CONSUMER_SCHEMA_PATTERN_H
#define RUBATO_CONSUMER_SCHEMA_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

#define PATTERN_MAX 255 /* bytes in one */

/* Starts zeroed. */
struct pattern_list {
	char **patterns;
	size_t count;
};

/*
 * Appends the globs of `text`, which commas or white space separate. EINVAL: it has none.
 * ENAMETOOLONG: one is longer than PATTERN_MAX.
 */
int pattern_list_add(struct pattern_list *list, const char *text);
void pattern_list_clear(struct pattern_list *list);

/*
 * Whether the glob selects the event "group:name", in any letter case. One with no group is
 * tried on the name, and as the whole of a group. "group/name", as in tracefs, is understood too.
 */
bool pattern_matches(const char *pattern, const char *event);

#define NEAREST_NAMES 3

/* Start with { .pattern = ... } and offer every name. The names must outlive it. */
struct nearest {
	const char *pattern;
	const char *names[NEAREST_NAMES]; /* the best first */
	unsigned int distances[NEAREST_NAMES];
	size_t count;
};

void nearest_offer(struct nearest *nearest, const char *event);

/* Writes "did you mean A, B or C?", or "" and returns false if no name came near. */
bool nearest_phrase(const struct nearest *nearest, char *text, size_t size);

#endif
