// SPDX-License-Identifier: MIT
/* The tables as SQLite sees them. */
#include <sys/param.h>

#include "consumer/analysis/sql/batch.h"
#include "consumer/analysis/sql/copy.h"
#include "consumer/analysis/sql/buckets.h"
#include "consumer/analysis/sql/database.h"

/* In the time that it takes to decode one event. */
#define WORK_OF_OPENING 20000 /* a reader */
#define WORK_OF_COPYING 30 /* and indexing a row */

struct vtab {
	sqlite3_vtab base;
	struct sql *sql;
	struct sql_table *table;
};

/* At most one of the ways is in use. A batch needs its scan. */
struct cursor {
	sqlite3_vtab_cursor base;
	struct sql *sql;
	struct plan *plan;
	struct sql_scan *scan;
	struct buckets *buckets;
	struct batch *batch;
	const struct sql_cell *row; /* of either of those, or NULL */
	struct copy_search search;
	bool has_row;
};

static int fail(struct sql *sql, int failure)
{
	if (!sql->failure)
		sql->failure = failure;
	return failure == -ENOMEM ? SQLITE_NOMEM : SQLITE_ERROR;
}

static int connect_table(sqlite3 *db, void *registered, int argc, const char *const *argv,
			 sqlite3_vtab **connected, char **message)
{
	const struct vtab *model = registered;
	struct sql_table *table = model->table;
	int ret = sql_table_describe(table, model->sql->input.request.trace), code;
	struct vtab *vtab;
	sqlite3_str *text;
	char *whole;

	if (ret == -E2BIG) {
		*message = sqlite3_mprintf("%s has more fields than a table can", table->name);
		return SQLITE_ERROR;
	}
	if (ret)
		return fail(model->sql, ret);
	text = sqlite3_str_new(db);
	database_declare(text, "x", table->columns, table->column_count, true);
	whole = sqlite3_str_finish(text);
	code = whole ? sqlite3_declare_vtab(db, whole) : SQLITE_NOMEM;
	sqlite3_free(whole);
	if (code)
		return code;
	vtab = malloc(sizeof(*vtab));
	if (!vtab)
		return SQLITE_NOMEM;
	*vtab = *model;
	*connected = &vtab->base;
	return sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
}

static int disconnect_table(sqlite3_vtab *vtab)
{
	free(vtab);
	return SQLITE_OK;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
	struct vtab *vtab = (struct vtab *)base;

	return plan_choose(vtab->sql, vtab->table, info) ? SQLITE_NOMEM : SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *vtab, sqlite3_vtab_cursor **opened)
{
	struct cursor *cursor = calloc(1, sizeof(*cursor));

	if (!cursor)
		return SQLITE_NOMEM;
	cursor->sql = ((struct vtab *)vtab)->sql;
	*opened = &cursor->base;
	return SQLITE_OK;
}

static u64 work_between(const struct sql_input *input, const struct sql_bounds *bounds, u64 until)
{
	const struct rubato_selection *selection = input->request.selection;
	u64 since = MAX(bounds->of[COLUMN_TIME].low, 0);

	if (selection->has_until)
		until = MIN(until, selection->until);
	return WORK_OF_OPENING + sql_input_work(input, MAX(since, selection->since), until);
}

static void end_scan(struct cursor *cursor)
{
	struct sql_scan *scan = TAKE(cursor->scan);

	if (!scan)
		return;
	cursor->plan->work += work_between(scan->input, &scan->bounds, scan->reached);
	cursor->plan->rows_met += scan->rows_met;
	sql_scan_free(scan);
}

static void end_rows(struct cursor *cursor)
{
	end_scan(cursor);
	buckets_free(TAKE(cursor->buckets));
	batch_free(TAKE(cursor->batch));
	cursor->row = NULL;
	copy_search_end(&cursor->search);
	cursor->has_row = false;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
	end_rows((struct cursor *)cursor);
	free(cursor);
	return SQLITE_OK;
}

/*
 * How often SQLite will ask is not known. Copying once the scans have cost as much as a copy would
 * is never more than twice as slow as the better of the two.
 */
static bool copy_pays(const struct sql_input *input, const struct plan *plan,
		      const struct sql_bounds *bounds)
{
	double whole;

	if (!plan->work || !plan->table->seeks)
		return plan->work;
	whole = (double)work_between(input, bounds, MAX(bounds->of[COLUMN_TIME].high, 0));
	return (double)plan->work >=
	       whole * (1 + WORK_OF_COPYING * (double)plan->rows_met / (double)plan->work);
}

