/* SPDX-License-Identifier: MIT */
/* SQL over a trace in place. No statement can read or change a file that has a name. */
#ifndef RUBATO_SQL_SQL_H
#define RUBATO_SQL_SQL_H

#include "consumer/analysis/sql/tables/input.h"

#define SQL_TEXT_MAX (1 << 20) /* bytes of one statement */

/* Takes the rows of each statement that has columns. A failure ends the run with that code. */
struct sql_sink {
	int (*begin)(struct sql_sink *sink, const char *const *names, int count);
	int (*row)(struct sql_sink *sink, const struct sql_cell *cells);
	/* After each begin that succeeded. `is_whole` unless the statement has failed. */
	int (*end)(struct sql_sink *sink, bool is_whole);
};

/* Whether the text may use a table of intervals, which need more of a trace than their window. */
bool sql_may_pair(const char *text);

struct sql;

int sql_open(const struct sql_request *request, struct sql **sql, struct error *error);
void sql_close(struct sql *sql);
DEFINE_CLEANUP(struct sql *, sql_close)

/* Runs statements until one fails. The sink's own failure is returned, and not described. */
int sql_run(struct sql *sql, const char *text, struct sql_sink *sink, struct error *error);

/*
 * Fills an empty file with an ordinary database: of the statements' results or, with NULL, of all
 * tables. Counts the rows.
 */
int sql_save(struct sql *sql, const char *text, const char *path, u64 *rows, struct error *error);

#endif
