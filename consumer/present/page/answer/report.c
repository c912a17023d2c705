// SPDX-License-Identifier: MIT
/* A report's findings and tables. */
#include "consumer/present/page/answer/answer.h"

#define CELL_MAX 500 /* bytes */
#define ACTIVE_MAX 100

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

static void note_slice(void *found, const struct slice *slice, enum tier tier)
{
	*(bool *)found = true;
}

/* The keys of the busiest tasks that did more than sleep. */
static void put_active(struct data *data, const struct report_finding *finding,
		       const struct cast *cast)
{
	static const enum lane_kind kinds[] = { LANE_running, LANE_woken, LANE_preempted,
						LANE_blocked };
	bool found;
	const struct walk walk = { finding->time, finding->time + finding->duration_ns,
				   .grains[TIER_REST] = finding->duration_ns / 64, note_slice,
				   &found };

	json_open(data->json, "active", '[');
	for (size_t i = 0, count = 0; i < cast->count && count < ACTIVE_MAX; i++) {
		const struct track *track = cast->tracks[i];

		found = false;
		for (size_t at = 0; !found && at < ARRAY_SIZE(kinds); at++)
			if (track->depths[kinds[at]])
				lane_walk(&data->timeline->lanes, track->lanes[kinds[at]], &walk);
		if (found)
			json_string(data->json, NULL, track->key);
		count += found;
	}
	json_close(data->json, ']');
}

static void put_finding(struct data *data, const struct report_finding *finding,
			const struct cast *cast)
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
	json_open(data->json, "path", '[');
	for (size_t i = 0; i < finding->path_length; i++)
		put_task(data, NULL, &finding->path[i].task);
	json_close(data->json, ']');
	put_active(data, finding, cast);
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
	case REPORT_NS:
		return "length";
	case REPORT_ID:
	case REPORT_KHZ:
		return "id";
	default:
		return "amount";
	}
}

static void put_table(struct data *data, const struct report_table *table, size_t rows)
{
	rows = MIN(rows, table->row_count);
	json_open(data->json, NULL, '{');
	json_string(data->json, "name", table->name);
	json_string(data->json, "title", table->title);
	json_signed(data->json, "whole", table->whole);
	json_signed(data->json, "total", table->row_total);
	json_open(data->json, "columns", '[');
	for (size_t i = 0; i < table->column_count; i++) {
		if (table->columns[i].audience == FOR_SCRIPTS)
			continue;
		json_open(data->json, NULL, '{');
		json_string(data->json, "key", table->columns[i].key);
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

void answer_views(struct data *data, const struct report *report, size_t rows)
{
	data->clock = report->clock;
	json_open(data->json, "views", '[');
	for (size_t i = 0; i < report->view_count; i++)
		put_view(data, &report->views[i], rows);
	json_close(data->json, ']');
}

void answer_report(struct data *data, const struct report *report, const struct cast *cast,
		   size_t rows)
{
	data->clock = report->clock;
	json_open(data->json, "report", '{');
	json_string(data->json, "summary", report->summary);
	json_string(data->json, "verdict", report->verdict);
	put_notes(data, &report->notes);
	json_open(data->json, "findings", '[');
	for (size_t i = 0; i < report->finding_count; i++)
		put_finding(data, &report->findings[i], cast);
	json_close(data->json, ']');
	json_signed(data->json, "findingsLeftOut", report->findings_omitted);
	answer_views(data, report, rows);
	json_close(data->json, '}');
}
