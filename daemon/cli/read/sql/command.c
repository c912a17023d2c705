// SPDX-License-Identifier: MIT
#include "daemon/base/command.h"

#include "consumer/present/rows/rows.h"
#include "daemon/cli/read/sql/shell.h"

#define FIELD(name) offsetof(struct sql_settings, name)

static const struct option_spec sql_options[] = {
	{ "format", 0, "FORMAT", &option_string, FIELD(format), "text (the default), json or csv",
	  rows_format_names },
	{ "output", 'o', "FILE", &option_string, FIELD(output),
	  "write a database of all tables, or of the query's result" },
	{ "force", 0, NULL, &option_flag, FIELD(force), "replace an earlier database" },
	{ 0 }
};

static int run_sql(void *settings, int argc, char **argv, struct error *error)
{
#if HAVE_SQLITE
	return shell_main(settings, argc, argv, error);
#else
	error_set(error, -ENOTSUP, "this build of Rubato has no SQLite");
	return error_remedy(error, "install libsqlite3-dev, 3.38 or later, and build Rubato again");
#endif
}

const struct command command_sql = {
	.name = "sql",
	.usage = "[TRACE...] [QUERY] [OPTIONS]",
	.summary = "Query a trace with SQL",
	.details =
		"Each event and span is a table, such as sched_switch and span_syscall, with the\n"
		"columns time, cpu, tid, pid, comm and cgroup, and then its fields. The other tables\n"
		"are events, tasks, runs, waits, samples, findings and losses. Times are nanoseconds.\n"
		"With no query it is a prompt, or reads statements from standard input.\n\n"
		"  rubato sql .tables\n"
		"  rubato sql '.schema waits'\n"
		"  rubato sql 'SELECT comm, sum(duration) FROM runs GROUP BY comm ORDER BY 2 DESC'\n"
		"  rubato sql build.trace --since +2s -o build.db\n",
	.groups = { { NULL, sql_options }, { "Selection", reading_option_table, FIELD(reading) } },
	.settings_size = sizeof(struct sql_settings),
	.max_operands = -1,
	.run = run_sql,
};
