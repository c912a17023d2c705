/* SPDX-License-Identifier: MIT */
/*
 * For tables whose rows are told, and not asked for: they wait here until they are. Those of the
 * model's listeners are made by feeding it only as far as the next row.
 */
#ifndef RUBATO_TABLES_BACKLOG_H
#define RUBATO_TABLES_BACKLOG_H

#include "consumer/analysis/sql/tables/table.h"
#include "consumer/model/model.h"

#define BACKLOG_COLUMNS_MAX 24

struct backlog_scan {
	struct sql_scan scan;
	struct outbuf rows; /* each a rowid and all its cells, packed */
	size_t taken;
	s64 told; /* rows so far, which numbers them */
	struct sql_cell cells[BACKLOG_COLUMNS_MAX];

	/* With a model. */
	struct model *model;
	struct place place;
	struct map texts;
	struct rubato_selection everything;
	struct rubato_reader *reader; /* NULL once it has ended */
	/* Optional: whether no further row can be within the bounds. */
	bool (*has_enough)(const struct backlog_scan *backlog);
};

/* Starts each row, which is then put if its context is within the bounds. */
bool backlog_begin_row(struct backlog_scan *backlog, u64 time, int cpu, const struct task *task,
		       struct sql_cell cells[CONTEXT_COLUMNS]);
/* For a table without the context, this alone. */
void backlog_put(struct backlog_scan *backlog, const struct sql_cell *cells);

/* Listen to the model between these two. */
int backlog_make_model(struct backlog_scan *backlog);
int backlog_start_model(struct backlog_scan *backlog);

int backlog_next(struct sql_scan *scan);
int backlog_get(struct sql_scan *scan, int column, struct sql_cell *cell);
void backlog_release(struct sql_scan *scan);

/* Defines sql_NAME, whose scan `start` begins. */
#define BACKLOG_TABLE(name, columns, start, ...)                                                   \
	_Static_assert(ARRAY_SIZE(columns) <= BACKLOG_COLUMNS_MAX, "a row must fit the backlog");  \
	static const struct sql_source name##_source = { sizeof(struct backlog_scan),              \
							 NULL,                                     \
							 start,                                    \
							 backlog_next,                             \
							 backlog_get,                              \
							 backlog_release };                        \
	const struct sql_table sql_##name = { #name, &name##_source, columns, ARRAY_SIZE(columns), \
					      __VA_ARGS__ }

extern const struct sql_table sql_tasks, sql_runs, sql_waits, sql_findings, sql_losses;
extern const struct sql_table sql_frames;
extern const struct sql_table sql_counters;

#endif
