/* SPDX-License-Identifier: MIT */
/* Cuts a trace into stretches of time with about as many bytes each, for threads to read. */
#ifndef RUBATO_SEARCH_SLICES_H
#define RUBATO_SEARCH_SLICES_H

#include "consumer/read/item/selection.h"

struct slices {
	u64 *starts; /* rising from 0; the caller frees them */
	size_t count;
	size_t readers_max; /* that memory allows at once */
};

/* The cuts do not depend on the number of threads, so neither can the result. */
int slices_cut(struct slices *slices, const struct rubato_trace *trace,
	       const struct rubato_selection *selection);

/* Makes `part`, a copy of `whole`, end with the slice. The slice's times include *last. */
void slices_narrow(const struct slices *slices, size_t slice, const struct rubato_selection *whole,
		   struct rubato_selection *part, u64 *first, u64 *last);

#endif
