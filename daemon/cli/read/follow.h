/* SPDX-License-Identifier: MIT */
/*
 * Reading a trace that grows, in rounds: one that the daemon runs, or files that somebody writes.
 * Each round has a reader of its own, which gives only what no earlier one gave.
 */
#ifndef RUBATO_READ_FOLLOW_H
#define RUBATO_READ_FOLLOW_H

#include "daemon/cli/read/reading.h"

struct follow;

/* In place of reading_open(). It keeps `reading` and `argv`. */
int follow_open(struct reading *reading, const struct reading_options *options, int argc,
		char **argv, struct follow **follow, struct error *error);
void follow_free(struct follow *follow);
DEFINE_CLEANUP(struct follow *, follow_free)

enum follow_round {
	FOLLOW_END,
	FOLLOW_MORE,
	FOLLOW_REOPENED /* the reading's trace is a new object, and so are its classes */
};

/* Waits until there is more, and gives the reading a new reader. Returns a follow_round. */
int follow_wait(struct follow *follow, struct error *error);

#endif
