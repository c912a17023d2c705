/* SPDX-License-Identifier: MIT */
/* Reads a trace's items on a second thread, a few batches ahead of their use. */
#ifndef RUBATO_MODEL_AHEAD_H
#define RUBATO_MODEL_AHEAD_H

#include "consumer/read/reader/reader.h"

struct ahead;

/* The reader is its own until it is freed. */
int ahead_new(struct rubato_reader *reader, struct ahead **ahead);
void ahead_free(struct ahead *ahead);
DEFINE_CLEANUP(struct ahead *, ahead_free)

/* As rubato_reader_next(). An item's `tasks` has only those that its fields name. */
int ahead_next(struct ahead *ahead, const struct rubato_item **item);

#endif
