/* SPDX-License-Identifier: MIT */
/* The rows of a scan in any order. It pushes them many at a time, and SQLite takes them singly. */
#ifndef RUBATO_SQL_BATCH_H
#define RUBATO_SQL_BATCH_H

#include "consumer/analysis/sql/engine.h"

struct batch;

/* Before the scan's first row. NULL if memory is short. */
struct batch *batch_new(struct sql_scan *scan);
void batch_free(struct batch *batch);

/* Returns 1 with a row, or 0 at the end. */
int batch_next(struct batch *batch);
/* That row, by column, whichever it is. */
const struct sql_cell *batch_row(const struct batch *batch);

#endif
