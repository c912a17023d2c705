/* SPDX-License-Identifier: MIT */
/* The times for which wakeup sources are held. Each listener has a follower of its own. */
#ifndef RUBATO_MODEL_POWER_HOLDS_H
#define RUBATO_MODEL_POWER_HOLDS_H

#include "consumer/model/model.h"

struct hold {
	struct when when; /* `counts` if the selection takes the event that began it */
	const char *name; /* from model_text() */
	struct who taker; /* nobody for an interrupt, and if its beginning was not seen */
	bool is_open; /* it was still held at the window's end */
	bool is_selected; /* by its CPU, -e and --where, wherever in the trace it began */
};

struct holds {
	struct model *model;
	void (*begun)(void *self, const struct hold *hold);
	/* Also of one that began before the trace, which is headless and has not been `begun`. */
	void (*ended)(void *self, const struct hold *hold);
	void *self;

	struct map sources; /* the latest struct hold of each, by the address of its name */
};

/* The caller has set the first four fields. Returns false if the trace lacks the events. */
bool holds_follow(struct holds *holds);
/* After the model's run: tells of those that are still held. */
void holds_finish(struct holds *holds);
void holds_release(struct holds *holds);

#endif
