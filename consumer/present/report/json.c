// SPDX-License-Identifier: MIT
/* A report as one JSON object. It is written as it goes, since a view may have millions of rows. */
#include <sys/param.h>

#include "consumer/present/report/write.h"

#define FORMAT_VERSION 1

static const char *comma(size_t index)
{
	return index ? "," : "";
}

static void write_string(struct outbuf *output, const char *before, const char *text)
{
	write_plain(output, "%s%s", before, text ? "\"" : "null");
	if (!text)
		return;
	write_escaped(output, text, escape_json);
	write_plain(output, "\"");
}

static void write_optional(struct outbuf *output, const char *before, u64 number, bool present)
{
	if (present)
		write_plain(output, "%s%llu", before, number);
	else
		write_plain(output, "%snull", before);
}

static void write_notes(struct outbuf *output, const struct report_notes *notes)
{
	write_plain(output, "[");
	for (size_t i = 0; i < notes->count; i++)
		write_string(output, comma(i), notes->items[i]);
	write_plain(output, "]");
}

static void write_task(struct outbuf *output, const char *before, struct report_task task)
{
	if (task.tid < 0) {
		write_plain(output, "%snull", before);
		return;
	}
	write_plain(output, "%s{\"tid\":%d", before, task.tid);
	write_string(output, ",\"comm\":", task.comm);
	write_plain(output, "}");
}

static void write_finding(struct outbuf *output, const struct report_finding *finding)
{
	write_string(output, "\n{\"text\":", finding->text);
	write_plain(output, ",\"time\":%llu,\"duration_ns\":%llu", finding->time,
		    finding->duration_ns);
	write_optional(output, ",\"error_ns\":", finding->error_ns,
		       finding->error_ns != UINT64_MAX);
	write_string(output, ",\"cause\":", finding->cause);
	write_task(output, ",\"victim\":", finding->victim);
	write_task(output, ",\"culprit\":", finding->culprit);
	write_optional(output, ",\"cpu\":", finding->cpu, finding->cpu >= 0);
	write_optional(output, ",\"khz\":", finding->khz, finding->khz);
	write_plain(output, ",\"count\":%llu,\"chain\":[", finding->count);
	for (size_t i = 0; i < finding->chain_length; i++)
		write_task(output, comma(i), finding->chain[i]);
	write_plain(output, "],\"messages\":[");
	for (size_t i = 0; i < finding->message_count; i++) {
		const struct report_message *message = &finding->messages[i];

		write_plain(output, "%s{\"time\":%llu,\"tid\":%d", comma(i), message->time,
			    message->task.tid);
		write_string(output, ",\"comm\":", message->task.comm);
		write_string(output, ",\"text\":", message->text);
		write_plain(output, "}");
	}
	write_string(output, "],\"command\":", finding->command);
	write_plain(output, "}");
}

static void write_cell(struct outbuf *output, const struct report_cell *cell, enum report_unit unit)
{
	if (!cell->present)
		write_plain(output, "null");
	else if (unit == REPORT_TEXT)
		write_string(output, "", cell->text);
	else if (unit == REPORT_PERCENT || unit == REPORT_REAL)
		write_plain(output, "%.6f", cell->real);
	else if (unit == REPORT_ID)
		write_plain(output, "%lld", (s64)cell->number);
	else
		write_plain(output, "%llu", cell->number);
}

static void write_row(struct outbuf *output, const struct report_table *table,
		      const struct report_cell *row)
{
	size_t doubtful = 0;

	for (size_t c = 0; c < table->column_count; c++) {
		write_plain(output, "%s\"%s\":", c ? "," : "\n{", table->columns[c].key);
		write_cell(output, &row[c], table->columns[c].unit);
	}
	for (size_t c = 0; c < table->column_count; c++) {
		if (table->columns[c].unit != REPORT_NS || row[c].number >= row[c].error_ns)
			continue;
		write_plain(output, "%s\"%s\":", doubtful++ ? "," : ",\"below_error_ns\":{",
			    table->columns[c].key);
		write_optional(output, "", row[c].error_ns, row[c].error_ns != UINT64_MAX);
	}
	write_plain(output, doubtful ? "}}" : "}");
}

static void write_view(struct outbuf *output, const struct report_view *view, size_t rows)
{
	if (!view->table_count)
		write_plain(output, "\n\"%s\":[]", view->name);
	for (size_t t = 0; t < view->table_count; t++) {
		const struct report_table *table = &view->tables[t];

		write_plain(output, "%s\n\"%s\":[", comma(t), table->name);
		for (size_t r = 0; r < table->row_count && (table->whole || r < rows); r++) {
			write_plain(output, "%s", comma(r));
			write_row(output, table, report_row(table, r));
		}
		write_plain(output, "]");
	}
}

static void write_about(struct outbuf *output, const struct report_view *view)
{
	write_plain(output, "\n\"%s\":{\"left_out\":%llu", view->name, view->left_out);
	write_string(output, ",\"needs\":", view->needs);
	write_plain(output, ",\"notes\":");
	write_notes(output, &view->notes);
	write_plain(output, "}");
}

void report_write_json(const struct report *report, size_t rows, struct outbuf *output)
{
	write_plain(output,
		    "{\"version\":%d,\"start\":%llu,\"end\":%llu,\"events\":%llu,\"lost\":%llu",
		    FORMAT_VERSION, report->start, report->end, report->events, report->lost);
	write_plain(output, ",\"incomplete\":[");
	for (size_t i = 0; i < report->incomplete.count; i++)
		write_plain(output, "%s\n{%s}", comma(i),
			    stretch_json(&report->incomplete.items[i]).text);
	write_plain(output, "]");
	write_string(output, ",\n\"summary\":", report->summary);
	write_plain(output, ",\n\"notes\":");
	write_notes(output, &report->notes);
	write_string(output, ",\n\"verdict\":", report->verdict);
	write_plain(output, ",\n\"findings_omitted\":%zu,\"findings\":[", report->findings_omitted);
	for (size_t i = 0; i < report->finding_count; i++) {
		write_plain(output, "%s", comma(i));
		write_finding(output, &report->findings[i]);
	}
	write_plain(output, "],\n\"views\":{");
	for (size_t i = 0; i < report->view_count; i++) {
		write_plain(output, "%s", comma(i));
		write_view(output, &report->views[i], rows);
	}
	write_plain(output, "},\n\"about\":{");
	for (size_t i = 0; i < report->view_count; i++) {
		write_plain(output, "%s", comma(i));
		write_about(output, &report->views[i]);
	}
	write_plain(output, "}}\n");
}
