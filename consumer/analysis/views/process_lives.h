/* SPDX-License-Identifier: MIT */
/* Gathers the model's tasks into processes, and fills a tree with what becomes of them. */
#ifndef RUBATO_VIEWS_PROCESS_LIVES_H
#define RUBATO_VIEWS_PROCESS_LIVES_H

#include "consumer/analysis/views/process_tree.h"
#include "consumer/model/model.h"

/* Starts zeroed. The tree is complete once the model has forgotten all of its actors. */
struct process_lives {
	struct model *model;
	struct process_tree tree;
	struct map by_pid; /* the latest node of each that has not retired */
	struct place place;
};

/* Returns false if the trace does not tell when processes begin and end. */
bool process_lives_listen(struct process_lives *lives, struct model *model, size_t limit);
void process_lives_release(struct process_lives *lives);

#endif
