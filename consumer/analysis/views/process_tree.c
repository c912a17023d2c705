// SPDX-License-Identifier: MIT
/* A node is held by its life, by its rank, and by each node whose `ancestor` it is. */
#include "consumer/analysis/views/process_tree.h"

#include "consumer/base/array.h"

static struct process_node *hold(struct process_node *node)
{
	if (node)
		node->holds++;
	return node;
}

static void node_free(struct process_node *node)
{
	LIST_REMOVE(node, link);
	free(node->command);
	free(node);
}

static void drop(struct process_node *node)
{
	while (node && !--node->holds) {
		struct process_node *ancestor = node->ancestor;

		node_free(node);
		node = ancestor;
	}
}

struct process_node *process_tree_add(struct process_tree *tree, s32 pid,
				      struct process_node *parent)
{
	struct process_node *node = calloc(1, sizeof(*node));

	if (!node)
		return NULL;
	node->pid = pid;
	node->ppid = parent ? parent->pid : -1;
	node->depth = parent ? parent->depth + 1 : 0;
	node->exit_code = EXIT_CODE_UNKNOWN;
	node->ancestor = hold(parent);
	node->serial = tree->serials++;
	LIST_INSERT_HEAD(&tree->nodes, node, link);
	return hold(node);
}

/* So deep that it could never be shown with all of its own ancestors. */
static bool is_needless(const struct process_tree *tree, const struct process_node *node)
{
	return node && tree->limit && node->depth >= tree->limit && node->is_done &&
	       !node->is_ranked;
}

/* Or else a chain in which each process forks and then exits would stay for good. */
static void let_ancestors_go(const struct process_tree *tree, struct process_node *node)
{
	while (is_needless(tree, node->ancestor)) {
		struct process_node *needless = node->ancestor;

		node->ancestor = hold(needless->ancestor);
		drop(needless);
	}
}

static int compare_ranks(const void *left, const void *right)
{
	const struct process_node *a = *(struct process_node *const *)left;
	const struct process_node *b = *(struct process_node *const *)right;

	if (a->is_command != b->is_command)
		return b->is_command - a->is_command;
	if (a->of_command != b->of_command)
		return b->of_command - a->of_command;
	if (a->length_ns != b->length_ns)
		return a->length_ns < b->length_ns ? 1 : -1;
	return a->serial < b->serial ? -1 : 1;
}

static void keep_longest(struct process_tree *tree)
{
	if (!tree->limit || !tree->ranked_count)
		return;
	qsort(tree->ranked, tree->ranked_count, sizeof(*tree->ranked), compare_ranks);
	while (tree->ranked_count > tree->limit) {
		struct process_node *node = tree->ranked[--tree->ranked_count];

		node->is_ranked = false;
		drop(node);
	}
	for (size_t i = 0; i < tree->ranked_count; i++)
		let_ancestors_go(tree, tree->ranked[i]);
}

int process_tree_retire(struct process_tree *tree, struct process_node *node, bool wanted)
{
	node->is_done = true;
	node->is_wanted = wanted;
	let_ancestors_go(tree, node);
	if (!wanted) {
		drop(node);
		return 0;
	}
	if (array_grow(&tree->ranked, tree->ranked_count, sizeof(*tree->ranked)))
		return -ENOMEM;
	node->is_ranked = true;
	tree->ranked[tree->ranked_count++] = node;
	tree->omitted++;
	if (tree->ranked_count / 2 >= tree->limit)
		keep_longest(tree);
	return 0;
}

/* The rows that it needs with its ancestors; or just its own, if those would not fit. */
static size_t rows_needed(const struct process_node *node, size_t room)
{
	size_t rows = 1;

	for (; node->ancestor && !node->ancestor->is_shown; node = node->ancestor)
		if (++rows > room || node->ancestor->depth + 1 != node->depth)
			return 1;
	return rows;
}

/* Returns how many it has put into `shown`. */
static size_t choose(struct process_tree *tree, struct process_node **shown, size_t room)
{
	size_t count = 0;

	for (size_t i = 0; i < tree->ranked_count && count < room; i++) {
		struct process_node *node = tree->ranked[i];
		size_t rows = node->is_shown ? 0 : rows_needed(node, room - count);

		for (; rows; rows--, node = node->ancestor) {
			node->is_shown = true;
			tree->omitted -= node->is_wanted;
			shown[count++] = node;
		}
	}
	return count;
}

static int compare_places(const void *left, const void *right)
{
	const struct process_node *a = *(struct process_node *const *)left;
	const struct process_node *b = *(struct process_node *const *)right;

	if (a->of_command != b->of_command)
		return b->of_command - a->of_command;
	return a->serial < b->serial ? -1 : 1;
}

static struct process_node *step(const struct process_node *node)
{
	if (node->first_below)
		return node->first_below;
	while (node && !node->next_beside)
		node = node->above;
	return node ? node->next_beside : NULL;
}

int process_tree_arrange(struct process_tree *tree, const struct process_node **first)
{
	size_t count = MIN(tree->limit ?: SIZE_MAX, tree->serials);
	CLEANUP(free) struct process_node **shown = calloc(count + 1, sizeof(*shown));
	struct process_node *roots = NULL, *node, **siblings;

	if (!shown)
		return -ENOMEM;
	keep_longest(tree);
	count = choose(tree, shown, count);
	qsort(shown, count, sizeof(*shown), compare_places);
	while (count--) {
		node = shown[count];
		node->above = node->ancestor;
		while (node->above && !node->above->is_shown)
			node->above = node->above->ancestor;
		siblings = node->above ? &node->above->first_below : &roots;
		node->next_beside = *siblings;
		*siblings = node;
	}
	for (node = roots; node; node = step(node))
		node->level = node->above ? node->above->level + 1 : 0;
	*first = roots;
	return 0;
}

const struct process_node *process_tree_next(const struct process_node *node)
{
	return step(node);
}

void process_tree_release(struct process_tree *tree)
{
	for (struct process_node *node = LIST_FIRST(&tree->nodes), *next; node; node = next) {
		next = LIST_NEXT(node, link);
		node_free(node);
	}
	free(tree->ranked);
}
