// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/database.h"

int database_errno(int code)
{
	switch (code & 0xff) {
	case SQLITE_OK:
	case SQLITE_ROW:
	case SQLITE_DONE:
		return 0;
	case SQLITE_NOMEM:
		return -ENOMEM;
	case SQLITE_INTERRUPT:
		return -EINTR;
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_TOOBIG:
		return -E2BIG;
	case SQLITE_CANTOPEN:
		return -EACCES;
	case SQLITE_IOERR:
		return -EIO;
	default:
		return -EINVAL;
	}
}

int database_open(const char *path, sqlite3 **opened)
{
	static const char settings[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
				       "PRAGMA cache_size = -8192; BEGIN";
	CLEANUP(sqlite3_close) sqlite3 *db = NULL;
	int code = sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	if (!code)
		code = sqlite3_exec(db, settings, NULL, NULL, NULL);
	if (!code)
		*opened = TAKE(db);
	return database_errno(code);
}

int database_prepare(sqlite3 *db, sqlite3_str *text, sqlite3_stmt **statement)
{
	char *whole = sqlite3_str_finish(text);
	int code = whole ? sqlite3_prepare_v2(db, whole, -1, statement, NULL) : SQLITE_NOMEM;

	sqlite3_free(whole);
	return database_errno(code);
}

int database_run(sqlite3 *db, sqlite3_str *text)
{
	CLEANUP(sqlite3_finalize) sqlite3_stmt *statement = NULL;
	int ret = database_prepare(db, text, &statement);

	return ret ?: database_step(statement);
}

int database_prepare_insert(sqlite3 *db, const char *table, int columns, sqlite3_stmt **insert)
{
	sqlite3_str *text = sqlite3_str_new(db);

	sqlite3_str_appendf(text, "INSERT INTO \"%w\" VALUES (?", table);
	for (int i = 1; i < columns; i++)
		sqlite3_str_appendall(text, ", ?");
	sqlite3_str_appendall(text, ")");
	return database_prepare(db, text, insert);
}

const char *database_type_name(enum sql_kind kind)
{
	static const char *const names[] = { "", "INTEGER", "REAL", "TEXT", "BLOB" };

	return names[kind];
}

void database_declare(sqlite3_str *text, const char *name, const struct sql_column *columns,
		      int count, bool hides)
{
	sqlite3_str_appendf(text, "CREATE TABLE \"%w\" (", name);
	for (int i = 0; i < count; i++) {
		const struct sql_column *column = &columns[i];
		/* HIDDEN alone would be a type with numeric affinity. */
		enum sql_kind kind = hides && !column->kind ? SQL_BLOB : column->kind;

		sqlite3_str_appendf(text, "%s\"%w\" %s%s", i ? ", " : "", column->name,
				    database_type_name(kind),
				    hides && column->hidden ? " HIDDEN" : "");
	}
	sqlite3_str_appendall(text, ")");
}

static int bind(sqlite3_stmt *statement, int parameter, const struct sql_cell *cell)
{
	switch (cell->kind) {
	case SQL_INTEGER:
		return sqlite3_bind_int64(statement, parameter, cell->integer);
	case SQL_REAL:
		return sqlite3_bind_double(statement, parameter, cell->real);
	case SQL_TEXT:
		return sqlite3_bind_text(statement, parameter, cell->text, (int)cell->length,
					 SQLITE_TRANSIENT);
	case SQL_BLOB:
		return sqlite3_bind_blob(statement, parameter, cell->text, (int)cell->length,
					 SQLITE_TRANSIENT);
	default:
		return sqlite3_bind_null(statement, parameter);
	}
}

int database_bind(sqlite3_stmt *statement, int parameter, const struct sql_cell *cell)
{
	return database_errno(bind(statement, parameter, cell));
}

int database_step(sqlite3_stmt *statement)
{
	int code = sqlite3_step(statement);

	sqlite3_reset(statement);
	return database_errno(code);
}

struct sql_cell database_cell(sqlite3_stmt *statement, int column)
{
	int type = sqlite3_column_type(statement, column);
	struct sql_cell cell = { type == SQLITE_TEXT ? SQL_TEXT : SQL_BLOB };

	if (type == SQLITE_NULL)
		return sql_string(NULL);
	if (type == SQLITE_INTEGER)
		return sql_integer(sqlite3_column_int64(statement, column));
	if (type == SQLITE_FLOAT)
		return (struct sql_cell){ SQL_REAL,
					  .real = sqlite3_column_double(statement, column) };
	cell.text = sqlite3_column_blob(statement, column) ?: "";
	cell.length = sqlite3_column_bytes(statement, column);
	return cell;
}
