/* SPDX-License-Identifier: MIT */
/* The things that time goes to, each once, and amounts of time for them. */
#ifndef RUBATO_PATH_PART_H
#define RUBATO_PATH_PART_H

#include "consumer/analysis/path/rota.h"

/* One wait, in full. */
struct example {
	struct wait wait; /* its file is held, and its actor may be gone */
	u64 cgroup_id;
	const struct spot *spot; /* or NULL, like the next */
	const struct spot *waker_spot;
	struct hindrance hindrance; /* of a wait for a CPU */
};

#define EXAMPLES_MAX 4

/* The latest wait, the latest that was longer, and so on. It starts zeroed. */
struct examples {
	struct example *items[EXAMPLES_MAX];
	u8 count;
};

/* Returns it for the caller to fill in the rest; or NULL, if it is not worth keeping. */
struct example *examples_add(struct examples *examples, struct model *model,
			     const struct wait *wait);
/* The one with the most time in that stretch, or NULL. */
const struct example *examples_find(const struct examples *examples, u64 start, u64 end);
void examples_release(struct examples *examples);

enum form {
	FORM_TIME,
	FORM_SAMPLE, /* each nanosecond of it stands for one sample of a running task */
	FORM_SLOWED, /* running, of which a frequency limit has cost a share */
	FORM_LINK /* stands for whatever the task did meanwhile */
};

/* A task that is nobody stands for many tasks that each took little. */
struct part {
	struct who task;
	const struct spot *spot; /* or NULL */
	const void *subject; /* of CAUSE_THERMAL, its struct heat_cap */
	const void *call;
	u8 cause;
	u8 form;
	bool of_kernel;
	u8 lost_percent; /* if it is slowed */
	bool is_listed;
	u32 holds;
	struct examples examples;

	/* While pieces are added up. */
	u64 round;
	u32 index;
};

struct parts {
	struct model *model;
	struct map all;
	u64 rounds;
	struct part spare; /* given out if memory is short */
};

/* Parts of one task and cause are told apart by these. `subject` and `call` are only compared. */
struct part_key {
	u8 cause;
	u8 form;
	const struct spot *spot;
	const void *subject;
	const void *call;
	u8 lost_percent;
};

/* Held for the caller. */
struct part *part_get(struct parts *parts, const struct who *task, bool of_kernel,
		      struct part_key key);
/* The same with no details, and quicker: part_get() will not find it. */
struct part *part_new(struct parts *parts, const struct actor *actor, enum cause cause);
void part_free(struct parts *parts, struct part *part);
void parts_release(struct parts *parts);

static inline struct part *part_hold(struct part *part)
{
	part->holds++;
	return part;
}

static inline void part_drop(struct parts *parts, struct part *part)
{
	if (!--part->holds)
		part_free(parts, part);
}

/* It holds its parts, and starts zeroed. */
struct pieces {
	struct piece {
		u64 ns;
		struct part *part;
	} * items;
	u32 count;
	u32 capacity;
};

void pieces_add(struct parts *parts, struct pieces *pieces, struct part *part, u64 ns);
/* Leaves one piece for each part. Beyond `limit` of them, the smallest become nobody's. */
void pieces_add_up(struct parts *parts, struct pieces *pieces, u32 limit);
void pieces_clear(struct parts *parts, struct pieces *pieces);
void pieces_release(struct parts *parts, struct pieces *pieces);

#endif
