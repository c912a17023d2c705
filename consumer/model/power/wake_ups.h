/* SPDX-License-Identifier: MIT */
/* What ends each period for which a CPU idles. Each listener has a follower of its own. */
#ifndef RUBATO_MODEL_POWER_WAKE_UPS_H
#define RUBATO_MODEL_POWER_WAKE_UPS_H

#include "consumer/model/model.h"

#define IDLE_EXIT 0xffffffff

/* The texts are literals or from model_text(), so their addresses are keys. */
struct wake_up {
	const char *kind;
	const char *name; /* or NULL, like the next */
	const char *comm; /* of the task that then ran */
};

struct wake_ups {
	struct model *model;
	/* Of those that the selection takes: when a task runs, or else before the next `idle`. */
	void (*woken)(void *self, const struct cpu *cpu, const struct wake_up *wake_up);
	/* model->event enters that idle state, or leaves it with IDLE_EXIT. */
	void (*idle)(void *self, const struct event *event, u32 state);
	void *self;

	bool has_timers;
	struct place cpus;
};

/* The caller has set the first four fields. Returns false if the trace has no idle events. */
bool wake_ups_follow(struct wake_ups *wake_ups);

#endif
