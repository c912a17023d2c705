// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/engine.h"

#include <ctype.h>

#include "consumer/analysis/sql/database.h"

#define PROGRESS_STEPS 10000

static int is_interrupted(void *context)
{
	const struct sql *sql = context;

	return *sql->input.request.interrupted;
}

static int set_up(struct sql *sql, const struct sql_request *request)
{
	static const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
	int ret = sql_input_init(&sql->input, request);
	struct sql_table *table;

	/* Counting its memory takes a lock at every allocation. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	if (!ret)
		ret = sql_catalog_fill(&sql->catalog, &sql->input);
	if (!ret)
		ret = database_errno(sqlite3_open_v2("", &sql->db, flags, NULL));
	if (ret)
		return ret;
	map_for_each(table, &sql->catalog.tables) {
		ret = vtab_register(sql, table);
		if (ret)
			return ret;
	}
	sqlite3_progress_handler(sql->db, PROGRESS_STEPS, is_interrupted, sql);
	ret = functions_install(sql);
	return ret ?: guard_install(sql);
}

int sql_open(const struct sql_request *request, struct sql **opened, struct error *error)
{
	CLEANUP(sql_close) struct sql *sql = calloc(1, sizeof(*sql));
	int ret;

	if (!sql)
		return error_no_memory(error);
	sql->history.fd = -1;
	ret = set_up(sql, request);
	if (ret)
		return error_errno(error, ret, "cannot start SQLite");
	*opened = TAKE(sql);
	return 0;
}

void sql_close(struct sql *sql)
{
	if (!sql)
		return;
	sqlite3_close(sql->db);
	plans_release(sql);
	sql_catalog_release(&sql->catalog);
	sql_input_release(&sql->input);
	outbuf_release(&sql->history);
	free(sql);
}

static bool is_in_word(char letter)
{
	return isalnum((u8)letter) || letter == '_';
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; (at = strcasestr(at, word)); at++)
		if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
			return true;
	return false;
}

bool sql_mentions(const struct sql *sql, const char *word)
{
	return has_word(sql->history.data, word);
}

bool sql_may_pair(const char *text)
{
	return strcasestr(text, "span_") || has_word(text, "waits") || has_word(text, "findings");
}

/* Declaring a thousand tables takes longer than most queries, so it waits for one that lists them. */
static void list_tables(struct sql *sql, const char *text)
{
	static const char *const lists[] = { "sqlite_master", "sqlite_schema", "table_list",
					     "pragma_table_list" };
	const struct sql_table *table;
	bool is_asked = false;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		is_asked |= has_word(text, lists[i]);
	if (sql->is_listed || !is_asked)
		return;
	sql->is_listed = true;
	map_for_each(table, &sql->catalog.tables) {
		sqlite3_str *create = sqlite3_str_new(sql->db);

		sqlite3_str_appendf(create,
				    "CREATE VIRTUAL TABLE IF NOT EXISTS \"%w\" USING \"%w\"",
				    table->name, table->name);
		if (database_run(sql->db, create))
			sql_input_warn(&sql->input, "cannot list the table %s: %s", table->name,
				       sqlite3_errmsg(sql->db));
	}
}

/* One statement's way to the sink. */
struct delivery {
	struct sql_sink *sink;
	sqlite3_stmt *statement;
	int count;
	const char **names;
	struct sql_cell *cells;
	int code; /* of the last step */
};

static void cleanup_delivery(struct delivery *delivery)
{
	free(delivery->names);
	free(delivery->cells);
}

static int begin_delivery(struct delivery *delivery)
{
	delivery->names = calloc(delivery->count, sizeof(*delivery->names));
	delivery->cells = calloc(delivery->count, sizeof(*delivery->cells));
	if (!delivery->names || !delivery->cells)
		return -ENOMEM;
	for (int i = 0; i < delivery->count; i++) {
		delivery->names[i] = sqlite3_column_name(delivery->statement, i);
		if (!delivery->names[i])
			return -ENOMEM;
	}
	return delivery->sink->begin(delivery->sink, delivery->names, delivery->count);
}

static int deliver_rows(struct delivery *delivery)
{
	struct sql_sink *sink = delivery->sink;
	int ret = begin_delivery(delivery), ended;

	if (ret)
		return ret;
	while (!ret && delivery->code == SQLITE_ROW) {
		for (int i = 0; i < delivery->count; i++)
			delivery->cells[i] = database_cell(delivery->statement, i);
		ret = sink->row(sink, delivery->cells);
		if (!ret)
			delivery->code = sqlite3_step(delivery->statement);
	}
	ended = sink->end(sink, delivery->code == SQLITE_DONE);
	return ret ?: ended;
}

/* Runs the first statement, and leaves *rest after it. */
static int run_first(struct sql *sql, const char **rest, struct sql_sink *sink, struct error *error)
{
	CLEANUP(sqlite3_finalize) sqlite3_stmt *statement = NULL;
	CLEANUP(delivery) struct delivery delivery = { sink };
	const char *text = *rest;

	if (sqlite3_prepare_v2(sql->db, text, -1, &statement, rest))
		return mistake_describe(sql, text, error);
	if (!statement)
		return 0;
	if (sqlite3_bind_parameter_count(statement)) {
		error_usage(error, "nothing gives the parameter %s a value",
			    sqlite3_bind_parameter_name(statement, 1) ?: "?");
		return error_remedy(error, "write the value in its place");
	}
	program_relax_plans(sql, statement);
	/* Most failures come with the first step, and so before any output. */
	delivery.statement = statement;
	delivery.code = sqlite3_step(statement);
	delivery.count = sqlite3_column_count(statement);
	if (delivery.count && !database_errno(delivery.code)) {
		int ret = deliver_rows(&delivery);

		if (ret)
			return ret;
	}
	return delivery.code == SQLITE_DONE ? 0 : mistake_describe(sql, text, error);
}

int sql_run(struct sql *sql, const char *text, struct sql_sink *sink, struct error *error)
{
	size_t kept = sql->history.length;
	const char *rest = text;
	int ret = 0;

	outbuf_append(&sql->history, text, strlen(text) + 1);
	if (sql->history.failure)
		return error_no_memory(error);
	list_tables(sql, text);
	while (!ret && *rest) {
		sql->refusal = NULL;
		sql->failure = 0;
		ret = run_first(sql, &rest, sink, error);
		plans_release(sql);
		sql_input_sum_up(&sql->input);
	}
	if (has_word(text, "create"))
		sql->history.data[sql->history.length - 1] = '\n';
	else
		sql->history.length = kept;
	return ret;
}
