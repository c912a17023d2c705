/* SPDX-License-Identifier: MIT */
/*
 * A table of descriptors. It is a radix tree whose nodes are shared until they are written to, and
 * an exec only counts itself. So fork, exec and close_range cost no more for a larger table.
 */
#ifndef RUBATO_FILES_DESCRIPTORS_H
#define RUBATO_FILES_DESCRIPTORS_H

#include "consumer/model/files/files.h"

#define DESCRIPTOR_BITS 4
#define DESCRIPTOR_FAN (1U << DESCRIPTOR_BITS)

struct descriptor {
	struct file *file; /* NULL if it is closed, or not known to be open */
	u64 changed; /* when, or 0 */
	bool closes_on_exec;
	u32 execs; /* the table's, when this was set */
};

struct descriptor_branch {
	struct descriptor_node *node;
	bool closes_on_exec; /* as if set on all below it that lack it, like the next */
	u32 execs;
};

struct descriptor_node {
	size_t shares;
	union {
		struct descriptor_branch branches[DESCRIPTOR_FAN];
		struct descriptor leaves[DESCRIPTOR_FAN]; /* at shift 0 */
	};
};

/* Starts zeroed. */
struct descriptors {
	struct descriptor_branch top;
	u32 shift; /* of a number, for its place in the top node */
	u32 execs;
	u64 exec_time;
};

/* The descriptor or branch gets the flag that `above` has, unless it has an older one. */
#define DESCRIPTOR_TAKE_FLAG(below, above)                               \
	do {                                                             \
		if ((above).closes_on_exec && !(below).closes_on_exec) { \
			(below).closes_on_exec = true;                   \
			(below).execs = (above).execs;                   \
		}                                                        \
	} while (0)

static inline struct descriptor descriptors_get(const struct descriptors *table, u32 fd)
{
	struct descriptor_branch at = table->top;
	struct descriptor found;

	for (u32 shift = table->shift; at.node && shift; shift -= DESCRIPTOR_BITS) {
		struct descriptor_branch below = at.node->branches[(fd >> shift) % DESCRIPTOR_FAN];

		DESCRIPTOR_TAKE_FLAG(below, at);
		at = below;
	}
	if (!at.node || fd >> table->shift >= DESCRIPTOR_FAN)
		return (struct descriptor){ 0 };
	found = at.node->leaves[fd % DESCRIPTOR_FAN];
	DESCRIPTOR_TAKE_FLAG(found, at);
	if (found.closes_on_exec && found.execs != table->execs)
		return (struct descriptor){ .changed = table->exec_time };
	return found;
}

/* These return 0 or -ENOMEM. The table holds its files. */
int descriptors_set(struct descriptors *table, u32 fd, struct descriptor descriptor);
/* Closes them as if they had never been seen, or with `on_exec` only marks them. */
int descriptors_close(struct descriptors *table, u32 first, u32 last, bool on_exec);

void descriptors_exec(struct descriptors *table, u64 time);
struct descriptors descriptors_share(const struct descriptors *table);
void descriptors_release(struct descriptors *table);

#endif
