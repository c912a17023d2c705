// SPDX-License-Identifier: MIT
/* The table `findings`: those of `report --top all`. */
#include "consumer/analysis/make.h"
#include "consumer/analysis/sql/tables/backlog.h"

static const struct sql_column columns[] = {
	{ "rank", SQL_INTEGER },
	{ "time", SQL_INTEGER },
	{ "cpu", SQL_INTEGER },
	{ "tid", SQL_INTEGER },
	{ "comm", SQL_TEXT },
	{ "function", SQL_TEXT },
	{ "duration", SQL_INTEGER },
	{ "count", SQL_INTEGER },
	{ "total", SQL_INTEGER },
	{ "cause", SQL_TEXT },
	{ "culprit_tid", SQL_INTEGER },
	{ "culprit_comm", SQL_TEXT },
	{ "culprit_function", SQL_TEXT },
	{ "text", SQL_TEXT },
	{ "advice", SQL_TEXT, true },
	{ "command", SQL_TEXT, true },
};

static struct sql_cell comm_of(const struct report_task *task)
{
	return sql_string(task->tid < 0 ? NULL : task->comm);
}

static void put_finding(struct backlog_scan *backlog, const struct report_finding *finding)
{
	const struct sql_cell cells[ARRAY_SIZE(columns)] = {
		sql_integer(backlog->told + 1),
		sql_integer((s64)finding->time),
		sql_id(finding->cpu),
		sql_id(finding->victim.tid),
		comm_of(&finding->victim),
		sql_string(finding->victim.function),
		sql_integer((s64)finding->duration_ns),
		sql_integer((s64)finding->count),
		sql_integer((s64)finding->total_ns),
		sql_string(finding->cause),
		sql_id(finding->culprit.tid),
		comm_of(&finding->culprit),
		sql_string(finding->culprit.function),
		sql_string(finding->text),
		sql_string(finding->advice),
		sql_string(finding->command),
	};

	backlog_put(backlog, cells);
}

static void on_damage(void *input, const char *damage)
{
	sql_input_damage(input, damage);
}

static int start(struct sql_scan *scan)
{
	const struct sql_request *asked = &scan->input->request;
	const struct report_request request = { .trace = asked->trace,
						.selection = asked->selection,
						.paths = asked->paths,
						.path_count = asked->path_count,
						.findings = SIZE_MAX,
						.on_damage = on_damage,
						.context = scan->input };
	CLEANUP(report_free) struct report *report = NULL;
	int ret = report_make(&request, &report);

	if (ret)
		return ret;
	for (size_t i = 0; i < report->finding_count; i++)
		put_finding((struct backlog_scan *)scan, &report->findings[i]);
	if (report->lost)
		sql_input_warn(scan->input,
			       "the findings rest on a trace that lost %s of its events",
			       value_count(report->lost).text);
	return 0;
}

BACKLOG_TABLE(findings, columns, start, .is_small = true);
