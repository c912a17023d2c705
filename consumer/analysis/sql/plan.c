// SPDX-License-Identifier: MIT
/* What a table can do for one place in a statement, and what SQLite is told that this costs. */
#include <strings.h>
#include <sys/param.h>

#include "consumer/analysis/sql/copy.h"
#include "consumer/base/array.h"

/* Only their proportions matter: they decide which table of a join is looked up in which. */
#define ROWS_LARGE 1e8
#define ROWS_SMALL 1e4
#define SHARE_EQUAL 0.01
#define SHARE_BETWEEN 0.001
#define SHARE_ONE_SIDE 0.5
#define SHARE_LITERAL 0.9 /* of the cost: the trace is read all the same */

#define COLUMN_BITS 63 /* SQLite has one bit for all later columns */

enum {
	SIDE_LOW = 1,
	SIDE_HIGH = 2,
	SIDE_BOTH = SIDE_LOW | SIDE_HIGH
};

/* As sqlite3_vtab_distinct() tells it. */
enum {
	WANTS_SORTED,
	WANTS_GROUPED
};

static const struct comparison {
	u8 op;
	u8 sides;
	const char *text;
} comparisons[] = {
	{ SQLITE_INDEX_CONSTRAINT_EQ, SIDE_BOTH, "=" },
	{ SQLITE_INDEX_CONSTRAINT_IS, SIDE_BOTH, " IS " },
	{ SQLITE_INDEX_CONSTRAINT_GT, SIDE_LOW, ">" },
	{ SQLITE_INDEX_CONSTRAINT_GE, SIDE_LOW, ">=" },
	{ SQLITE_INDEX_CONSTRAINT_LT, SIDE_HIGH, "<" },
	{ SQLITE_INDEX_CONSTRAINT_LE, SIDE_HIGH, "<=" },
};

static const struct comparison *find_comparison(u8 op)
{
	for (size_t i = 0; i < ARRAY_SIZE(comparisons); i++)
		if (comparisons[i].op == op)
			return &comparisons[i];
	return NULL;
}

const char *plan_operator(const struct plan_term *term)
{
	return find_comparison(term->op)->text;
}

static void find_used(const struct sql *sql, struct plan *plan, u64 bits)
{
	const struct sql_table *table = plan->table;

	plan->used = plan->places + 1;
	plan->used[COLUMN_ROWID] = sql_mentions(sql, "rowid") || sql_mentions(sql, "_rowid_") ||
				   sql_mentions(sql, "oid");
	for (int i = 0; i < table->column_count; i++) {
		const struct sql_column *column = &table->columns[i];

		plan->used[i] = bits >> MIN(i, COLUMN_BITS) & 1;
		/* Only by its name can a statement get at a hidden column. */
		if (plan->used[i] && i >= COLUMN_BITS && column->hidden)
			plan->used[i] = sql_mentions(sql, column->name);
	}
}

