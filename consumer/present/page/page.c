// SPDX-License-Identifier: MIT
#include "consumer/present/page/page.h"

#include <sys/param.h>

#include "common/version.h"
#include "consumer/present/page/drawing.h"

#define CELL_MAX 500 /* bytes */

static const unsigned char markup[] = {
#include "consumer/present/page/markup.h"
};

static void put_notes(struct data *data, const struct report_notes *notes)
{
	json_open(data->json, "notes", '[');
	for (size_t i = 0; i < notes->count; i++)
		json_string(data->json, NULL, notes->items[i]);
	json_close(data->json, ']');
}

static void put_task(struct data *data, const char *key, const struct report_task *task)
{
	json_open(data->json, key, '{');
	json_signed(data->json, "tid", task->tid);
	json_string(data->json, "comm", task->tid < 0 ? NULL : task->comm);
	json_close(data->json, '}');
}

static void put_finding(struct data *data, const struct report_finding *finding)
{
	const struct report_cell length = { .number = finding->duration_ns, .present = true };

	json_open(data->json, NULL, '{');
	json_string(data->json, "text", finding->text);
	json_string(data->json, "advice", finding->advice);
	json_string(data->json, "cause", finding->cause);
	json_string(data->json, "command", finding->command);
	data_time(data, "time", finding->time);
	json_signed(data->json, "duration", finding->duration_ns);
	json_string(data->json, "length", report_cell_text(data->clock, &length, REPORT_NS).text);
	json_signed(data->json, "count", finding->count);
	json_signed(data->json, "cpu", finding->cpu);
	put_task(data, "victim", &finding->victim);
	put_task(data, "culprit", &finding->culprit);
	json_open(data->json, "chain", '[');
	for (size_t i = 0; i < finding->chain_length; i++)
		put_task(data, NULL, &finding->chain[i]);
	json_close(data->json, ']');
	json_open(data->json, "messages", '[');
	for (size_t i = 0; i < finding->message_count; i++) {
		json_open(data->json, NULL, '{');
		data_time(data, "time", finding->messages[i].time);
		put_task(data, "task", &finding->messages[i].task);
		json_string(data->json, "text", finding->messages[i].text);
		json_close(data->json, '}');
	}
	json_close(data->json, ']');
	json_close(data->json, '}');
}

static void put_text(struct data *data, const char *text)
{
	char cut[CELL_MAX + sizeof("…")];

	if (snprintf(cut, CELL_MAX + 1, "%s", text) > CELL_MAX)
		memcpy(cut + CELL_MAX, "…", sizeof("…"));
	json_string(data->json, NULL, cut);
}

static void put_stack(struct data *data, const struct report_cell *cell)
{
	CLEANUP(free) char *text = report_stack_text(cell);

	if (text)
		put_text(data, text);
	else
		data->json->out->failure = -ENOMEM;
}

/* A text, null, or a figure as it is shown and as it sorts. */
static void put_cell(struct data *data, const struct report_cell *cell, enum report_unit unit)
{
	if (!cell->present) {
		json_null(data->json, NULL);
		return;
	}
	if (unit == REPORT_TEXT) {
		put_text(data, cell->text);
		return;
	}
	if (unit == REPORT_STACK) {
		put_stack(data, cell);
		return;
	}
	json_open(data->json, NULL, '[');
	json_string(data->json, NULL, report_cell_text(data->clock, cell, unit).text);
	if (report_unit_is_real(unit))
		json_real(data->json, NULL, cell->real, JSON_EXACT);
	else if (unit == REPORT_TIME)
		data_time(data, NULL, cell->number);
	else
		json_signed(data->json, NULL, cell->number);
	json_close(data->json, ']');
}

static const char *kind_of(enum report_unit unit)
{
	switch (unit) {
	case REPORT_TEXT:
	case REPORT_STACK:
		return "text";
	case REPORT_TIME:
		return "time";
	case REPORT_ID:
	case REPORT_KHZ:
		return "id";
	default:
		return "amount";
	}
}

static void put_table(struct data *data, const struct report_table *table, size_t rows)
{
	rows = MIN(table->whole ? PAGE_ROWS_MAX : rows, table->row_count);
	json_open(data->json, NULL, '{');
	json_string(data->json, "title", table->title);
	json_signed(data->json, "whole", table->whole);
	json_signed(data->json, "total", table->row_total);
	json_open(data->json, "columns", '[');
	for (size_t i = 0; i < table->column_count; i++) {
		if (table->columns[i].audience == FOR_SCRIPTS)
			continue;
		json_open(data->json, NULL, '{');
		json_string(data->json, "title", table->columns[i].title);
		json_string(data->json, "kind", kind_of(table->columns[i].unit));
		json_close(data->json, '}');
	}
	json_close(data->json, ']');
	json_open(data->json, "rows", '[');
	for (size_t row = 0; row < rows; row++) {
		json_open(data->json, NULL, '[');
		for (size_t i = 0; i < table->column_count; i++)
			if (table->columns[i].audience != FOR_SCRIPTS)
				put_cell(data, &report_row(table, row)[i], table->columns[i].unit);
		json_close(data->json, ']');
	}
	json_close(data->json, ']');
	json_close(data->json, '}');
}

static void put_view(struct data *data, const struct report_view *view, size_t rows)
{
	json_open(data->json, NULL, '{');
	json_string(data->json, "name", view->name);
	json_string(data->json, "needs", view->needs);
	put_notes(data, &view->notes);
	json_open(data->json, "tables", '[');
	for (size_t i = 0; i < view->table_count; i++)
		put_table(data, &view->tables[i], rows);
	json_close(data->json, ']');
	json_close(data->json, '}');
}

static void put_report(struct data *data, const struct report *report, size_t rows)
{
	data->clock = report->clock;
	json_string(data->json, "version", RUBATO_VERSION);
	json_string(data->json, "title", report->title);
	json_string(data->json, "summary", report->summary);
	json_string(data->json, "verdict", report->verdict);
	json_signed(data->json, "origin", data->origin / NS_PER_SECOND);
	put_notes(data, &report->notes);
	json_open(data->json, "findings", '[');
	for (size_t i = 0; i < report->finding_count; i++)
		put_finding(data, &report->findings[i]);
	json_close(data->json, ']');
	json_signed(data->json, "findingsLeftOut", report->findings_omitted);
	json_open(data->json, "views", '[');
	for (size_t i = 0; i < report->view_count; i++)
		put_view(data, &report->views[i], rows);
	json_close(data->json, ']');
}

static int put_page(struct data *data, const struct report *report, const struct timeline *timeline,
		    size_t rows)
{
	static const char before[] = "<script type=\"application/json\" id=\"data\">";
	static const char after[] = "</script>\n";
	int ret;

	outbuf_append(data->json->out, markup, sizeof(markup));
	outbuf_append(data->json->out, before, strlen(before));
	json_open(data->json, NULL, '{');
	put_report(data, report, rows);
	ret = drawing_put_timeline(data, timeline);
	if (!ret)
		ret = drawing_put_flame(data, timeline);
	json_close(data->json, '}');
	outbuf_append(data->json->out, after, strlen(after));
	return ret;
}

int page_write(const struct report *report, const struct report_request *request, size_t rows,
	       struct outbuf *output)
{
	struct data data = {
		.json = &(struct json){ .out = output, .in_html = true },
		.origin = report->start - report->start % NS_PER_SECOND,
	};
	CLEANUP(timeline_free) struct timeline *timeline = NULL;
	int ret = timeline_read(report, request, &timeline);

	if (ret)
		return ret;
	return put_page(&data, report, timeline, rows);
}
