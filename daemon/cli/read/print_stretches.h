/* SPDX-License-Identifier: MIT */
/* Shows a trace's incomplete stretches among its events, each where it begins. */
#ifndef RUBATO_READ_PRINT_STRETCHES_H
#define RUBATO_READ_PRINT_STRETCHES_H

#include "consumer/present/text/printer.h"
#include "consumer/read/frequency/stretches.h"
#include "daemon/cli/read/reading.h"

/* Starts zeroed, under CLEANUP(print_stretches). */
struct print_stretches {
	const struct rubato_selection *selection;
	u64 start;
	struct stretches found;
	size_t next;
	u64 due; /* the next one's start, or UINT64_MAX */
	struct stretches shown; /* what the last round found; their names may be gone */
};

void cleanup_print_stretches(struct print_stretches *stretches);

/* Finds those that the selection touches. If the trace `grows`, call it for each round. */
int print_stretches_find(struct print_stretches *stretches, const struct reading *reading,
			 bool grows);

/* Shows those that begin by then: as lines, or as warnings if there is no printer for them. */
int print_stretches_until(struct print_stretches *stretches, u64 time, struct printer *printer);

#endif
