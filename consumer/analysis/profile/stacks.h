/* SPDX-License-Identifier: MIT */
/*
 * Named call stacks, each once, and what they weigh. A path is a task's name, the frames from the
 * outermost inwards, and the labels that go with them.
 */
#ifndef RUBATO_PROFILE_STACKS_H
#define RUBATO_PROFILE_STACKS_H

#include "consumer/base/map.h"
#include "consumer/read/item/stack.h"

enum weight {
	WEIGHT_CPU, /* samples */
	WEIGHT_OFFCPU, /* nanoseconds, like the next */
	WEIGHT_WALL,
	WEIGHT_COUNT, /* events */
	WEIGHT_DURATION, /* nanoseconds of spans */
	WEIGHTS
};

enum frame_kind {
	FRAME_TASK = 't',
	FRAME_USER = 'u',
	FRAME_KERNEL = 'k',
	FRAME_LABEL = 'l'
};

enum label {
	LABEL_CUT_SHORT,
	/* In place of a stack. */
	LABEL_NO_STACK,
	LABEL_NO_START,
	LABEL_NO_END,
	LABEL_NO_SAMPLE,
	LABEL_NOT_RECORDED,
	LABEL_RARE,
	/* After that of a wait. */
	LABEL_OFF_CPU,
	LABEL_ASLEEP,
	LABEL_BLOCKED,
	LABEL_RUNNABLE,
	LABELS
};

extern const char *const label_names[LABELS];

struct frame {
	const char *name;
	const char *object; /* or NULL; it lives as long as the trace */
	u8 kind;
	bool is_plumbing; /* the scheduler, or a language's own library */
};

struct path {
	u64 weights[WEIGHTS];
};

/* Starts as STACKS_INIT. If memory runs short, these set `failed` and stay safe to call. */
struct stacks {
	bool by_object; /* functions of one name in different files are different frames */
	bool by_thread; /* see trail_start_thread() */
	bool failed;
	u32 threads;
	u64 totals[WEIGHTS];
	struct map frames; /* by kind and name */
	struct map paths; /* by the u32 numbers of their frames */
	struct map known; /* the numbers of frames, by where their names are in memory */
	u32 *by_symbol; /* one more than the same, by the numbers of stored symbols; or 0 */
	u32 labels[LABELS]; /* one more than their numbers, or 0 */
};

#define STACKS_INIT                                                  \
	((struct stacks){ .frames.value_size = sizeof(struct frame), \
			  .paths.value_size = sizeof(struct path),   \
			  .known.value_size = sizeof(u64) })

void cleanup_stacks(struct stacks *stacks);

/* A path in the making. */
struct trail {
	u32 depth;
	u32 frames[STACK_FRAMES_MAX + 3];
};

void trail_start(struct stacks *stacks, struct trail *trail, const char *comm);
/* With `by_thread` the first frame is "comm pid/tid"; but "comm -1/-1" once there are very many. */
void trail_start_thread(struct stacks *stacks, struct trail *trail, const char *comm, s32 pid,
			s32 tid);
/* These two return whether the event has such frames. A trail takes one stack, and then one label. */
bool trail_add_stack(struct stacks *stacks, struct trail *trail, const struct rubato_item *event);
bool trail_add_kernel_stack(struct stacks *stacks, struct trail *trail,
			    const struct rubato_item *event);
void trail_add_label(struct stacks *stacks, struct trail *trail, enum label label);

/* Finds or adds. NULL on failure. */
struct path *stacks_path(struct stacks *stacks, const struct trail *trail);

/* Accepts NULL for the path. */
static inline void stacks_weigh(struct stacks *stacks, struct path *path, enum weight weight,
				u64 amount)
{
	if (!path)
		return;
	path->weights[weight] += amount;
	stacks->totals[weight] += amount;
}

/* Under the event's own task. One without a stack is left out, and gives NULL. */
const struct path *stacks_add_event(struct stacks *stacks, const struct rubato_item *event,
				    enum weight weight, u64 amount);

static inline size_t path_depth(const struct path *path)
{
	return map_entry_of(path)->size / sizeof(u32);
}

static inline u32 path_frame_number(const struct path *path, size_t depth)
{
	u32 number;

	memcpy(&number, map_entry_of(path)->key + depth * sizeof(number), sizeof(number));
	return number;
}

static inline const struct frame *stacks_frame(const struct stacks *stacks, u32 number)
{
	return map_value(stacks->frames.entries[number]);
}

static inline const struct frame *path_frame(const struct stacks *stacks, const struct path *path,
					     size_t depth)
{
	return stacks_frame(stacks, path_frame_number(path, depth));
}

static inline bool frame_is_code(const struct frame *frame)
{
	return frame->kind == FRAME_USER || frame->kind == FRAME_KERNEL;
}

/* Whether it has a stack, and not only labels. */
bool path_has_code(const struct stacks *stacks, const struct path *path);

/* Takes that weight from the tasks that have none of it in a stack. */
void stacks_drop_stackless_tasks(struct stacks *stacks, enum weight weight);

struct ranked_path {
	const struct path *path;
	u64 weight;
	u32 number;
};

/*
 * The paths that have that weight, the heaviest first, and then one with no path. The caller frees
 * the list. NULL if memory is short.
 */
struct ranked_path *stacks_rank(const struct stacks *stacks, enum weight weight);

#endif
