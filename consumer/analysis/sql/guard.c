// SPDX-License-Identifier: MIT
/*
 * Keeps statements away from files. The connection's own database is a temporary one, so they may
 * make tables and views in it.
 */
#include <strings.h>

#include "consumer/analysis/sql/database.h"

static bool is_among(const char *name, const char *const *names)
{
	for (; name && *names; names++)
		if (!strcasecmp(name, *names))
			return true;
	return false;
}

/* Returns why not, or NULL. */
static const char *judge(int action, const char *first, const char *second)
{
	static const char *const pragmas[] = { "table_info",
					       "table_xinfo",
					       "table_list",
					       "index_list",
					       "index_info",
					       "index_xinfo",
					       "function_list",
					       "collation_list",
					       "compile_options",
					       "case_sensitive_like",
					       NULL };
	/* The second takes the address of code from a blob. */
	static const char *const functions[] = { "load_extension", "fts3_tokenizer", NULL };

	/* VACUUM attaches its output. */
	if (action == SQLITE_ATTACH)
		return "a query opens no file, so ATTACH and VACUUM are refused";
	if (action == SQLITE_PRAGMA && !is_among(first, pragmas))
		return "a query changes no setting, so this PRAGMA is refused";
	if (action == SQLITE_FUNCTION && is_among(second, functions))
		return "a query loads no code, so this function is refused";
	return NULL;
}

static int authorize(void *context, int action, const char *first, const char *second,
		     const char *database, const char *view)
{
	const char *refusal = judge(action, first, second);
	struct sql *sql = context;

	if (!refusal)
		return SQLITE_OK;
	sql->refusal = refusal;
	return SQLITE_DENY;
}

int guard_install(struct sql *sql)
{
	static const struct {
		int name;
		int value;
	} settings[] = {
		{ SQLITE_DBCONFIG_DEFENSIVE, 1 },
		{ SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0 },
		{ SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0 },
		/* Else a mistyped "column" would be a text. */
		{ SQLITE_DBCONFIG_DQS_DML, 0 },
		{ SQLITE_DBCONFIG_DQS_DDL, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		int code = sqlite3_db_config(sql->db, settings[i].name, settings[i].value, NULL);

		if (code)
			return database_errno(code);
	}
	sqlite3_limit(sql->db, SQLITE_LIMIT_ATTACHED, 0);
	sqlite3_limit(sql->db, SQLITE_LIMIT_SQL_LENGTH, SQL_TEXT_MAX);
	return database_errno(sqlite3_set_authorizer(sql->db, authorize, sql));
}
