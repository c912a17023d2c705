/* SPDX-License-Identifier: MIT */
/* A place in a program, by names that the report owns. */
#ifndef RUBATO_PATH_SPOT_H
#define RUBATO_PATH_SPOT_H

#include "consumer/analysis/profile/stacks.h"
#include "consumer/model/kept_stack.h"
#include "consumer/model/model.h"

/* As in struct site. There is one for each set of names. All but the first may be NULL. */
struct spot {
	const char *function;
	const char *caller;
	const char *call;
	const char *kernel;
};

struct spots {
	struct stacks stacks;
	struct map by_path;
	struct map by_names;
};

#define SPOTS_INIT                                                                 \
	((struct spots){ STACKS_INIT, .by_path.value_size = sizeof(struct spot *), \
			 .by_names.value_size = sizeof(struct spot) })

void cleanup_spots(struct spots *spots);

/* NULL if there is no stack. A sample's has no `kernel`, which would scatter them. */
const struct spot *spot_of_sample(struct spots *spots, struct model *model,
				  const struct rubato_item *sample);
const struct spot *spot_of_stack(struct spots *spots, struct model *model,
				 const struct kept_stack *stack);

static inline const char *spot_function(const struct spot *spot)
{
	return spot ? spot->function : NULL;
}

#define POLL_SIZE 8

/* Finds the function with the most time, among any number of them. It starts zeroed. */
struct spot_poll {
	struct vote {
		const struct spot *spot; /* the one with the most, of that function */
		u64 ns;
		u64 lead; /* of that spot over the function's others */
	} votes[POLL_SIZE];
	u64 total;
};

/* The spot may be NULL, and then nothing counts. */
void spot_poll_add(struct spot_poll *poll, const struct spot *spot, u64 ns);

struct winner {
	const struct spot *spot; /* NULL if none stands out */
	u64 ns; /* never too high */
	u64 total; /* of all functions */
};

struct winner spot_poll_winner(const struct spot_poll *poll);
/* Adds the result of another. */
void spot_poll_merge(struct spot_poll *poll, const struct winner *winner);

/*
 * Finds whatever takes more than half of the time, if anything does, with no table. `lead` is the
 * present leader's over all the others. Returns whether the owner of `ns` is the leader now.
 */
static inline bool takes_lead(u64 *lead, bool is_leader, u64 ns)
{
	if (is_leader) {
		*lead += ns;
		return true;
	}
	if (ns <= *lead) {
		*lead -= ns;
		return false;
	}
	*lead = ns - *lead;
	return true;
}

#endif
