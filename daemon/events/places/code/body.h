/* SPDX-License-Identifier: MIT */
/* A body is all the code of a function: its own run, and the parts that were set aside as cold. */
#ifndef RUBATO_CODE_BODY_H
#define RUBATO_CODE_BODY_H

#include "daemon/events/places/code/run.h"

#define BODY_RUNS_MAX 16

struct body {
	struct program *program;
	struct run runs[BODY_RUNS_MAX];
	size_t count;
};

/*
 * Reads the function that holds the address, and marks each jump that `leaves`. The errors are
 * those of run_read(). The caller clears the body in any case.
 */
int body_read(struct program *program, u64 address, struct body *body);
/* Adds the parts that no jump leads to, but whose names say that they belong. It reads all names. */
int body_add_named_parts(struct body *body);
void body_clear(struct body *body);

static inline void cleanup_body(struct body *body)
{
	body_clear(body);
}

bool body_holds(const struct body *body, u64 address);
/* The instruction that starts there, or NULL. */
struct instruction *body_at(const struct body *body, u64 address);

#define body_for_each(at, body)                                                                  \
	for (const struct run *run_ = (body)->runs; run_ < (body)->runs + (body)->count; run_++) \
	run_for_each(at, run_)

#endif
