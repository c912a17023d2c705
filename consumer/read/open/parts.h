/* SPDX-License-Identifier: MIT */
/*
 * From the paths that a user gives to an open trace, in steps: list what they name, perhaps skip
 * the chunks that are not needed, and open the rest. trace_open() skips none.
 */
#ifndef RUBATO_OPEN_PARTS_H
#define RUBATO_OPEN_PARTS_H

#include "consumer/base/text/value.h"
#include "consumer/read/trace/shelves.h"

/* A trace, chunk, snapshot or log. In a folder it may also be something else. */
struct part {
	char *path;
	struct shelves *shelves; /* if it is in memory, and the path is only its name */
	u64 number; /* of a chunk, by its name; else 0 */
	u64 date; /* the rest of that name's digits */
	u32 folder; /* from 1, the operand in which it was found; 0 if it was named itself */
	u16 name_at; /* in the path */
	bool is_log;
	bool is_foreign; /* another tracer's */
	bool grows; /* it is known to be still recorded */
	bool skipped;
};

/* Starts zeroed, under CLEANUP(parts). */
struct parts {
	struct part *items;
	size_t count;
	u32 operands;
	char **blocks; /* hold the paths, which are too many to allocate one by one */
	size_t block_count;
	size_t block_left;
	u64 skipped_before; /* chunks before this time are skipped; or 0 */
	struct rubato_trace *probed; /* has the chunks whose times were looked up */
};

/* With no paths, it takes the newest trace in the current folder. */
int parts_list(const char *const *paths, size_t count, struct parts *parts, struct error *error);
void cleanup_parts(struct parts *parts);

/* What one more path names. */
int parts_add(struct parts *parts, const char *path, struct error *error);
/* A trace in memory, which the caller fills. NULL if memory is short. */
struct shelves *parts_add_shelves(struct parts *parts, const char *name);
/* In the folder that was added last, this chunk and the later ones may lack their ends. */
void parts_expect_growth(struct parts *parts, const char *chunk);

/* Opens those that are not skipped. An outline lacks the symbols, and checks no side file. */
int parts_open(const struct parts *parts, bool outline, struct rubato_trace **trace,
	       struct error *error);

/* Whether there are chunks to skip, and all that is named can be opened more than once. */
bool parts_can_skip(struct parts *parts);
/* Skips all chunks but the first and the last, which tell the trace's start and end. */
int parts_keep_ends(struct parts *parts, struct error *error);
/*
 * Skips all chunks but those from `since` to `until` and a margin on each side, which has at least
 * one chunk. The margin before tells what went on as the window opened. The one after has the
 * records that are written late, such as measurements and losses.
 */
#define PARTS_MARGIN_NS (10 * NS_PER_SECOND)
#define PARTS_MARGIN_MAX 16 /* chunks */
int parts_keep_window(struct parts *parts, u64 since, u64 until, struct error *error);
void parts_keep_all(struct parts *parts);

/* Any form of a single trace. */
bool path_is_trace(const char *path);
int trace_add_path(struct rubato_trace *trace, const char *path, struct error *error);
int refuse_folder(const char *path, int length, struct error *error);

/* No other part makes up for this failure. */
static inline bool part_failure_is_fatal(int code)
{
	return code == -ENOMEM || code == -EXDEV;
}

#endif
