/* SPDX-License-Identifier: MIT */
/* Event names as users type them: lists of globs, and what a mistyped one may have meant. */
#ifndef RUBATO_SCHEMA_PATTERN_H
#define RUBATO_SCHEMA_PATTERN_H

#include <stddef.h>

#include "consumer/base/text/nearest.h"

#define PATTERN_MAX 255 /* bytes in one */

#define PATTERN_SEPARATORS ", \t\r\n"

#define PATTERN_PROBE_MAX 2048 /* in a dynamic probe, with its file and arguments */

enum probe_kind {
	PROBE_KPROBE,
	PROBE_KRETPROBE,
	PROBE_UPROBE,
	PROBE_URETPROBE,
	PROBE_USDT,
	PROBE_KINDS
};

extern const char *const pattern_probe_kinds[PROBE_KINDS];

/* For a pattern such as "uprobe:/bin/sh:main argc=%di", its enum probe_kind; for others -1. */
int pattern_probe_kind(const char *pattern);

struct probe_parts {
	enum probe_kind kind;
	char path[PATTERN_PROBE_MAX + 1]; /* of the file, or the kernel's module; may be empty */
	char name[PATTERN_PROBE_MAX + 1]; /* the function, or "PROVIDER:NAME" */
	const char *arguments; /* in the pattern, each after a space */
};

void pattern_probe_split(const char *pattern, struct probe_parts *parts);
/* How much of a list of patterns belongs to the probe at its start. */
size_t pattern_probe_length(const char *text);
/* The event that such a pattern makes, and selects: "uprobe:main". */
void pattern_probe_name(const char *pattern, char name[PATTERN_MAX + 1]);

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
/* So many of the pattern's first letters begin every event that it matches, in either case. */
size_t pattern_group_length(const char *pattern);

/* nearest_offer() for events, where `typed` is a pattern that matched none. */
void pattern_offer(struct nearest *nearest, const char *event);

/* What the kernel's events call a syscall of unistd.h. Nearly always that is `name` itself. */
const char *pattern_syscall_name(const char *name);
/* The other way round. */
const char *pattern_unistd_name(const char *name);

#endif
