/* SPDX-License-Identifier: MIT */
/*
 * The columns that a plan uses, copied once into a temporary database and indexed by its
 * conditions. SQLite makes no index on a virtual table, so a join would read the trace for each row.
 */
#ifndef RUBATO_SQL_COPY_H
#define RUBATO_SQL_COPY_H

#include "consumer/analysis/sql/engine.h"

struct copy;

/* It reads the scan to its end. */
int copy_new(const struct plan *plan, struct sql_scan *scan, struct copy **copy);
void copy_free(struct copy *copy);

/* Starts zeroed. */
struct copy_search {
	struct copy *copy;
	sqlite3_stmt *statement;
	u32 terms; /* a bit for each that it tests */
};

/* Finds the rows for these values of the plan's terms, in the plan's order. */
int copy_search_start(struct copy_search *search, struct copy *copy, sqlite3_value **values);
/* Returns 1 with a row, or 0 at the end. */
int copy_search_next(struct copy_search *search);
struct sql_cell copy_search_get(const struct copy_search *search, int column);
/* Before the copy is freed. It leaves the search zeroed. */
void copy_search_end(struct copy_search *search);

#endif
