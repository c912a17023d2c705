/* SPDX-License-Identifier: MIT */
/* Ordinary SQLite databases, as this folder fills them. Failures are negative errnos. */
#ifndef RUBATO_SQL_DATABASE_H
#define RUBATO_SQL_DATABASE_H

#include "consumer/analysis/sql/engine.h"

/* 0 for any of SQLite's successes. */
int database_errno(int code);

/*
 * With no journal, and within a transaction. With "" it is a temporary one: in memory while it is
 * small, and then in a file without a name.
 */
int database_open(const char *path, sqlite3 **db);
/* Both free the text. */
int database_run(sqlite3 *db, sqlite3_str *text);
int database_prepare(sqlite3 *db, sqlite3_str *text, sqlite3_stmt **statement);
/* An INSERT with a parameter for each of the table's columns. */
int database_prepare_insert(sqlite3 *db, const char *table, int columns, sqlite3_stmt **insert);

/* Adds a CREATE TABLE. Only a virtual table can hide columns. */
void database_declare(sqlite3_str *text, const char *name, const struct sql_column *columns,
		      int count, bool hides);
const char *database_type_name(enum sql_kind kind);

/* The first parameter is 1. It copies a text. */
int database_bind(sqlite3_stmt *statement, int parameter, const struct sql_cell *cell);
/* Steps a statement that gives no rows, and resets it. */
int database_step(sqlite3_stmt *statement);
/* Valid until the statement's next step. */
struct sql_cell database_cell(sqlite3_stmt *statement, int column);

#endif
