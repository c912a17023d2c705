/* SPDX-License-Identifier: MIT */
/* Calls of the kernel's functions, as its graph tracer has recorded them. */
#ifndef RUBATO_MODEL_FUNCTIONS_H
#define RUBATO_MODEL_FUNCTIONS_H

#include "consumer/model/events.h"
#include "consumer/model/intervals.h"

/* Deeper calls are left out. The kernel's own limit is far lower. */
#define FUNCTION_DEPTH_MAX 1024

/* The calls of one task nest, and the innermost is told first. */
struct function_call {
	struct when when;
	struct actor *actor; /* or NULL */
	const struct task *task; /* as the call's own records name it */
	const char *name; /* from model_text(); the address, if the trace has no name for it */
	u32 depth; /* 0 for the function that was asked for */
};

/* Whether the trace has such calls. */
bool model_has_functions(const struct model *model);

/* For the model itself. */
void functions_bind(struct model *model);
/* Finds the task of an event of the graph channel, which tells nothing of the scheduler. */
struct actor *functions_actor(struct model *model, struct cpu *cpu, const struct task *task);
/* After the trace's index has changed. */
void functions_find_gaps(struct model *model);
void functions_finish(struct model *model);
void functions_release(struct model *model);

#endif
