/* SPDX-License-Identifier: MIT */
/*
 * The stack of a long wait is recorded after the wait. A span has to be told at its end, so for
 * that a second reader goes ahead of the model.
 */
#ifndef RUBATO_MODEL_SCOUT_H
#define RUBATO_MODEL_SCOUT_H

#include "consumer/model/model.h"

/*
 * Of the task that left its CPU at that time, and has not left one since. The result holds until the
 * next call. NULL if the trace has none.
 */
const struct kept_stack *scout_find(struct model *model, const struct actor *actor, u64 left);
void scout_free(struct scout *scout);

#endif
