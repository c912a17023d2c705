/* SPDX-License-Identifier: MIT */
/* The unwind tables of the files that stacks have passed through lately. For one thread at a time. */
#ifndef RUBATO_STACKS_TABLES_H
#define RUBATO_STACKS_TABLES_H

#include "consumer/base/map.h"
#include "consumer/read/unwind/unwind.h"
#include "daemon/trace/names/processes.h"

struct tables {
	struct processes *processes;
	struct map files;

	/* The copy that is being unwound, and the code of its last frame. */
	const struct rubato_stack_copy *copy;
	struct code code;
	struct file_table *file;
};

void tables_init(struct tables *tables, struct processes *processes);
void tables_release(struct tables *tables);

void tables_unwind(struct tables *tables, const struct rubato_stack_copy *copy,
		   struct unwound *stack);
/* Lets go of what has not been used for longest, if they take too much memory. */
void tables_trim(struct tables *tables);

#endif