static bool is_number(sqlite3_value *value)
{
	int type = sqlite3_value_type(value);

	return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void take_terms(struct sql *sql, struct plan *plan, sqlite3_index_info *info)
{
	for (int i = 0; i < info->nConstraint && plan->term_count < PLAN_TERMS_MAX; i++) {
		const struct sqlite3_index_constraint *offered = &info->aConstraint[i];
		int column = offered->iColumn;
		sqlite3_value *literal = NULL;

		if (!offered->usable || column < 0 || !find_comparison(offered->op))
			continue;
		/* SQLite would ask for a scan for each value of a list. */
		if (sqlite3_vtab_in(info, i, -1))
			continue;
		if (strcasecmp(sqlite3_vtab_collation(info, i), "BINARY") != 0)
			continue;
		if (!sqlite3_vtab_rhs_value(info, i, &literal))
			mistake_check_term(sql, plan->table, column, literal);
		plan->used[column] = true;
		plan->terms[plan->term_count++] = (struct plan_term){ column, offered->op,
								      literal };
		info->aConstraintUsage[i].argvIndex = plan->term_count;
		info->aConstraintUsage[i].omit = plan->table->has_context &&
						 column == COLUMN_TIME && literal &&
						 is_number(literal);
	}
}

/* Those on which values that may differ from scan to scan bound it, other than by equality. */
static int range_sides(const struct plan *plan, int column)
{
	int sides = 0;

	for (const struct plan_term *term = plan->terms; term < plan->terms + plan->term_count;
	     term++)
		if (term->column == column && !term->is_literal && !term_is_equality(term))
			sides |= find_comparison(term->op)->sides;
	return sides;
}

int plan_range_column(const struct plan *plan)
{
	int best = -ENOENT;

	for (int i = 0; i < plan->term_count; i++) {
		int column = plan->terms[i].column, sides = range_sides(plan, column);

		if (sides == SIDE_BOTH)
			return column;
		if (sides && best < 0)
			best = column;
	}
	return best;
}

static bool is_looked_up(const struct plan *plan)
{
	for (int i = 0; i < plan->term_count; i++)
		if (!plan->terms[i].is_literal)
			return true;
	return false;
}

static bool has_few_values(const struct sql_table *table, int column)
{
	return table->columns[column].kind == SQL_TEXT ||
	       (table->has_context && column > COLUMN_TIME && column < CONTEXT_COLUMNS);
}

/* Sorting many values is left to SQLite, which keeps only the first few under a LIMIT. */
static bool gains_by_sorting(const struct plan *plan, const sqlite3_index_info *info)
{
	const struct sql_table *table = plan->table;
	int first = info->aOrderBy[0].iColumn;

	if (info->nOrderBy == 1 && table->in_time_order && first == COLUMN_TIME &&
	    !info->aOrderBy[0].desc)
		return true;
	/* The last row before each of another table's, which the copy's index gives at once. */
	if (info->nOrderBy == 1 && is_looked_up(plan) && plan_range_column(plan) == first)
		return true;
	/* In some versions, GROUP BY with the same ORDER BY looks like this. */
	for (int i = 0; i < info->nOrderBy; i++)
		if (!has_few_values(table, info->aOrderBy[i].iColumn))
			return false;
	return true;
}

static void take_order(struct plan *plan, sqlite3_index_info *info)
{
	int wants = sqlite3_vtab_distinct(info);

	if (!info->nOrderBy || info->nOrderBy > PLAN_ORDER_MAX || wants > WANTS_GROUPED)
		return;
	for (int i = 0; i < info->nOrderBy; i++) {
		int column = info->aOrderBy[i].iColumn;
		enum sql_kind kind = column < 0 ? SQL_NULL : plan->table->columns[column].kind;

		if (kind != SQL_INTEGER && kind != SQL_TEXT)
			return;
		/* Nearly every row would be a group, and sorting those is faster. */
		if (plan->table->has_context && column == COLUMN_TIME && info->nOrderBy > 1)
			return;
	}
	if (wants == WANTS_SORTED && !gains_by_sorting(plan, info))
		return;
	/* Some versions of SQLite count on the order of groups too. */
	for (int i = 0; i < info->nOrderBy; i++) {
		plan->descends[i] = info->aOrderBy[i].desc;
		plan->order[plan->order_count++] = info->aOrderBy[i].iColumn;
		plan->used[info->aOrderBy[i].iColumn] = true;
	}
	info->orderByConsumed = true;
}

static void estimate(const struct plan *plan, sqlite3_index_info *info)
{
	double cost = plan->table->is_small ? ROWS_SMALL : ROWS_LARGE, share = 1;
	int range = plan_range_column(plan);

	for (int i = 0; i < plan->term_count; i++) {
		const struct plan_term *term = &plan->terms[i];

		if (term->is_literal) {
			cost *= SHARE_LITERAL;
			share *= term_is_equality(term) ? SHARE_EQUAL : SHARE_ONE_SIDE;
		} else if (term_is_equality(term)) {
			cost *= SHARE_EQUAL;
		}
	}
	if (range >= 0)
		cost *= range_sides(plan, range) == SIDE_BOTH ? SHARE_BETWEEN : SHARE_ONE_SIDE;
	info->estimatedCost = cost + 1;
	info->estimatedRows = (s64)(cost * share) + 1;
}

/* For EXPLAIN QUERY PLAN. */
static char *describe(const struct plan *plan)
{
	const struct sql_column *columns = plan->table->columns;
	sqlite3_str *text = sqlite3_str_new(NULL);

	for (int i = 0; i < plan->term_count; i++)
		sqlite3_str_appendf(text, " %s%s?", columns[plan->terms[i].column].name,
				    plan_operator(&plan->terms[i]));
	for (int i = 0; i < plan->order_count; i++)
		sqlite3_str_appendf(text, "%s%s", i ? "," : " by ", columns[plan->order[i]].name);
	return sqlite3_str_finish(text);
}

int plan_choose(struct sql *sql, const struct sql_table *table, sqlite3_index_info *info)
{
	struct plan *plan;

	if (array_grow(&sql->plans, sql->plan_count, sizeof(plan)))
		return -ENOMEM;
	plan = calloc(1, sizeof(*plan) + table->column_count + 1);
	if (!plan)
		return -ENOMEM;
	plan->table = table;
	info->idxNum = sql->plan_count;
	sql->plans[sql->plan_count++] = plan;
	find_used(sql, plan, info->colUsed);
	take_terms(sql, plan, info);
	take_order(plan, info);
	estimate(plan, info);
	info->idxStr = describe(plan);
	info->needToFreeIdxStr = true;
	return 0;
}

void plans_release(struct sql *sql)
{
	while (sql->plan_count) {
		struct plan *plan = sql->plans[--sql->plan_count];

		copy_free(plan->copy);
		free(plan);
	}
	free(TAKE(sql->plans));
}

/* The integers next to a number on each side, which are itself if it is one. */
struct neighbours {
	s64 below;
	s64 above;
};

static struct neighbours neighbours_of(sqlite3_value *value)
{
	s64 whole = sqlite3_value_int64(value); /* rounded towards 0, and kept within range */
	double real = sqlite3_value_double(value);

	if (sqlite3_value_type(value) == SQLITE_INTEGER || whole == INT64_MIN || whole == INT64_MAX)
		return (struct neighbours){ whole, whole };
	return (struct neighbours){ whole - (real < (double)whole),
				    whole + (real > (double)whole) };
}

/* Exactly, if the value is a number. A text that may stand for one is left to SQLite. */
static void narrow(struct sql_bounds *bounds, const struct plan_term *term, sqlite3_value *value)
{
	int sides = find_comparison(term->op)->sides, column = term->column;
	struct neighbours near;
	s64 low, high;

	if (column == COLUMN_COMM && sides == SIDE_BOTH &&
	    sqlite3_value_type(value) == SQLITE_TEXT) {
		const char *comm = (const char *)sqlite3_value_text(value);

		bounds->has_comm = comm;
		snprintf(bounds->comm, sizeof(bounds->comm), "%s", comm ?: "");
	}
	if (column >= COLUMN_COMM || !is_number(value))
		return;
	near = neighbours_of(value);
	low = term->op == SQLITE_INDEX_CONSTRAINT_GT ? MIN(near.below, INT64_MAX - 1) + 1 :
						       near.above;
	high = term->op == SQLITE_INDEX_CONSTRAINT_LT ? MAX(near.above, INT64_MIN + 1) - 1 :
							near.below;
	if (sides & SIDE_LOW)
		bounds->of[column].low = MAX(bounds->of[column].low, low);
	if (sides & SIDE_HIGH)
		bounds->of[column].high = MIN(bounds->of[column].high, high);
}

bool plan_bounds(const struct plan *plan, sqlite3_value **values, bool only_literals,
		 struct sql_bounds *bounds)
{
	*bounds = sql_no_bounds();
	for (int i = 0; i < plan->term_count; i++) {
		const struct plan_term *term = &plan->terms[i];

		if (only_literals && !term->is_literal)
			continue;
		if (sqlite3_value_type(values[i]) == SQLITE_NULL &&
		    term->op != SQLITE_INDEX_CONSTRAINT_IS)
			return false;
		if (plan->table->has_context)
			narrow(bounds, term, values[i]);
	}
	return MAX(bounds->of[COLUMN_TIME].low, 0) <= bounds->of[COLUMN_TIME].high;
}
