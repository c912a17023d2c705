// SPDX-License-Identifier: MIT
/* Writes tables, or the results of statements, to an ordinary database. */
#include <strings.h>

#include "consumer/analysis/sql/database.h"
#include "consumer/analysis/sql/tables/events.h"

/* A table of the database. */
struct target {
	const struct sql_table *table;
	sqlite3_stmt *insert; /* from its first row on */
};

struct saving {
	struct sql_sink sink;
	struct sql *sql;
	sqlite3 *db;
	u64 rows;
	struct target *targets; /* by the catalog's numbers */

	/* Of results. */
	int results;
	int width;
	sqlite3_stmt *insert;
};

static void cleanup_saving(struct saving *saving)
{
	for (u32 i = 0; saving->targets && i < saving->sql->catalog.tables.count; i++)
		sqlite3_finalize(saving->targets[i].insert);
	free(saving->targets);
	sqlite3_finalize(saving->insert);
	sqlite3_close(saving->db);
}

/* Results */

static bool is_repeated(const char *const *names, int index)
{
	for (int i = 0; i < index; i++)
		if (!strcasecmp(names[i], names[index]))
			return true;
	return false;
}

static int begin_result(struct sql_sink *sink, const char *const *names, int count)
{
	struct saving *saving = (struct saving *)sink;
	sqlite3_str *text = sqlite3_str_new(saving->db);
	char name[sizeof("result_") + OUTBUF_NUMBER_MAX] = "result";
	int ret;

	if (++saving->results > 1)
		snprintf(name, sizeof(name), "result_%d", saving->results);
	sqlite3_str_appendf(text, "CREATE TABLE %s (", name);
	for (int i = 0; i < count; i++) {
		sqlite3_str_appendf(text, "%s\"%w", i ? ", " : "", names[i]);
		if (is_repeated(names, i))
			sqlite3_str_appendf(text, ":%d", i + 1);
		sqlite3_str_appendall(text, "\"");
	}
	sqlite3_str_appendall(text, ")");
	saving->width = count;
	ret = database_run(saving->db, text);
	return ret ?: database_prepare_insert(saving->db, name, count, &saving->insert);
}

static int put_result_row(struct sql_sink *sink, const struct sql_cell *cells)
{
	struct saving *saving = (struct saving *)sink;

	for (int i = 0; i < saving->width; i++) {
		int ret = database_bind(saving->insert, i + 1, &cells[i]);

		if (ret)
			return ret;
	}
	saving->rows++;
	return database_step(saving->insert);
}

static int end_result(struct sql_sink *sink, bool is_whole)
{
	sqlite3_finalize(TAKE(((struct saving *)sink)->insert));
	return 0;
}

/* Tables */

static int create_table(struct saving *saving, struct sql_table *table)
{
	int ret = sql_table_describe(table, saving->sql->input.request.trace);
	sqlite3_str *text;

	if (ret)
		return ret;
	text = sqlite3_str_new(saving->db);
	database_declare(text, table->name, table->columns, table->column_count, false);
	return database_run(saving->db, text);
}

static int put_row(struct saving *saving, struct target *target, struct sql_scan *scan)
{
	const struct sql_table *table = target->table;
	int ret = 0;

	if (!target->insert)
		ret = database_prepare_insert(saving->db, table->name, table->column_count,
					      &target->insert);
	for (int i = 0; !ret && i < table->column_count; i++) {
		struct sql_cell cell;

		ret = scan->table == table ? sql_scan_get(scan, i, &cell) :
					     event_scan_get(scan, table, i, &cell);
		if (!ret)
			ret = database_bind(target->insert, i + 1, &cell);
	}
	saving->rows++;
	return ret ?: database_step(target->insert);
}

static int save_table(struct saving *saving, struct target *target)
{
	const struct sql_bounds bounds = sql_no_bounds();
	CLEANUP(sql_scan_free) struct sql_scan *scan = NULL;
	int ret = sql_scan_new(&saving->sql->input, target->table, &bounds, NULL, &scan);

	while (!ret && (ret = sql_scan_next(scan)) > 0)
		ret = put_row(saving, target, scan);
	return ret;
}

/* All in one pass, since a trace can have a thousand of them. */
static int save_events(struct saving *saving, struct target *const *by_type)
{
	const struct sql_bounds bounds = sql_no_bounds();
	CLEANUP(sql_scan_free) struct sql_scan *scan = NULL;
	int ret = sql_scan_new(&saving->sql->input, &sql_everything, &bounds, NULL, &scan);

	while (!ret && (ret = sql_scan_next(scan)) > 0) {
		struct target *target = by_type[event_scan_item(scan)->type->index];

		ret = target ? put_row(saving, target, scan) : 0;
	}
	return ret;
}

static int save_tables(struct saving *saving)
{
	const struct map *tables = &saving->sql->catalog.tables;
	u32 type_count = saving->sql->input.request.trace->type_count;
	CLEANUP(free) struct target **by_type = calloc(type_count + 1, sizeof(*by_type));
	int ret = 0;

	saving->targets = calloc(tables->count, sizeof(*saving->targets));
	if (!by_type || !saving->targets)
		return -ENOMEM;
	for (u32 i = 0; !ret && i < tables->count; i++) {
		struct sql_table *table = map_value(tables->entries[i]);
		struct target *target = &saving->targets[i];

		target->table = table;
		ret = create_table(saving, table);
		if (!ret && !table->fields)
			ret = save_table(saving, target);
		for (u32 type = 0; table->fields && type < type_count; type++)
			if (table->fields[type])
				by_type[type] = target;
	}
	if (!ret)
		ret = save_events(saving, by_type);
	sql_input_sum_up(&saving->sql->input);
	return ret;
}

int sql_save(struct sql *sql, const char *text, const char *path, u64 *rows, struct error *error)
{
	CLEANUP(saving)
	struct saving saving = { { begin_result, put_result_row, end_result }, sql };
	CLEANUP(free) char *absolute = realpath(path, NULL); /* which cannot look like a URI */
	int ret = absolute ? database_open(absolute, &saving.db) : -errno;

	if (!ret)
		ret = text ? sql_run(sql, text, &saving.sink, error) : save_tables(&saving);
	if (ret && error->code)
		return ret;
	if (!ret && text && !saving.results)
		return error_usage(error, "the query has no result to write");
	if (!ret)
		ret = database_errno(sqlite3_exec(saving.db, "COMMIT", NULL, NULL, NULL));
	if (ret)
		return error_errno(error, ret, "cannot write the database");
	*rows = saving.rows;
	return 0;
}
