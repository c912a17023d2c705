/* SPDX-License-Identifier: MIT */
/*
 * A trace's stacks on their way from the rings to a sink: user stacks are unwound, each packet
 * stores a frame once, and the namer learns the addresses.
 */
#ifndef RUBATO_STACKS_EDITOR_H
#define RUBATO_STACKS_EDITOR_H

#include "daemon/trace/names/namer.h"

struct stack_editor;

/* How many bytes each CPU's copies of stacks take, beside an events ring of this size. */
u32 stack_editor_queue_size(u64 ring_size, u32 cpus);

/*
 * Before the trace runs, or after attaching to it. Gives NULL if its stacks are stored as they are
 * in the rings. The caller frees it even after a failure: once nothing appends, and before the namer.
 */
int stack_editor_new(struct recorder *recorder, const struct ring_set *rings, struct schema *schema,
		     struct namer *namer, struct stack_editor **editor, struct error *error);
void stack_editor_free(struct stack_editor *editor);

/* These take NULL too. The first is due before a new class is enabled. */
int stack_editor_learn(struct stack_editor *editor, struct schema *schema, struct error *error);
/* Unwinds the copies that are waiting, so that the recorder has room for more. */
void stack_editor_catch_up(struct stack_editor *editor);

#endif
