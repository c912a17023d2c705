// SPDX-License-Identifier: MIT
/* A report as one JSON object. It is written as it goes, since a view may have millions of rows. */
#include "consumer/analysis/report/table.h"
#include "consumer/base/text/json_write.h"
#include "consumer/present/report/output.h"

#define FORMAT_VERSION 1
#define DECIMALS 6

static void write_notes(struct json *json, const struct report_notes *notes)
{
	json_open(json, "notes", '[');
	for (size_t i = 0; i < notes->count; i++)
		json_string(json, NULL, notes->items[i]);
	json_close(json, ']');
}

static void write_task(struct json *json, const char *key, struct report_task task,
		       bool with_function)
{
	if (task.tid < 0) {
		json_null(json, key);
		return;
	}
	json_open(json, key, '{');
	json_signed(json, "tid", task.tid);
	json_string(json, "comm", task.comm);
	if (with_function)
		json_string(json, "function", task.function);
	json_close(json, '}');
}

static void write_part(struct json *json, const struct report_part *part)
{
	bool has_task = part->task.tid >= 0;

	json_open(json, NULL, '{');
	json_optional(json, "tid", part->task.tid, has_task);
	json_string(json, "comm", has_task ? part->task.comm : NULL);
	json_string(json, "cause", part->cause);
	json_unsigned(json, "duration_ns", part->duration_ns);
	json_string(json, "function", part->task.function);
	json_close(json, '}');
}

static void write_message(struct json *json, const struct report_message *message)
{
	json_open(json, NULL, '{');
	json_unsigned(json, "time", message->time);
	json_signed(json, "tid", message->task.tid);
	json_string(json, "comm", message->task.comm);
	json_string(json, "text", message->text);
	json_close(json, '}');
}

static void write_finding(struct json *json, const struct report_clock *clock,
			  const struct report_finding *finding)
{
	json_new_line(json);
	json_open(json, NULL, '{');
	json_string(json, "text", finding->text);
	json_unsigned(json, "time", finding->time);
	if (clock && finding->command)
		json_string(json, "at", report_moment(clock, finding->time).text);
	json_unsigned(json, "duration_ns", finding->duration_ns);
	json_unsigned(json, "total_ns", finding->total_ns);
	json_optional(json, "error_ns", finding->error_ns, finding->error_ns != UINT64_MAX);
	json_string(json, "cause", finding->cause);
	write_task(json, "victim", finding->victim, true);
	write_task(json, "culprit", finding->culprit, true);
	json_optional(json, "cpu", finding->cpu, finding->cpu >= 0);
	json_optional(json, "khz", finding->khz, finding->khz);
	json_unsigned(json, "count", finding->count);
	json_open(json, "chain", '[');
	for (size_t i = 0; i < finding->chain_length; i++)
		write_task(json, NULL, finding->chain[i], false);
	json_close(json, ']');
	json_unsigned(json, "path_ns", finding->path_ns);
	json_open(json, "path", '[');
	for (size_t i = 0; i < finding->path_length; i++)
		write_part(json, &finding->path[i]);
	json_close(json, ']');
	json_open(json, "messages", '[');
	for (size_t i = 0; i < finding->message_count; i++)
		write_message(json, &finding->messages[i]);
	json_close(json, ']');
	json_string(json, "command", finding->command);
	json_string(json, "advice", finding->advice);
	json_close(json, '}');
}

static void write_stack(struct json *json, const char *key, const char *const *frames)
{
	json_open(json, key, '[');
	for (; *frames; frames++)
		json_string(json, NULL, *frames);
	json_close(json, ']');
}

static void write_cell(struct json *json, const struct report_column *column,
		       const struct report_cell *cell)
{
	if (!cell->present)
		json_null(json, column->key);
	else if (column->unit == REPORT_TEXT)
		json_string(json, column->key, cell->text);
	else if (column->unit == REPORT_STACK)
		write_stack(json, column->key, cell->frames);
	else if (column->unit == REPORT_VALUE)
		json_real(json, column->key, cell->real, JSON_EXACT);
	else if (column->unit == REPORT_PERCENT || column->unit == REPORT_REAL)
		json_real(json, column->key, cell->real, DECIMALS);
	else if (column->unit == REPORT_FLAG)
		json_flag(json, column->key, cell->number);
	else if (column->unit == REPORT_ID)
		json_signed(json, column->key, cell->number);
	else
		json_unsigned(json, column->key, cell->number);
}

static void write_row(struct json *json, const struct report_table *table,
		      const struct report_cell *row)
{
	size_t doubtful = 0;

	json_new_line(json);
	json_open(json, NULL, '{');
	for (size_t c = 0; c < table->column_count; c++)
		if (table->columns[c].audience != FOR_PEOPLE)
			write_cell(json, &table->columns[c], &row[c]);
	for (size_t c = 0; c < table->column_count; c++) {
		if (table->columns[c].unit != REPORT_NS || row[c].number >= row[c].error_ns)
			continue;
		if (!doubtful++)
			json_open(json, "below_error_ns", '{');
		json_optional(json, table->columns[c].key, row[c].error_ns,
			      row[c].error_ns != UINT64_MAX);
	}
	if (doubtful)
		json_close(json, '}');
	json_close(json, '}');
}

static void write_table(struct json *json, const struct report_table *table, size_t rows)
{
	json_new_line(json);
	json_open(json, table->name, '[');
	for (size_t r = 0; r < table->row_count && (table->whole || r < rows); r++)
		write_row(json, table, report_row(table, r));
	json_close(json, ']');
}

static void write_views(struct json *json, const struct report *report, size_t rows)
{
	json_new_line(json);
	json_open(json, "views", '{');
	for (size_t i = 0; i < report->view_count; i++) {
		const struct report_view *view = &report->views[i];

		if (!view->table_count)
			write_table(json, &(struct report_table){ .name = view->name }, rows);
		for (size_t t = 0; t < view->table_count; t++)
			write_table(json, &view->tables[t], rows);
	}
	json_close(json, '}');
}

static void write_about(struct json *json, const struct report *report)
{
	json_new_line(json);
	json_open(json, "about", '{');
	for (size_t i = 0; i < report->view_count; i++) {
		const struct report_view *view = &report->views[i];

		json_new_line(json);
		json_open(json, view->name, '{');
		json_unsigned(json, "left_out", view->left_out);
		json_string(json, "needs", view->needs);
		write_notes(json, &view->notes);
		json_close(json, '}');
	}
	json_close(json, '}');
}

void report_write_json(const struct report *report, size_t rows, struct outbuf *output)
{
	struct json *json = &(struct json){ .out = output };

	json_open(json, NULL, '{');
	json_unsigned(json, "version", FORMAT_VERSION);
	json_unsigned(json, "start", report->start);
	json_unsigned(json, "end", report->end);
	json_unsigned(json, "events", report->events);
	json_unsigned(json, "lost", report->lost);
	stretch_write_list(json, report->incomplete.items, report->incomplete.count);
	json_new_line(json);
	json_string(json, "summary", report->summary);
	json_new_line(json);
	write_notes(json, &report->notes);
	json_new_line(json);
	json_string(json, "verdict", report->verdict);
	json_new_line(json);
	json_unsigned(json, "findings_omitted", report->findings_omitted);
	json_open(json, "findings", '[');
	for (size_t i = 0; i < report->finding_count; i++)
		write_finding(json, report->clock, &report->findings[i]);
	json_close(json, ']');
	write_views(json, report, rows);
	write_about(json, report);
	json_close(json, '}');
	outbuf_append(output, "\n", 1);
}
