// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/copy.h"

#include "consumer/analysis/sql/database.h"

#define PROGRESS_STEPS 10000

/* Its table is `t`, and a column is `c` with the plan's number for it. The first is the rowid. */
struct copy {
	const struct plan *plan;
	sqlite3 *db;
	struct copy_search idle; /* a subquery opens a cursor each time, and would prepare anew */
	int width;
	int places[]; /* by column + 1: where it is in `t` */
};

DEFINE_CLEANUP(struct copy *, copy_free)

static bool has_column(const struct plan *plan, int column)
{
	for (int i = 0; i < plan->term_count; i++)
		if (plan->terms[i].column == column)
			return true;
	return column == COLUMN_ROWID || plan->used[column];
}

static int create_table(struct copy *copy)
{
	const struct sql_table *table = copy->plan->table;
	sqlite3_str *text = sqlite3_str_new(copy->db);

	sqlite3_str_appendall(text, "CREATE TABLE t (id INTEGER");
	copy->width = 1;
	for (int i = 0; i < table->column_count; i++) {
		if (!has_column(copy->plan, i))
			continue;
		sqlite3_str_appendf(text, ", c%d %s", i,
				    database_type_name(table->columns[i].kind));
		copy->places[i + 1] = copy->width++;
	}
	sqlite3_str_appendall(text, ")");
	return database_run(copy->db, text);
}

static int insert_row(const struct copy *copy, struct sql_scan *scan, sqlite3_stmt *insert)
{
	for (int i = COLUMN_ROWID; i < scan->table->column_count; i++) {
		struct sql_cell cell;
		int ret;

		if (!has_column(copy->plan, i))
			continue;
		ret = sql_scan_get(scan, i, &cell);
		if (!ret)
			ret = database_bind(insert, copy->places[i + 1] + 1, &cell);
		if (ret)
			return ret;
	}
	return database_step(insert);
}

static int fill(struct copy *copy, struct sql_scan *scan)
{
	CLEANUP(sqlite3_finalize) sqlite3_stmt *insert = NULL;
	int ret = database_prepare_insert(copy->db, "t", copy->width, &insert);

	while (!ret && (ret = sql_scan_next(scan)) > 0)
		ret = insert_row(copy, scan, insert);
	return ret;
}

/* First what must be equal, and then the one range, or else the order. */
static int create_index(struct copy *copy)
{
	const struct plan *plan = copy->plan;
	int columns[PLAN_TERMS_MAX + PLAN_ORDER_MAX + 1], count = 0;
	int range = plan_range_column(plan);
	sqlite3_str *text;

	for (int i = 0; i < plan->term_count; i++)
		if (term_is_equality(&plan->terms[i]))
			columns[count++] = plan->terms[i].column;
	if (range >= 0)
		columns[count++] = range;
	for (int i = 0; range < 0 && i < plan->order_count; i++)
		columns[count++] = plan->order[i];
	if (!count)
		return 0;
	text = sqlite3_str_new(copy->db);
	for (int i = 0; i < count; i++)
		sqlite3_str_appendf(text, "%sc%d", i ? ", " : "CREATE INDEX i ON t (", columns[i]);
	sqlite3_str_appendall(text, ")");
	return database_run(copy->db, text);
}

static int is_interrupted(void *input)
{
	return *((const struct sql_input *)input)->request.interrupted;
}

int copy_new(const struct plan *plan, struct sql_scan *scan, struct copy **made)
{
	size_t size = sizeof(struct copy) + (plan->table->column_count + 1) * sizeof(int);
	CLEANUP(copy_free) struct copy *copy = calloc(1, size);
	int ret;

	if (!copy)
		return -ENOMEM;
	copy->plan = plan;
	ret = database_open("", &copy->db);
	if (ret)
		return ret;
	sqlite3_progress_handler(copy->db, PROGRESS_STEPS, is_interrupted, scan->input);
	ret = create_table(copy);
	if (!ret)
		ret = fill(copy, scan);
	if (!ret)
		ret = create_index(copy);
	if (!ret)
		*made = TAKE(copy);
	return ret;
}

void copy_free(struct copy *copy)
{
	if (!copy)
		return;
	sqlite3_finalize(copy->idle.statement);
	sqlite3_close(copy->db);
	free(copy);
}

/*
 * Whether it compares here as in the statement. There, a number from a numeric column makes a number
 * of the text that it meets: '012' is equal to it, though not to a parameter of 12.
 */
static bool can_test(const struct plan *plan, const struct plan_term *term, sqlite3_value *value)
{
	enum sql_kind kind = plan->table->columns[term->column].kind;
	int type = sqlite3_value_type(value);

	return kind == SQL_INTEGER || kind == SQL_REAL ||
	       (type != SQLITE_INTEGER && type != SQLITE_FLOAT);
}

static int prepare_search(struct copy_search *search)
{
	const struct plan *plan = search->copy->plan;
	sqlite3_str *text = sqlite3_str_new(search->copy->db);

	sqlite3_str_appendall(text, "SELECT * FROM t WHERE 1");
	for (int i = 0; i < plan->term_count; i++)
		if (search->terms & 1U << i)
			sqlite3_str_appendf(text, " AND c%d%s?%d", plan->terms[i].column,
					    plan_operator(&plan->terms[i]), i + 1);
	for (int i = 0; i < plan->order_count; i++)
		sqlite3_str_appendf(text, "%sc%d%s", i ? ", " : " ORDER BY ", plan->order[i],
				    plan->descends[i] ? " DESC" : "");
	return database_prepare(search->copy->db, text, &search->statement);
}

int copy_search_start(struct copy_search *search, struct copy *copy, sqlite3_value **values)
{
	const struct plan *plan = copy->plan;
	u32 terms = 0;
	int ret = 0;

	for (int i = 0; i < plan->term_count; i++)
		terms |= (u32)can_test(plan, &plan->terms[i], values[i]) << i;
	*search = (struct copy_search){ copy, .terms = terms };
	if (copy->idle.statement && copy->idle.terms == terms)
		search->statement = TAKE(copy->idle.statement);
	else
		ret = prepare_search(search);
	for (int i = 0; !ret && i < plan->term_count; i++)
		if (terms & 1U << i)
			ret = database_errno(
				sqlite3_bind_value(search->statement, i + 1, values[i]));
	return ret;
}

int copy_search_next(struct copy_search *search)
{
	int code = sqlite3_step(search->statement);

	return code == SQLITE_ROW ? 1 : database_errno(code);
}

struct sql_cell copy_search_get(const struct copy_search *search, int column)
{
	return database_cell(search->statement, search->copy->places[column + 1]);
}

void copy_search_end(struct copy_search *search)
{
	if (search->statement) {
		sqlite3_reset(search->statement);
		sqlite3_finalize(search->copy->idle.statement);
		search->copy->idle = *search;
	}
	*search = (struct copy_search){ 0 };
}
