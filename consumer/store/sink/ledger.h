/* SPDX-License-Identifier: MIT */
/*
 * The chunks of a series that are not open, kept in memory so that retention need not list them
 * at every rotation. People and hooks also remove, rename and add chunks, so it has to follow them.
 *
 * A short series is simply listed again. A long one is watched with inotify. What that cannot
 * see, a change inside a chunk or by another machine, is found by looking at a few chunks each time.
 */
#ifndef RUBATO_SINK_LEDGER_H
#define RUBATO_SINK_LEDGER_H

#include <urcu/list.h>

#include "consumer/base/map.h"
#include "consumer/store/sink/census.h"
#include "consumer/store/sink/series.h"

struct ledger_entry {
	struct series_entry chunk;
	struct cds_list_head in_order;
	struct cds_list_head in_eventful;
	bool counted;
	struct census census;
	/* These two are for retention to fill in. */
	bool dated;
	s64 ended_ns; /* on this boot's CLOCK_BOOTTIME, and so negative for an earlier boot */
};

struct ledger {
	const char *path;
	struct sink *const *open; /* the list of the sinks that are not finished */
	int series; /* borrowed */
	struct map names; /* holds the entries */
	struct cds_list_head chunks; /* oldest first */
	struct cds_list_head eventful; /* the same, without those that were found to be empty */
	u64 bytes;
	int watch; /* or -1 */
	bool complete; /* false until the folder has been listed, and after a surprise */
	u32 looked_at;
};

void ledger_init(struct ledger *ledger, const char *path, struct sink *const *open);
/* Forgets everything, and from now on is about this folder. Call it with -1 in the end. */
void ledger_reset(struct ledger *ledger, int series);

/* Catches up with what others have done. */
int ledger_update(struct ledger *ledger);
/* Looks at one name again. Returns false if that is no chunk, or an open one: any entry is gone. */
bool ledger_look(struct ledger *ledger, const char *name);

/* Reads the chunk only the first time. */
const struct census *ledger_census(const struct ledger *ledger, struct ledger_entry *entry);
/* The newest chunk that holds events, before `newer` unless that is NULL. NULL if there is none. */
struct ledger_entry *ledger_find_events(struct ledger *ledger, struct ledger_entry *newer);

#endif
