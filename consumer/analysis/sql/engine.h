/* SPDX-License-Identifier: MIT */
/*
 * What the files of this folder share. SQLite sees each table as a virtual one, and asks for a plan
 * wherever a statement names it. A plan's rows then come in one of four ways:
 *
 *   straight from a scan, to which the conditions on time, CPU and task are bounds;
 *   through batch.c, in any order, which is quicker and does for a statement that only adds up;
 *   through buckets.c, which spares SQLite the sort that it would do for a GROUP BY;
 *   from copy.c, with an index, once a join has asked for them often enough to pay for that.
 *
 * SQLite tests every condition again, but for those between the time and a literal number.
 */
#ifndef RUBATO_SQL_ENGINE_H
#define RUBATO_SQL_ENGINE_H

#include <sqlite3.h>

#include "consumer/analysis/sql/sql.h"
#include "consumer/analysis/sql/tables/catalog.h"

#define PLAN_TERMS_MAX 16 /* SQLite alone tests any more */
#define PLAN_ORDER_MAX 16

/* A condition whose value SQLite gives to each scan. */
struct plan_term {
	int column;
	u8 op; /* SQLITE_INDEX_CONSTRAINT_ */
	bool is_literal;
};

struct plan {
	const struct sql_table *table;
	struct plan_term terms[PLAN_TERMS_MAX];
	int term_count;
	int order[PLAN_ORDER_MAX]; /* the columns by which it has promised to sort */
	bool descends[PLAN_ORDER_MAX];
	int order_count;
	bool *used; /* by column; and at COLUMN_ROWID */
	bool takes_any_order; /* but for that of `order` */

	/* Its scans so far. */
	u64 work;
	u64 rows_met;
	struct copy *copy; /* or NULL */
	bool places[]; /* of `used` */
};

struct sql {
	sqlite3 *db;
	struct sql_input input;
	struct sql_catalog catalog;
	struct outbuf
		history; /* the texts that made views and triggers, and then the current one */
	struct plan **plans; /* of the current statement */
	int plan_count;
	bool is_listed; /* sqlite_schema has the tables */
	const char *refusal; /* why the guard has denied the current statement, or NULL */
	int failure; /* the errno with which a table has failed it, or 0 */
};

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

/* engine.c */
/* Whether the word occurs in the history, in any letter case. */
bool sql_mentions(const struct sql *sql, const char *word);

/* vtab.c */
int vtab_register(struct sql *sql, struct sql_table *table);

/* plan.c */
int plan_choose(struct sql *sql, const struct sql_table *table, sqlite3_index_info *info);
void plans_release(struct sql *sql);
/* Returns whether any row can be within them. */
bool plan_bounds(const struct plan *plan, sqlite3_value **values, bool only_literals,
		 struct sql_bounds *bounds);
const char *plan_operator(const struct plan_term *term);
/* The column whose range narrows its rows most, or -ENOENT. */
int plan_range_column(const struct plan *plan);

static inline bool term_is_equality(const struct plan_term *term)
{
	return term->op == SQLITE_INDEX_CONSTRAINT_EQ || term->op == SQLITE_INDEX_CONSTRAINT_IS;
}

/* program.c */
/* Between preparing and running: frees the plans of what the statement turns out not to need. */
void program_relax_plans(struct sql *sql, sqlite3_stmt *statement);

/* guard.c */
int guard_install(struct sql *sql);

/* functions.c */
int functions_install(struct sql *sql);

/* mistakes.c */
/* Describes why a statement could not be prepared, or has failed. */
int mistake_describe(struct sql *sql, const char *text, struct error *error);
/* Warns of a comparison with a literal that cannot mean what was typed. */
void mistake_check_term(struct sql *sql, const struct sql_table *table, int column,
			sqlite3_value *value);

#endif
