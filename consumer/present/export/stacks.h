/* SPDX-License-Identifier: MIT */
/* How often each call stack was seen: for folded stacks, and for the page's flame graph. */
#ifndef RUBATO_EXPORT_STACKS_H
#define RUBATO_EXPORT_STACKS_H

#include "consumer/base/map.h"
#include "consumer/read/item/item.h"

#define STACKS_SAMPLE "rubato:sample"

enum frame_kind {
	FRAME_TASK = 't',
	FRAME_USER = 'u',
	FRAME_KERNEL = 'k'
};

struct stacks {
	struct map frames; /* a frame_kind, then the name */
	struct map paths; /* the u32 numbers of a task and its frames, outermost first */
	u64 total;
};

#define STACKS_INIT ((struct stacks){ .paths.value_size = sizeof(u64) })

/* Whether the trace was recorded with --profile. Then its samples are the stacks to show. */
bool stacks_are_sampled(const struct rubato_trace *trace);

/* An event without a stack is left out. */
int stacks_add(struct stacks *stacks, const struct rubato_item *event);
void cleanup_stacks(struct stacks *stacks);

static inline u64 path_count(const struct map_entry *path)
{
	return path->value[0];
}

static inline size_t path_depth(const struct map_entry *path)
{
	return path->size / sizeof(u32);
}

static inline const struct map_entry *path_frame(const struct stacks *stacks,
						 const struct map_entry *path, size_t depth)
{
	u32 number;

	memcpy(&number, path->key + depth * sizeof(number), sizeof(number));
	return stacks->frames.entries[number];
}

/* All the paths, the most frequent first. The caller frees the list. NULL if memory is short. */
const struct map_entry **stacks_sorted(const struct stacks *stacks);

#endif
