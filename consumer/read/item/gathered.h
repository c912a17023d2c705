/* SPDX-License-Identifier: MIT */
/* Joins the pieces that a trace's chunks hold into one log for each recording: see pieces.h. */
#ifndef RUBATO_ITEM_GATHERED_H
#define RUBATO_ITEM_GATHERED_H

#include "consumer/base/map.h"
#include "consumer/read/trace/trace.h"

/*
 * For a finished trace, in place of what an earlier call has joined. `given` is NULL; or it starts
 * as GATHERED_GIVEN, and remembers the pieces that were taken so that the next call leaves them out.
 */
int trace_join_gathered(struct rubato_trace *trace, struct map *given, struct error *error);

#define GATHERED_GIVEN                    \
	{                                 \
		.value_size = sizeof(u64) \
	}

#endif
