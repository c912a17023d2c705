/* SPDX-License-Identifier: MIT */
/* The tables of the view `offcpu` that need stacks. */
#ifndef RUBATO_VIEWS_OFFCPU_STACKS_H
#define RUBATO_VIEWS_OFFCPU_STACKS_H

#include "consumer/analysis/views/view.h"

/* Starts zeroed, and stays so if the trace has no stacks. */
struct offcpu_stacks {
	struct view *view;
	struct table *functions;
	struct table *stacks;
	struct table *wall;
};

void offcpu_stacks_start(struct offcpu_stacks *tables, struct view *view);
void offcpu_stacks_finish(struct offcpu_stacks *tables);

#endif
