/* SPDX-License-Identifier: MIT */
/* The code that each process has mapped, and for a while what it had. One thread at a time. */
#ifndef RUBATO_NAMES_MAPPINGS_H
#define RUBATO_NAMES_MAPPINGS_H

#include "daemon/trace/names/files.h"

struct mappings;

/* The times are CLOCK_BOOTTIME, or CLOCK_NEVER. */
struct mapping {
	struct site site; /* `made` is earlier than `since` if the process inherited it */
	u64 offset;
	u64 since;
	u64 until;
	u64 doubted; /* from then on something else may have been there */
	u64 image; /* the time of the fork or exec that it came after */
	struct backing *backing;
	u64 file; /* what files_resolve() said last */
	struct mapping *next; /* of the process; mostly an earlier one */
};

/* NULL if memory is short. Later, what finds no room is left out, and its addresses get no name. */
struct mappings *mappings_new(struct files *files);
void mappings_free(struct mappings *mappings);

/* What these return is valid until the next change. NULL from the first: there is nothing new. */
struct mapping *mappings_add(struct mappings *mappings, s32 pid, u64 time, const struct area *area);
struct mapping *mappings_of(const struct mappings *mappings, s32 pid);
/* From when on all the mappings of the process are still there. */
u64 mappings_horizon(const struct mappings *mappings, s32 pid);

void mappings_fork(struct mappings *mappings, s32 parent, s32 child, u64 time);
void mappings_exec(struct mappings *mappings, s32 pid, u64 time);
/* Of any of its threads. */
void mappings_exit(struct mappings *mappings, s32 pid, u64 time);

/* Adds what /proc shows of the process, unless it has done so lately. Returns whether it has now. */
bool mappings_look_again(struct mappings *mappings, s32 pid);
/* Starts again from /proc. What that does not confirm is doubted from `blind` on. */
void mappings_read_all(struct mappings *mappings, u64 blind);

/* Tells a trace's readers that nothing is known of those addresses from that time on. */
static inline int mapping_add_unknown(struct symbols *symbols, struct symbol_mapping where)
{
	where.object = symbols_add_object(symbols, &(struct symbol_object){ "[unknown]" });
	return where.object ? symbols_add_mapping(symbols, &where) : -ENOMEM;
}

#endif