static int copy_if_it_pays(struct sql_input *input, struct plan *plan, sqlite3_value **values)
{
	CLEANUP(sql_scan_free) struct sql_scan *scan = NULL;
	struct sql_bounds bounds;
	int ret;

	plan_bounds(plan, values, true, &bounds);
	if (!copy_pays(input, plan, &bounds))
		return 0;
	ret = sql_scan_new(input, plan->table, &bounds, plan->used, &scan);
	return ret ?: copy_new(plan, scan, &plan->copy);
}

static bool comes_in_order(const struct plan *plan)
{
	return !plan->order_count || (plan->order_count == 1 && plan->table->in_time_order &&
				      plan->order[0] == COLUMN_TIME && !plan->descends[0]);
}

static int start_batch(struct cursor *cursor)
{
	cursor->batch = batch_new(cursor->scan);
	if (!cursor->batch)
		return -ENOMEM;
	cursor->row = batch_row(cursor->batch);
	return 0;
}

static int start_scan(struct cursor *cursor, const struct sql_bounds *bounds)
{
	const struct plan *plan = cursor->plan;
	int ret = sql_scan_new(&cursor->sql->input, plan->table, bounds, plan->used, &cursor->scan);

	if (ret)
		return ret;
	if (comes_in_order(plan))
		return plan->takes_any_order ? start_batch(cursor) : 0;
	ret = buckets_new(plan, cursor->scan, &cursor->buckets);
	end_scan(cursor);
	if (!ret)
		cursor->row = buckets_row(cursor->buckets);
	return ret;
}

static int next(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;
	int ret;

	if (cursor->buckets)
		ret = buckets_next(cursor->buckets);
	else if (cursor->batch)
		ret = batch_next(cursor->batch);
	else if (cursor->scan)
		ret = sql_scan_next(cursor->scan);
	else
		ret = copy_search_next(&cursor->search);
	cursor->has_row = ret > 0;
	return likely(ret >= 0) ? SQLITE_OK : fail(cursor->sql, ret);
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *description, int count,
		  sqlite3_value **values)
{
	struct cursor *cursor = (struct cursor *)base;
	struct plan *plan = cursor->sql->plans[number];
	struct sql_bounds bounds;
	int ret = 0;

	end_rows(cursor);
	cursor->plan = plan;
	if (!plan_bounds(plan, values, false, &bounds))
		return SQLITE_OK;
	if (!plan->copy)
		ret = copy_if_it_pays(&cursor->sql->input, plan, values);
	if (!ret && plan->copy)
		ret = copy_search_start(&cursor->search, plan->copy, values);
	else if (!ret)
		ret = start_scan(cursor, &bounds);
	return ret ? fail(cursor->sql, ret) : next(base);
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
	return !((struct cursor *)cursor)->has_row;
}

static inline int get_cell(struct cursor *cursor, int column, struct sql_cell *cell)
{
	/* SQLite has not said that it would want this one. A NULL for it would be a wrong answer. */
	if (unlikely(!cursor->plan->used[column]) && (column != COLUMN_ROWID || cursor->row))
		return -ENODATA;
	if (cursor->row)
		*cell = cursor->row[column];
	else if (cursor->scan)
		return sql_scan_get(cursor->scan, column, cell);
	else
		*cell = copy_search_get(&cursor->search, column);
	return 0;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
	struct cursor *cursor = (struct cursor *)base;
	struct sql_cell cell;
	int ret = get_cell(cursor, column, &cell);

	if (unlikely(ret))
		return fail(cursor->sql, ret);
	if (cell.kind == SQL_INTEGER)
		sqlite3_result_int64(context, cell.integer);
	else if (cell.kind == SQL_TEXT)
		sqlite3_result_text(context, cell.text, (int)cell.length, SQLITE_TRANSIENT);
	else if (cell.kind == SQL_REAL)
		sqlite3_result_double(context, cell.real);
	return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	struct cursor *cursor = (struct cursor *)base;
	struct sql_cell cell;
	int ret = get_cell(cursor, COLUMN_ROWID, &cell);

	if (ret)
		return fail(cursor->sql, ret);
	*rowid = cell.integer;
	return SQLITE_OK;
}

/* With xCreate the same as xConnect, a module is a table by its own name, made when it is used. */
static const sqlite3_module module = {
	.xCreate = connect_table,
	.xConnect = connect_table,
	.xBestIndex = best_index,
	.xDisconnect = disconnect_table,
	.xDestroy = disconnect_table,
	.xOpen = open_cursor,
	.xClose = close_cursor,
	.xFilter = filter,
	.xNext = next,
	.xEof = is_at_end,
	.xColumn = give_column,
	.xRowid = give_rowid,
};

int vtab_register(struct sql *sql, struct sql_table *table)
{
	struct vtab *model = malloc(sizeof(*model));

	if (!model)
		return -ENOMEM;
	*model = (struct vtab){ .sql = sql, .table = table };
	return database_errno(sqlite3_create_module_v2(sql->db, table->name, &module, model, free));
}
