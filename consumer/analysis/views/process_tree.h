/* SPDX-License-Identifier: MIT */
/*
 * Processes, each under the one that forked it. With a limit, the tree keeps only the living, the
 * longest of those that are done, and as many of their ancestors as could be shown.
 */
#ifndef RUBATO_VIEWS_PROCESS_TREE_H
#define RUBATO_VIEWS_PROCESS_TREE_H

#include <sys/queue.h>

#include "consumer/analysis/report/tally.h"

#define EXIT_CODE_UNKNOWN (-1)

struct process_node {
	s32 pid;
	s32 ppid; /* or -1 */
	u32 depth; /* the number of its known ancestors */
	u32 threads;
	const char *comm;
	char *command; /* of its last exec, or NULL; the tree frees it */
	u64 start; /* or 0 if that was not seen, like the next */
	u64 end;
	u64 error; /* of those */
	u64 length_ns; /* within the window, and as far as it is known */
	struct length busy;
	s32 exit_code; /* as wait(2) has it, or EXIT_CODE_UNKNOWN */
	bool is_command;
	bool of_command; /* it is the command, or descends from it */
	bool lost; /* it may have ended unseen */

	/* While its threads are followed. */
	u32 actors;
	bool has_leader;
	bool changed; /* it began, called exec or ended */
	bool selected;
	bool is_background; /* the kernel's, or Rubato's own */
	bool goes_on; /* some thread is not known to have ended */
	u64 first_seen;
	u64 last_seen;
	u64 last_error;

	/* After process_tree_arrange(). */
	struct process_node *above; /* its nearest ancestor that is shown, or NULL */
	u32 level; /* the number of those */

	/* The tree's own. */
	struct process_node *ancestor; /* its parent, unless that has been let go */
	struct process_node *first_below;
	struct process_node *next_beside;
	u64 serial;
	u32 holds;
	bool is_done;
	bool is_wanted;
	bool is_ranked;
	bool is_shown;
	LIST_ENTRY(process_node) link;
};

/* Starts zeroed, but for `limit`. */
struct process_tree {
	size_t limit; /* of those that will be shown, or 0 */
	u64 omitted; /* after process_tree_arrange(): wanted, and not shown */
	u64 serials;
	LIST_HEAD(, process_node) nodes;
	struct process_node **ranked;
	size_t ranked_count;
};

/* `parent` may be NULL. NULL if memory is short. */
struct process_node *process_tree_add(struct process_tree *tree, s32 pid,
				      struct process_node *parent);
/* Nothing more will be known of it. Unless it is `wanted`, it is shown only as an ancestor. */
int process_tree_retire(struct process_tree *tree, struct process_node *node, bool wanted);
/* Once all have retired, chooses those to show. Gives the first of them, or NULL. */
int process_tree_arrange(struct process_tree *tree, const struct process_node **first);
/* Each comes before its children, and those in the order of their starts. NULL after the last. */
const struct process_node *process_tree_next(const struct process_node *node);
void process_tree_release(struct process_tree *tree);

#endif
