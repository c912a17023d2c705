// SPDX-License-Identifier: MIT
/*
 * Most of a reader's work is to give events their times and merge them, and a sum needs neither.
 * SQLite tells a table neither that, nor that a column is only in a condition which the table keeps
 * by itself. Its compiled program shows both. One that is not understood changes nothing.
 */
#include "consumer/analysis/sql/database.h"
#include "consumer/base/text/words.h"

/* Of EXPLAIN's rows. */
enum {
	EXPLAIN_OPCODE = 1,
	EXPLAIN_P2 = 3,
	EXPLAIN_P4 = 5
};

#define COLUMNS_MAX 2000
#define WORD_SIZE 32

struct program {
	int scans;
	int loops_ended;
	bool reads[COLUMNS_MAX];
	bool aggregates;
	bool loop_gathers; /* rows, for an aggregate */
	bool needs_order;
};

static bool is_blind_to_order(const char *function)
{
	char name[WORD_SIZE];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(function, "("), function);
	return name_is_among(name, " avg count max median min percentile sum total ");
}

static void take_step(struct program *program, sqlite3_stmt *explain)
{
	const char *opcode = (const char *)sqlite3_column_text(explain, EXPLAIN_OPCODE) ?: "";
	const char *function = (const char *)sqlite3_column_text(explain, EXPLAIN_P4) ?: "";
	unsigned int column = sqlite3_column_int(explain, EXPLAIN_P2);
	bool is_in_loop = program->scans > program->loops_ended;

	if (!strcmp(opcode, "VFilter")) {
		program->scans++;
	} else if (!strcmp(opcode, "VNext")) {
		program->loops_ended++;
	} else if (!strcmp(opcode, "VColumn") && column < COLUMNS_MAX) {
		program->reads[column] = true;
	} else if (!strcmp(opcode, "AggStep")) {
		program->aggregates = true;
		program->loop_gathers |= is_in_loop;
		program->needs_order |= !is_blind_to_order(function);
	} else if (is_in_loop) {
		program->loop_gathers |= !strcmp(opcode, "SorterInsert");
		program->needs_order |= name_is_among(opcode, " Insert ResultRow Yield ");
	}
	/* A rowid is made of the time. */
	program->needs_order |= !!strstr(opcode, "Rowid");
}

static bool only_adds_up(struct sql *sql, sqlite3_stmt *statement, struct program *program)
{
	CLEANUP(sqlite3_finalize) sqlite3_stmt *explain = NULL;
	sqlite3_str *text = sqlite3_str_new(sql->db);
	int code;

	sqlite3_str_appendf(text, "EXPLAIN %s", sqlite3_sql(statement));
	if (database_prepare(sql->db, text, &explain))
		return false;
	while ((code = sqlite3_step(explain)) == SQLITE_ROW)
		take_step(program, explain);
	return code == SQLITE_DONE && program->scans == 1 && program->loops_ended == 1 &&
	       program->aggregates && program->loop_gathers && !program->needs_order;
}

static void relax(struct plan *plan, const struct program *program)
{
	for (int column = 0; column < plan->table->column_count; column++)
		plan->used[column] &= column >= COLUMNS_MAX || program->reads[column];
	for (int i = 0; i < plan->order_count; i++)
		plan->used[plan->order[i]] = true;
	plan->used[COLUMN_ROWID] = false;
	plan->takes_any_order = !plan->used[COLUMN_TIME];
}

void program_relax_plans(struct sql *sql, sqlite3_stmt *statement)
{
	struct program program = { 0 };
	int count = sql->plan_count; /* explaining it makes as many again */

	if (!count || sqlite3_stmt_isexplain(statement) || !only_adds_up(sql, statement, &program))
		return;
	for (int i = 0; i < count; i++)
		if (sql->plans[i]->table->seeks)
			relax(sql->plans[i], &program);
}
