/* SPDX-License-Identifier: MIT */
/* A critical path, added up by task and cause. */
#ifndef RUBATO_PATH_SPLIT_H
#define RUBATO_PATH_SPLIT_H

#include "consumer/analysis/path/part.h"

struct share {
	struct who task; /* or nobody, for many tasks that each took little */
	u64 ns;
	u8 cause;
	bool of_kernel;
	struct winner winner; /* the function with the most of it */
	const struct part *part; /* the largest, or NULL in a copy */
};

/* It starts zeroed. */
struct split {
	struct share *shares; /* the largest first */
	u32 count;
	u32 capacity;
};

/* Shares each task's running out among its samples. The pieces must be kept while `part` is used. */
void split_make(struct split *split, struct parts *parts, struct pieces *pieces);
/* Over what `to` had. */
void split_copy(struct split *to, const struct split *from, struct model *model);

static inline void split_release(struct split *split)
{
	free(split->shares);
	*split = (struct split){ 0 };
}

#endif
