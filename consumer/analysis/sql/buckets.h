/* SPDX-License-Identifier: MIT */
/*
 * A scan's rows in a plan's order, by hashing. Each group keeps its key once, and of its rows only
 * the other columns that are used, packed: for count(*) that is nothing. Past BUCKETS_MEMORY they go
 * to a temporary database. Rows with one key stay in the order of the scan.
 */
#ifndef RUBATO_SQL_BUCKETS_H
#define RUBATO_SQL_BUCKETS_H

#include "consumer/analysis/sql/engine.h"

#define BUCKETS_MEMORY (48 << 20)

struct buckets;

/* It reads the scan to its end. */
int buckets_new(const struct plan *plan, struct sql_scan *scan, struct buckets **buckets);
void buckets_free(struct buckets *buckets);

/* Returns 1 with a row, or 0 at the end. */
int buckets_next(struct buckets *buckets);
/* That row, by column, whichever it is. */
const struct sql_cell *buckets_row(const struct buckets *buckets);

#endif
