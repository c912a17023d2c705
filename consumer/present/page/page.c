// SPDX-License-Identifier: MIT
#include "consumer/present/page/page.h"

#include <sys/param.h>

#include "common/version.h"
#include "consumer/present/page/drawing.h"

#define ROWS_MAX 500 /* of a table */
#define CELL_MAX 500 /* bytes */

static const unsigned char markup[] = {
#include "consumer/present/page/markup.h"
};

static void put_notes(struct data *data, const struct report_notes *notes)
{
	data_open(data, "notes", '[');
	for (size_t i = 0; i < notes->count; i++)
		data_string(data, NULL, notes->items[i]);
	data_close(data, ']');
}

static void put_task(struct data *data, const char *key, const struct report_task *task)
{
	data_open(data, key, '{');
	data_number(data, "tid", task->tid);
	data_string(data, "comm", task->tid < 0 ? NULL : task->comm);
	data_close(data, '}');
}

static void put_finding(struct data *data, const struct report_finding *finding)
{
	const struct report_cell length = { .number = finding->duration_ns, .present = true };

	data_open(data, NULL, '{');
	data_string(data, "text", finding->text);
	data_string(data, "cause", finding->cause);
	data_string(data, "command", finding->command);
	data_time(data, "time", finding->time);
	data_number(data, "duration", finding->duration_ns);
	data_string(data, "length", report_cell_text(&length, REPORT_NS).text);
	data_number(data, "count", finding->count);
	data_number(data, "cpu", finding->cpu);
	put_task(data, "victim", &finding->victim);
	put_task(data, "culprit", &finding->culprit);
	data_open(data, "chain", '[');
	for (size_t i = 0; i < finding->chain_length; i++)
		put_task(data, NULL, &finding->chain[i]);
	data_close(data, ']');
	data_open(data, "messages", '[');
	for (size_t i = 0; i < finding->message_count; i++) {
		data_open(data, NULL, '{');
		data_time(data, "time", finding->messages[i].time);
		put_task(data, "task", &finding->messages[i].task);
		data_string(data, "text", finding->messages[i].text);
		data_close(data, '}');
	}
	data_close(data, ']');
	data_close(data, '}');
}

/* A text, null, or a figure as it is shown and as it sorts. */
static void put_cell(struct data *data, const struct report_cell *cell, enum report_unit unit)
{
	if (!cell->present) {
		data_string(data, NULL, NULL);
		return;
	}
	if (unit == REPORT_TEXT) {
		char cut[CELL_MAX + sizeof("…")];

		if (snprintf(cut, CELL_MAX + 1, "%s", cell->text) > CELL_MAX)
			memcpy(cut + CELL_MAX, "…", sizeof("…"));
		data_string(data, NULL, cut);
		return;
	}
	data_open(data, NULL, '[');
	data_string(data, NULL, report_cell_text(cell, unit).text);
	if (unit == REPORT_PERCENT || unit == REPORT_REAL)
		data_real(data, NULL, cell->real);
	else if (unit == REPORT_TIME)
		data_time(data, NULL, cell->number);
	else
		data_number(data, NULL, cell->number);
	data_close(data, ']');
}

static const char *kind_of(enum report_unit unit)
{
	switch (unit) {
	case REPORT_TEXT:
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
	rows = MIN(table->whole ? ROWS_MAX : MIN(rows, ROWS_MAX), table->row_count);
	data_open(data, NULL, '{');
	data_string(data, "title", table->title);
	data_number(data, "whole", table->whole);
	data_number(data, "total", table->row_count);
	data_open(data, "columns", '[');
	for (size_t i = 0; i < table->column_count; i++) {
		data_open(data, NULL, '{');
		data_string(data, "title", table->columns[i].title);
		data_string(data, "kind", kind_of(table->columns[i].unit));
		data_close(data, '}');
	}
	data_close(data, ']');
	data_open(data, "rows", '[');
	for (size_t row = 0; row < rows; row++) {
		data_open(data, NULL, '[');
		for (size_t i = 0; i < table->column_count; i++)
			put_cell(data, &report_row(table, row)[i], table->columns[i].unit);
		data_close(data, ']');
	}
	data_close(data, ']');
	data_close(data, '}');
}

static void put_view(struct data *data, const struct report_view *view, size_t rows)
{
	data_open(data, NULL, '{');
	data_string(data, "name", view->name);
	data_string(data, "needs", view->needs);
	put_notes(data, &view->notes);
	data_open(data, "tables", '[');
	for (size_t i = 0; i < view->table_count; i++)
		put_table(data, &view->tables[i], rows);
	data_close(data, ']');
	data_close(data, '}');
}

static void put_report(struct data *data, const struct report *report, size_t rows)
{
	data_string(data, "version", RUBATO_VERSION);
	data_string(data, "title", report->title);
	data_string(data, "summary", report->summary);
	data_string(data, "verdict", report->verdict);
	data_number(data, "origin", data->origin / NS_PER_SECOND);
	put_notes(data, &report->notes);
	data_open(data, "findings", '[');
	for (size_t i = 0; i < report->finding_count; i++)
		put_finding(data, &report->findings[i]);
	data_close(data, ']');
	data_number(data, "findingsLeftOut", report->findings_omitted);
	data_open(data, "views", '[');
	for (size_t i = 0; i < report->view_count; i++)
		put_view(data, &report->views[i], rows);
	data_close(data, ']');
}

static int put_page(struct data *data, const struct report *report, const struct timeline *timeline,
		    struct selector *selector, size_t rows)
{
	static const char before[] = "<script type=\"application/json\" id=\"data\">";
	static const char after[] = "</script>\n";
	int ret;

	data_markup(data, markup, sizeof(markup));
	data_markup(data, before, strlen(before));
	data_open(data, NULL, '{');
	put_report(data, report, rows);
	ret = drawing_put_timeline(data, timeline, report, selector) ?:
		      drawing_put_flame(data, timeline);
	data_close(data, '}');
	data_markup(data, after, strlen(after));
	return ret;
}

int page_write(const struct report *report, const struct report_request *request, size_t rows,
	       struct outbuf *output)
{
	struct data data = { output, report->start - report->start % NS_PER_SECOND };
	CLEANUP(timeline_free) struct timeline *timeline = NULL;
	struct selector selector;
	int ret = selector_init(&selector, request->selection, request->trace);

	ret = ret ?: timeline_read(report, request, &selector, &timeline);
	ret = ret ?: put_page(&data, report, timeline, &selector, rows);
	selector_release(&selector);
	return ret;
}
