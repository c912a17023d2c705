// SPDX-License-Identifier: MIT
/* A report for the terminal. */
#include <stdarg.h>
#include <sys/param.h>

#include "consumer/analysis/report/table.h"
#include "consumer/base/text/escape.h"
#include "consumer/present/report/output.h"

#define WRITE_MAX 512
#define WIDTH_MAX 48 /* a longer cell pushes the rest of its row along */
#define BAR_WIDTH 40

/* For our own words and numbers, which are short. */
static PRINTF_LIKE(2) void write_plain(struct outbuf *output, const char *format, ...)
{
	char *to = outbuf_reserve(output, WRITE_MAX);
	va_list arguments;

	if (!to)
		return;
	va_start(arguments, format);
	vsnprintf(to, WRITE_MAX, format, arguments);
	va_end(arguments);
	outbuf_commit(output, to + strlen(to));
}

/* Returns what it wrote, which stays until the next write; or NULL. */
static char *write_escaped(struct outbuf *output, const char *text,
			   char *(*escape)(char *to, const void *bytes, size_t size))
{
	size_t length = strlen(text);
	char *to = outbuf_reserve(output, ESCAPE_GROWTH * length);

	if (to)
		outbuf_commit(output, escape(to, text, length));
	return to;
}

static size_t characters(const char *text, const char *end)
{
	size_t count = 0;

	for (; text < end; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

/* Further lines are indented as far as the lead. A word that is too long stays whole. */
static void write_sentences(struct outbuf *output, const char *lead, const char *text, size_t width)
{
	size_t length = strlen(text), indent = strlen(lead), column = indent;
	CLEANUP(free) char *escaped = malloc(ESCAPE_GROWTH * length + OUTBUF_SLACK);
	const char *end;
	char *to;

	if (!escaped) {
		output->failure = output->failure ?: -ENOMEM;
		return;
	}
	end = escape_text(escaped, text, length);
	write_plain(output, "%s", lead);
	for (const char *word = escaped, *next; word < end; word = next) {
		next = memchr(word + 1, ' ', end - word - 1) ?: end;
		if (width && word > escaped && column + characters(word, next) > width) {
			write_plain(output, "\n%*s", (int)indent, "");
			column = indent;
			word++;
		}
		column += characters(word, next);
		to = outbuf_reserve(output, next - word);
		if (to)
			outbuf_commit(output, put_bytes(to, word, next - word));
	}
	write_plain(output, "\n");
}

/* So that it can be pasted, it keeps its quotes and backslashes unless it needs escaping anyway. */
static char *escape_command(char *to, const void *bytes, size_t size)
{
	for (const u8 *at = bytes; at < (const u8 *)bytes + size; at++)
		if (*at < ' ' || *at > '~')
			return escape_text(to, bytes, size);
	return put_bytes(to, bytes, size);
}

static void write_finding(struct outbuf *output, const struct report_clock *clock,
			  const struct report_finding *finding, size_t number, size_t width)
{
	char lead[32];

	snprintf(lead, sizeof(lead), "%zu. ", number);
	write_plain(output, "\n");
	write_sentences(output, lead, finding->text, width);
	/* The command below tells the time since boot. */
	if (clock && finding->command)
		write_plain(output, "   At %s\n", report_moment(clock, finding->time).text);
	for (size_t i = 0; i < finding->message_count; i++) {
		const struct report_message *message = &finding->messages[i];

		write_plain(output, "     %s ", report_moment(clock, message->time).text);
		write_escaped(output, message->task.comm, escape_text);
		write_plain(output, " (%d):", message->task.tid);
		write_sentences(output, " ", message->text, 0);
	}
	if (finding->command) {
		write_plain(output, "   $ ");
		write_escaped(output, finding->command, escape_command);
		write_plain(output, "\n");
	}
	if (finding->advice)
		write_sentences(output, "   To try: ", finding->advice, width);
}

/* Tables */

static size_t cell_width(const struct report_clock *clock, const struct report_cell *cell,
			 enum report_unit unit)
{
	struct value_text number;
	char escaped[ESCAPE_GROWTH * WIDTH_MAX + OUTBUF_SLACK];

	if (unit == REPORT_STACK)
		return 0;
	if (unit == REPORT_TEXT && cell->present)
		return MIN(characters(escaped, escape_text(escaped, cell->text,
							   strnlen(cell->text, WIDTH_MAX))),
			   WIDTH_MAX);
	number = report_cell_text(clock, cell, unit);
	return characters(number.text, number.text + strlen(number.text));
}

struct layout {
	size_t widths[REPORT_COLUMNS_MAX]; /* 0 for a column that has nothing in it */
	size_t rows;
	const struct report_clock *clock;
};

static void measure(const struct report_table *table, struct layout *layout)
{
	for (size_t c = 0; c < table->column_count; c++) {
		size_t width = 0;

		if (table->columns[c].audience == FOR_SCRIPTS)
			continue;
		for (size_t r = 0; r < layout->rows; r++)
			width = MAX(width, cell_width(layout->clock, &report_row(table, r)[c],
						      table->columns[c].unit));
		layout->widths[c] = width ? MAX(width, strlen(table->columns[c].title)) : 0;
	}
}

/* Text goes to the left and numbers to the right. With no row, it writes the titles. */
static void write_row(struct outbuf *output, const struct report_table *table,
		      const struct layout *layout, const struct report_cell *row)
{
	size_t owed = 0;

	for (size_t c = 0; c < table->column_count; c++) {
		const struct report_column *column = &table->columns[c];
		struct report_cell cell = row ? row[c] : cell_text(column->title);
		enum report_unit unit = row ? column->unit : REPORT_TEXT;
		size_t spare = layout->widths[c] -
			       MIN(layout->widths[c], cell_width(layout->clock, &cell, unit));

		if (!layout->widths[c])
			continue;
		owed += 2 + (column->unit == REPORT_TEXT ? 0 : spare);
		if (cell.present) {
			write_plain(output, "%*s", (int)owed, "");
			owed = 0;
			if (unit == REPORT_TEXT)
				write_escaped(output, cell.text, escape_text);
			else
				write_plain(output, "%s",
					    report_cell_text(layout->clock, &cell, unit).text);
		}
		owed += column->unit == REPORT_TEXT ? spare : 0;
	}
	if (row && table->whole) {
		double percent = row[table->column_count - 1].real;
		int length = percent > 0 ? 1 + (int)(percent * (BAR_WIDTH - 1) / 100) : 0;

		write_plain(output, "%s%.*s", length ? "  " : "", length,
			    "########################################");
	}
	write_plain(output, "\n");
}

/* They have no column, but lines of their own below their row. */
static void write_stacks(struct outbuf *output, const struct report_table *table,
			 const struct report_cell *row, size_t width)
{
	for (size_t c = 0; c < table->column_count; c++) {
		CLEANUP(free) char *text = NULL;
		char lead[32];

		if (table->columns[c].unit != REPORT_STACK || !row[c].present)
			continue;
		text = report_stack_text(&row[c]);
		if (!text) {
			output->failure = output->failure ?: -ENOMEM;
			return;
		}
		snprintf(lead, sizeof(lead), "      %s: ", table->columns[c].title);
		write_sentences(output, lead, text, width);
	}
}

static void write_table(struct outbuf *output, const struct report_clock *clock,
			const struct report_table *table, const struct report_style *style)
{
	struct layout layout = { .rows = table->whole ? table->row_count :
							MIN(style->rows, table->row_count),
				 .clock = clock };

	write_plain(output, "\n%s (%s)%s\n", table->title, table->name,
		    layout.rows ? "" : ": none");
	if (!layout.rows)
		return;
	measure(table, &layout);
	write_row(output, table, &layout, NULL);
	for (size_t r = 0; r < layout.rows; r++) {
		write_row(output, table, &layout, report_row(table, r));
		write_stacks(output, table, report_row(table, r), style->width);
	}
	if (layout.rows < table->row_total)
		write_plain(output, "  and %s more\n",
			    value_count(table->row_total - layout.rows).text);
}

static void write_view(struct outbuf *output, const struct report_clock *clock,
		       const struct report_view *view, const struct report_style *style)
{
	bool overview = style->overview, shown = !overview;

	if (view->needs && !overview)
		write_plain(output,
			    "\nThe view %s needs events that this trace lacks: record with %s.\n",
			    view->name, view->needs);
	for (size_t i = 0; i < view->table_count; i++) {
		const struct report_table *table = &view->tables[i];

		if (overview && (table->detail || !table->row_count))
			continue;
		write_table(output, clock, table, style);
		shown = true;
	}
	if (shown && view->notes.count && !view->table_count)
		write_plain(output, "\n");
	for (size_t i = 0; shown && i < view->notes.count; i++)
		write_sentences(output, view->table_count ? "  " : "", view->notes.items[i],
				style->width);
}

static void write_ending(struct outbuf *output, const struct report *report)
{
	bool first = true;

	for (const struct report_view *view = report->views;
	     view < report->views + report->view_count; view++) {
		if (!view->needs)
			continue;
		if (first)
			write_plain(
				output,
				"\nViews whose events were not recorded, and what each needs\n");
		write_plain(output, "  %-9s %s\n", view->name, view->needs);
		first = false;
	}
	write_plain(output, "\nFor more tables and rows, add --view NAME or --top N.\n");
}

void report_write_text(const struct report *report, const struct report_style *style,
		       struct outbuf *output)
{
	write_escaped(output, report->title, escape_text);
	write_sentences(output, ": ", report->summary, 0);
	for (size_t i = 0; i < report->notes.count; i++)
		write_sentences(output, "", report->notes.items[i], style->width);
	if (report->verdict) {
		write_plain(output, "\n");
		write_sentences(output, "", report->verdict, style->width);
	}
	for (size_t i = 0; i < report->finding_count; i++)
		write_finding(output, report->clock, &report->findings[i], i + 1, style->width);
	if (report->findings_omitted)
		write_plain(output, "\nand %s more, which --top N shows\n",
			    value_count(report->findings_omitted).text);
	for (size_t i = 0; i < report->view_count; i++)
		write_view(output, report->clock, &report->views[i], style);
	if (style->overview && report->view_count)
		write_ending(output, report);
}
