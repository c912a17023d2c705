/* SPDX-License-Identifier: MIT */
/* The instructions at which a function ends. */
#ifndef RUBATO_CODE_EXITS_H
#define RUBATO_CODE_EXITS_H

#include "daemon/events/places/code/body.h"

/*
 * Reads the function at `entry`. On success every way out of it, but unwinding, is an instruction
 * for which is_exit() holds, and a probe there is safe. Otherwise `why` has a clause that says
 * what is in the way. The caller clears the body in any case.
 */
int exits_read(struct program *program, u64 entry, struct body *body, struct error *why);

/* A return; or a tail call, at which the kernel may replace the return address. */
static inline bool is_exit(const struct instruction *instruction)
{
	return instruction->flow == FLOW_RETURN || instruction->leaves;
}

#endif
