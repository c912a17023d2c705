/* SPDX-License-Identifier: MIT */
/* Operands that are read as they grow: a trace that the daemon runs, or files that somebody writes. */
#ifndef RUBATO_READ_FOLLOW_H
#define RUBATO_READ_FOLLOW_H

#include "daemon/cli/read/reading.h"

/* In place of reading_open(). The reader is that of the first round. It keeps `argv`. */
int follow_open(struct reading *reading, const struct reading_options *options, int argc,
		char **argv, struct error *error);

/* After reading_open(): takes the feed, also on failure, and waits for the first round. */
int follow_feed(struct reading *reading, struct feed *feed, struct error *error);

/* Waits until there is more, and gives the reading a new reader. Returns a live_round. */
static inline int follow_wait(struct reading *reading, struct error *error)
{
	return live_next(reading->live, &reading->trace, &reading->reader, error);
}

#endif
