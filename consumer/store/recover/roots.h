/* SPDX-License-Identifier: MIT */
/* Finds the root pages in a dump. */
#ifndef RUBATO_RECOVER_ROOTS_H
#define RUBATO_RECOVER_ROOTS_H

#include "common/root.h"
#include "consumer/read/dump/dump.h"

#define ROOTS_MAX 1024 /* sixteen boots with as many traces as the module allows */

/* Starts zeroed. */
struct roots {
	struct rubato_root items[ROOTS_MAX];
	size_t count;
	size_t stale; /* passed over, as left behind by an earlier boot */
	size_t newer; /* passed over, as of an unknown version */
	size_t damaged; /* passed over, as wrong in themselves */
	bool incomplete; /* memory that might hold more could not be read */
};

/* Without page tables in the dump, nothing shows a root to be stale. */
int roots_find(struct roots *roots, struct dump *dump, bool stale_too, unsigned int threads);

#endif
