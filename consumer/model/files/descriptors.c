// SPDX-License-Identifier: MIT
#include "consumer/model/files/descriptors.h"

static void node_drop(struct descriptor_node *node, u32 shift)
{
	if (!node || --node->shares)
		return;
	for (u32 i = 0; i < DESCRIPTOR_FAN; i++) {
		if (shift)
			node_drop(node->branches[i].node, shift - DESCRIPTOR_BITS);
		else
			file_drop(node->leaves[i].file);
	}
	free(node);
}

/* Of a shared node, or of none. */
static struct descriptor_node *node_copy(struct descriptor_node *shared, u32 shift)
{
	struct descriptor_node *copy = calloc(1, sizeof(*copy));

	if (!copy)
		return NULL;
	if (shared) {
		*copy = *shared;
		shared->shares--;
	}
	for (u32 i = 0; i < DESCRIPTOR_FAN; i++) {
		if (!shift)
			file_hold(copy->leaves[i].file);
		else if (copy->branches[i].node)
			copy->branches[i].node->shares++;
	}
	copy->shares = 1;
	return copy;
}

/* Gives it a node that no other table has, and hands its flag down. NULL if memory is short. */
static struct descriptor_node *branch_own(struct descriptor_branch *branch, u32 shift)
{
	struct descriptor_node *node = branch->node;

	if (!node || node->shares > 1)
		node = node_copy(node, shift);
	if (!node)
		return NULL;
	for (u32 i = 0; branch->closes_on_exec && i < DESCRIPTOR_FAN; i++) {
		if (shift)
			DESCRIPTOR_TAKE_FLAG(node->branches[i], *branch);
		else
			DESCRIPTOR_TAKE_FLAG(node->leaves[i], *branch);
	}
	*branch = (struct descriptor_branch){ node };
	return node;
}

int descriptors_set(struct descriptors *table, u32 fd, struct descriptor descriptor)
{
	struct descriptor_node *node;

	while (fd >> table->shift >= DESCRIPTOR_FAN) {
		node = node_copy(NULL, 0);
		if (!node)
			return -ENOMEM;
		node->branches[0] = table->top;
		table->top = (struct descriptor_branch){ node };
		table->shift += DESCRIPTOR_BITS;
	}
	node = branch_own(&table->top, table->shift);
	for (u32 shift = table->shift; node && shift; shift -= DESCRIPTOR_BITS)
		node = branch_own(&node->branches[(fd >> shift) % DESCRIPTOR_FAN],
				  shift - DESCRIPTOR_BITS);
	if (!node)
		return -ENOMEM;
	descriptor.execs = table->execs;
	file_hold(descriptor.file);
	file_drop(node->leaves[fd % DESCRIPTOR_FAN].file);
	node->leaves[fd % DESCRIPTOR_FAN] = descriptor;
	return 0;
}

struct closing {
	u64 first;
	u64 last;
	bool closes_on_exec; /* and not at once */
	u32 execs;
};

static void close_leaf(struct descriptor *leaf, const struct closing *closing)
{
	DESCRIPTOR_TAKE_FLAG(*leaf, *closing);
	if (closing->closes_on_exec)
		return;
	file_drop(leaf->file);
	*leaf = (struct descriptor){ 0 };
}

/* Its numbers begin at `start`. */
static int close_branch(struct descriptor_branch *branch, u32 shift, u64 start,
			const struct closing *closing)
{
	u64 last = start + ((u64)DESCRIPTOR_FAN << shift) - 1;
	int ret = 0;

	if (!branch->node || last < closing->first || start > closing->last)
		return 0;
	if (start >= closing->first && last <= closing->last) {
		DESCRIPTOR_TAKE_FLAG(*branch, *closing);
		if (!closing->closes_on_exec)
			node_drop(TAKE(branch->node), shift);
		return 0;
	}
	if (!branch_own(branch, shift))
		return -ENOMEM;
	for (u64 i = 0; !ret && i < DESCRIPTOR_FAN; i++) {
		if (shift)
			ret = close_branch(&branch->node->branches[i], shift - DESCRIPTOR_BITS,
					   start + (i << shift), closing);
		else if (start + i >= closing->first && start + i <= closing->last)
			close_leaf(&branch->node->leaves[i], closing);
	}
	return ret;
}

int descriptors_close(struct descriptors *table, u32 first, u32 last, bool on_exec)
{
	const struct closing closing = { first, last, on_exec, table->execs };

	return close_branch(&table->top, table->shift, 0, &closing);
}

void descriptors_exec(struct descriptors *table, u64 time)
{
	table->execs++;
	table->exec_time = time;
}

struct descriptors descriptors_share(const struct descriptors *table)
{
	if (table->top.node)
		table->top.node->shares++;
	return *table;
}

void descriptors_release(struct descriptors *table)
{
	node_drop(table->top.node, table->shift);
	*table = (struct descriptors){ 0 };
}
