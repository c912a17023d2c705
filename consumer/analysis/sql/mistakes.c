// SPDX-License-Identifier: MIT
/* Says what is wrong with a statement, and what may have been meant. */
#include <bsd/string.h>

#include "consumer/analysis/sql/database.h"
#include "consumer/base/text/nearest.h"

#define NAME_SIZE 300
#define SECONDS_MAX 1e8 /* three years of running, or a tenth of a second in nanoseconds */

/* What follows that start, or NULL. */
static const char *after(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

static const char *unqualified(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

/* The tables and views that statements have made, or the columns of those. */
static void offer_own(struct sql *sql, const char *query, struct nearest *nearest)
{
	CLEANUP(sqlite3_finalize) sqlite3_stmt *statement = NULL;

	if (sqlite3_prepare_v2(sql->db, query, -1, &statement, NULL))
		return;
	while (sqlite3_step(statement) == SQLITE_ROW)
		nearest_offer(nearest, (const char *)sqlite3_column_text(statement, 0) ?: "");
}

#define OWN_TABLES                                                                               \
	"SELECT name FROM (SELECT * FROM sqlite_schema UNION SELECT * FROM sqlite_temp_schema) " \
	"WHERE type = 'view' OR type = 'table' AND rootpage"

static int no_such_table(struct sql *sql, const char *name, struct error *error)
{
	struct nearest nearest = { .typed = name };
	const struct sql_table *table;

	error_usage(error, "this trace has no table '%s'", name);
	for (int kind = 0; !strncasecmp(name, "span_", strlen("span_")) && kind < SPAN_KINDS;
	     kind++)
		if (!strcasecmp(name + strlen("span_"), span_kinds[kind].name + strlen("span:")))
			return error_remedy(error, "record with -e %s", span_kinds[kind].name);
	map_for_each(table, &sql->catalog.tables) {
		nearest_offer(&nearest, table->name);
		if (table->event)
			nearest_offer_as(&nearest, table->event, table->name);
	}
	offer_own(sql, OWN_TABLES, &nearest);
	return nearest_remedy(&nearest, "the query .tables lists those that it has", error);
}

static bool is_in_double_quotes(const char *text, const char *name)
{
	for (const char *at = text; (at = strchr(at, '"')); at++) {
		const char *end = after(at + 1, name);

		if (end && *end == '"')
			return true;
	}
	return false;
}

static void list_columns(const struct sql_table *table, char *list, size_t size)
{
	strlcat(list, *list ? "; " : "", size);
	strlcat(list, table->name, size);
	for (int i = 0; i < table->column_count; i++) {
		if (table->columns[i].hidden)
			continue;
		strlcat(list, i ? ", " : " has ", size);
		strlcat(list, table->columns[i].name, size);
	}
}

static int no_such_column(struct sql *sql, const char *text, const char *name, struct error *error)
{
	struct nearest nearest = { .typed = unqualified(name) };
	char otherwise[sizeof(error->remedy)] = "";
	const struct sql_table *table;

	error_usage(error, "there is no column '%s'", name);
	map_for_each(table, &sql->catalog.tables) {
		if (!table->columns || !sql_mentions(sql, table->name))
			continue;
		for (int i = 0; i < table->column_count; i++)
			if (strcasecmp(table->columns[i].name, nearest.typed) != 0)
				nearest_offer(&nearest, table->columns[i].name);
		list_columns(table, otherwise, sizeof(otherwise));
	}
	offer_own(sql, "SELECT c.name FROM (" OWN_TABLES ") t, pragma_table_info(t.name) c",
		  &nearest);
	if (!nearest.count && is_in_double_quotes(text, name))
		return error_remedy(error, "a text goes in single quotes: '%s'", name);
	return nearest_remedy(&nearest, *otherwise ? otherwise : "FROM names no table", error);
}

static int no_such_function(struct sql *sql, const char *name, struct error *error)
{
	struct nearest nearest = { .typed = name };

	error_usage(error, "there is no function '%s'", name);
	offer_own(sql, "SELECT name FROM pragma_function_list", &nearest);
	return nearest_remedy(&nearest, "PRAGMA function_list gives all", error);
}

/* Many fields have names that SQL keeps for itself, such as `order`, `index` and `group`. */
static bool is_column_somewhere(struct sql *sql, const char *word)
{
	struct sql_table *table;

	map_for_each(table, &sql->catalog.tables)
		if (sql_mentions(sql, table->name) &&
		    !sql_table_describe(table, sql->input.request.trace) &&
		    sql_table_find_column(table, word) >= 0)
			return true;
	return false;
}

static int bad_syntax(struct sql *sql, const char *text, int offset, struct error *error)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
	const char *at = text + offset;
	char word[NAME_SIZE];

	snprintf(word, sizeof(word), "%.*s", (int)strspn(at, letters), at);
	if (*word && sqlite3_keyword_check(word, (int)strlen(word)) &&
	    is_column_somewhere(sql, word))
		return error_remedy(error, "as a column's name it needs double quotes: \"%s\"",
				    word);
	if (*at == ':')
		return error_remedy(error, "tables are named like sched_switch and span_syscall");
	return error_remedy(error, "the statement goes wrong at: %.*s",
			    (int)strnlen(at, strcspn(at, "\r\n")), at);
}

static int describe_failure(int failure, struct error *error)
{
	switch (failure) {
	case -ENOMEM:
		return error_no_memory(error);
	case -EINTR:
		return error_set(error, failure, "the query was interrupted");
	case -E2BIG:
		return error_usage(error, "a statement is longer than 1 MiB, or a value than 1 GB");
	case -ENOSPC:
	case -EACCES:
	case -EIO:
		error_errno(error, failure,
			    "cannot read the trace, or keep rows in a temporary file");
		return error_remedy(error, "TMPDIR names the folder for large sorts and joins");
	default:
		return error_errno(error, failure, "cannot read the trace");
	}
}

int mistake_describe(struct sql *sql, const char *text, struct error *error)
{
	int failure = database_errno(sqlite3_errcode(sql->db)),
	    offset = sqlite3_error_offset(sql->db);
	char message[sizeof(error->cause)];
	const char *name;

	/* Looking for near names replaces it. */
	strlcpy(message, sqlite3_errmsg(sql->db), sizeof(message));
	if (sql->refusal) {
		error_usage(error, "%s", sql->refusal);
		return error_remedy(error, "-o FILE.db writes a database, for use with sqlite3");
	}
	if (sql->failure || failure != -EINVAL)
		return describe_failure(sql->failure ?: failure, error);
	if ((name = after(message, "no such table: ")))
		return no_such_table(sql, after(name, "main.") ?: name, error);
	if ((name = after(message, "no such column: ")))
		return no_such_column(sql, text, name, error);
	if ((name = after(message, "no such function: ")))
		return no_such_function(sql, name, error);
	error_usage(error, "%s", message);
	if (strstr(message, "may not be "))
		return error_remedy(error, "a trace's tables can only be read; "
					   "CREATE TABLE mine AS SELECT ... makes a copy");
	if (offset >= 0 && strstr(message, "syntax error") && (size_t)offset < strlen(text))
		return bad_syntax(sql, text, offset, error);
	return error_code(error);
}

static bool is_word(sqlite3_value *value)
{
	sqlite3_value *copy = sqlite3_value_dup(value);
	bool stays_text = copy && sqlite3_value_numeric_type(copy) == SQLITE_TEXT;

	sqlite3_value_free(copy);
	return stays_text;
}

void mistake_check_term(struct sql *sql, const struct sql_table *table, int column,
			sqlite3_value *value)
{
	const char *name = table->columns[column].name;
	double number = sqlite3_value_double(value);
	char shown[NAME_SIZE];

	if (table->columns[column].kind != SQL_INTEGER)
		return;
	snprintf(shown, sizeof(shown), "%s" SHOWN_SUFFIX, name);
	if (is_word(value) && sql_table_find_column(table, shown) >= 0)
		sql_input_warn(&sql->input, "%s holds numbers; %s has their names", name, shown);
	else if (is_word(value))
		sql_input_warn(&sql->input, "%s holds numbers, and is compared with a text", name);
	else if (number < 0 && table->columns[column].is_natural)
		sql_input_warn(&sql->input, "%s is unsigned: an int's -1 is 0xffffffff in it",
			       name);
	else if (!strcmp(name, "time") && number > 0 && number < SECONDS_MAX &&
		 number < (double)sql->input.request.start)
		sql_input_warn(&sql->input, "time is in nanoseconds since boot: 12.5 s is 12.5e9");
}
