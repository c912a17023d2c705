/* SPDX-License-Identifier: GPL-2.0-only */
/* User stacks that the recorder has unwound before. common/unwind.h says what they are for. */
#ifndef RUBATO_KMOD_KNOWN_STACKS_H
#define RUBATO_KMOD_KNOWN_STACKS_H

#include "common/unwind.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/user_stack.h"

#ifdef RUBATO_HAS_UNWIND
/* With trace->lock held. */
int rubato_known_add(struct rubato_trace *trace, const struct rubato_know_stack *request);
void rubato_known_free(struct rubato_known *known);

/*
 * If the task's stack is known, sets the origin's end and returns a struct rubato_stack_record,
 * which is valid while preemption stays off. Otherwise NULL.
 */
const void *rubato_known_find(const struct rubato_stacks *stacks, const struct rubato_user *user,
			      struct rubato_stack_origin *origin);
#else
static inline void rubato_known_free(struct rubato_known *known)
{
}

static inline const void *rubato_known_find(const struct rubato_stacks *stacks,
					    const struct rubato_user *user,
					    struct rubato_stack_origin *origin)
{
	return NULL;
}
#endif

#endif
