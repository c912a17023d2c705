/* SPDX-License-Identifier: MIT */
/* A table over the trace, and a scan that gives its rows. Nothing in this folder knows SQLite. */
#ifndef RUBATO_TABLES_TABLE_H
#define RUBATO_TABLES_TABLE_H

#include "consumer/analysis/sql/tables/input.h"

/* The first columns of a table that `has_context`. */
enum {
	COLUMN_TIME,
	COLUMN_CPU,
	COLUMN_TID,
	COLUMN_PID,
	COLUMN_COMM,
	COLUMN_CGROUP,
	CONTEXT_COLUMNS
};

/* clang-format off */
#define CONTEXT_COLUMN_LIST \
	{ "time", SQL_INTEGER }, { "cpu", SQL_INTEGER }, { "tid", SQL_INTEGER }, \
	{ "pid", SQL_INTEGER }, { "comm", SQL_TEXT }, { "cgroup", SQL_TEXT }
/* clang-format on */

/* The column that holds a field's value as `print` shows it has this after the field's name. */
#define SHOWN_SUFFIX "_text"

struct sql_column {
	const char *name;
	enum sql_kind kind;
	bool hidden; /* `*` leaves it out */
	u8 origin; /* the source's own */
	bool is_natural; /* what a program gave as -1 is a large number in it */
};

/* What a row's context must lie within. An unknown CPU or task is -1. */
struct sql_bounds {
	struct {
		s64 low;
		s64 high;
	} of[COLUMN_COMM];
	bool has_comm;
	char comm[RUBATO_COMM_SIZE + 1];
};

static inline bool sql_bounds_hold(const struct sql_bounds *bounds, int column, s64 value)
{
	return value >= bounds->of[column].low && value <= bounds->of[column].high;
}

static inline bool sql_bounds_take(const struct sql_bounds *bounds, int cpu,
				   const struct task *task)
{
	return sql_bounds_hold(bounds, COLUMN_CPU, cpu) &&
	       sql_bounds_hold(bounds, COLUMN_TID, task->tid) &&
	       sql_bounds_hold(bounds, COLUMN_PID, task->pid) &&
	       (!bounds->has_comm || !strcmp(bounds->comm, task->comm));
}

/* Those that take every row. */
struct sql_bounds sql_no_bounds(void);
/* Whether sql_bounds_take() can refuse anything. */
bool sql_bounds_test_context(const struct sql_bounds *bounds);

struct sql_scan;
struct sql_table;

struct sql_source {
	size_t scan_size; /* of a struct that starts with a struct sql_scan */
	/* Optional: makes the table's columns. */
	int (*describe)(struct sql_table *table, const struct rubato_trace *trace);
	int (*start)(struct sql_scan *scan);
	/* Returns 1 with a row, or 0 at the end. */
	int (*next)(struct sql_scan *scan);
	/* Of the current row. A text is valid until the next call of either. */
	int (*get)(struct sql_scan *scan, int column, struct sql_cell *cell);
	/* Also if it did not start. */
	void (*release)(struct sql_scan *scan);
};

struct sql_table {
	const char *name;
	const struct sql_source *source;
	const struct sql_column *columns; /* after sql_table_describe() */
	int column_count;
	bool has_context;
	bool in_time_order;
	bool seeks; /* a scan reads only the time that its bounds take */
	bool is_small;

	/* Of events and spans. */
	const char *event; /* "group:name"; NULL for all that are selected */
	s16 **fields; /* by record_type.index, or NULL; then by column: the field, or -1 */
	u32 type_count;
	struct map names; /* of its columns */
};

/* It is idle the second time. */
int sql_table_describe(struct sql_table *table, const struct rubato_trace *trace);
/* In any letter case. -ENOENT if it has none. */
int sql_table_find_column(const struct sql_table *table, const char *name);

/* As a column: a number that no other row has, and that is the same in every scan. */
#define COLUMN_ROWID (-1)

/* Takes rows in any order, without their times and rowids, from within sql_scan_next(). */
struct sql_taker {
	int (*take)(struct sql_taker *taker, struct sql_scan *scan);
	bool is_full; /* so that call should soon return */
};

struct sql_scan {
	struct sql_input *input;
	const struct sql_table *table;
	struct sql_bounds bounds;
	const bool *used; /* by column, or NULL for all. The others may be NULL in its rows */
	struct sql_taker *taker; /* optional, before the first row: it may get any of them */
	s64 rowid;
	u64 rows_met; /* with those that its bounds kept out */
	u64 reached; /* the time up to which it has read */
	struct outbuf space; /* for a text that is made */
};

int sql_scan_new(struct sql_input *input, const struct sql_table *table,
		 const struct sql_bounds *bounds, const bool *used, struct sql_scan **scan);
void sql_scan_free(struct sql_scan *scan);
DEFINE_CLEANUP(struct sql_scan *, sql_scan_free)

static inline int sql_scan_next(struct sql_scan *scan)
{
	return scan->table->source->next(scan);
}

static inline int sql_scan_get(struct sql_scan *scan, int column, struct sql_cell *cell)
{
	if (likely(column != COLUMN_ROWID))
		return scan->table->source->get(scan, column, cell);
	*cell = sql_integer(scan->rowid);
	return 0;
}

static inline int sql_scan_pack(struct sql_scan *scan, int column, struct outbuf *packed)
{
	struct sql_cell cell;
	int ret = sql_scan_get(scan, column, &cell);

	if (unlikely(ret))
		return ret;
	sql_pack(packed, &cell);
	return packed->failure;
}

static inline bool sql_scan_uses(const struct sql_scan *scan, int column)
{
	return !scan->used || scan->used[column];
}

static inline bool sql_scan_is_interrupted(const struct sql_scan *scan)
{
	return *scan->input->request.interrupted;
}

#endif
