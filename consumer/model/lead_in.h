/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_MODEL_LEAD_IN_H
#define RUBATO_MODEL_LEAD_IN_H

#include "consumer/read/item/selection.h"

/*
 * For a trace of which only some chunks are open. Returns 1 if a mark ends within the selection's
 * window that its own thread has not begun in them: only the whole trace tells what that one ends.
 */
int lead_in_lacks_marks(const struct rubato_trace *trace, const struct rubato_selection *selection);

#endif
