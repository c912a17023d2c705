// SPDX-License-Identifier: MIT
#include "consumer/analysis/report/table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdint.h>

#include "consumer/base/array.h"

void view_release(struct report_view *view)
{
	for (size_t i = 0; i < view->table_count; i++)
		free(view->tables[i].cells);
	free(view->notes.items);
}

void report_free(struct report *report)
{
	if (!report)
		return;
	for (size_t i = 0; i < report->view_count; i++)
		view_release(&report->views[i]);
	for (size_t i = 0; i < report->owned_count; i++)
		free(report->owned[i]);
	free(report->notes.items);
	free(report->owned);
	map_release(&report->texts);
	free(report);
}

void *report_own(struct report *report, void *memory)
{
	if (memory && !array_grow(&report->owned, report->owned_count, sizeof(void *)))
		return report->owned[report->owned_count++] = memory;
	free(memory);
	report->failed = true;
	return NULL;
}

const char *report_intern(struct report *report, const void *bytes, size_t length)
{
	const struct map_entry *text = map_add(&report->texts, bytes, length);

	report->failed |= !text;
	return text ? text->key : "";
}

static const char *own_formatted(struct report *report, const char *format, va_list arguments)
{
	char *text;

	return report_own(report, vasprintf(&text, format, arguments) < 0 ? NULL : text) ?: "";
}

const char *report_printf(struct report *report, const char *format, ...)
{
	va_list arguments;
	const char *text;

	va_start(arguments, format);
	text = own_formatted(report, format, arguments);
	va_end(arguments);
	return text;
}

void report_note(struct report *report, struct report_notes *notes, const char *format, ...)
{
	va_list arguments;

	if (array_grow(&notes->items, notes->count, sizeof(char *))) {
		report->failed = true;
		return;
	}
	va_start(arguments, format);
	notes->items[notes->count++] = own_formatted(report, format, arguments);
	va_end(arguments);
}

static PRINTF_LIKE(1) struct value_text spell(const char *format, ...)
{
	struct value_text out;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out.text, sizeof(out.text), format, arguments);
	va_end(arguments);
	return out;
}

struct value_text report_length(u64 ns)
{
	if (ns <= NS_PER_SECOND || ns >= 1000 * NS_PER_SECOND)
		return value_time(ns);
	return spell("%.2f s", (double)ns / 1e9);
}

struct value_text report_moment(const struct report_clock *clock, u64 time)
{
	if (clock)
		return clock->spell(clock->context, time);
	return spell("%llu.%06llu", time / NS_PER_SECOND, time % NS_PER_SECOND / 1000);
}

struct value_text report_khz(u64 khz)
{
	return khz >= 1000000 ? spell("%.4g GHz", (double)khz / 1e6) :
				spell("%.4g MHz", (double)khz / 1e3);
}

/* With five digits, or all that are before the point. */
static struct value_text spell_value(double value)
{
	double size = value < 0 ? -value : value;

	return size >= 1e4 && size < 1e19 ? spell("%.0f", value) : spell("%.5g", value);
}

struct value_text report_cell_text(const struct report_clock *clock, const struct report_cell *cell,
				   enum report_unit unit)
{
	if (!cell->present)
		return (struct value_text){ 0 };
	switch (unit) {
	case REPORT_COUNT:
		return value_count(cell->number);
	case REPORT_NS:
		if (cell->number >= cell->error_ns)
			return report_length(cell->number);
		return spell("%s \u00b1%s", report_length(cell->number).text,
			     cell->error_ns == UINT64_MAX ? "?" : value_time(cell->error_ns).text);
	case REPORT_TIME:
		return report_moment(clock, cell->number);
	case REPORT_BYTES:
		return value_size(cell->number);
	case REPORT_KHZ:
		return report_khz(cell->number);
	case REPORT_PERCENT:
		return spell("%.1f%%", cell->real);
	case REPORT_VALUE:
		return spell_value(cell->real);
	case REPORT_REAL:
		return spell("%.1f", cell->real);
	default:
		return spell("%lld", (s64)cell->number);
	}
}

char *report_stack_text(const struct report_cell *cell)
{
	static const char arrow[] = " \u2190 ";
	size_t size = 1;
	char *text, *to;

	for (size_t i = 0; cell->frames[i]; i++)
		size += strlen(arrow) + strlen(cell->frames[i]);
	text = to = calloc(size, 1);
	for (size_t i = 0; text && cell->frames[i]; i++)
		to = stpcpy(stpcpy(to, i ? arrow : ""), cell->frames[i]);
	return text;
}

struct report_table *table_new(struct report_view *view, const char *name, const char *title,
			       const struct report_column *columns, size_t count)
{
	assert(view->table_count < REPORT_VIEW_TABLES && count <= REPORT_COLUMNS_MAX);
	view->tables[view->table_count] = (struct report_table){ name, title, columns, count,
								 .order = -1 };
	return &view->tables[view->table_count++];
}

size_t table_column(const struct report_table *table, const char *key)
{
	size_t column = 0;

	while (column < table->column_count && strcmp(table->columns[column].key, key) != 0)
		column++;
	return column;
}

static int compare_stacks(const char *const *a, const char *const *b)
{
	for (; *a && *b; a++, b++)
		if (*a != *b)
			return strcmp(*a, *b);
	return !!*a - !!*b;
}

static int compare_cells(const struct report_cell *a, const struct report_cell *b,
			 enum report_unit unit)
{
	if (!a->present || !b->present)
		return a->present - b->present;
	if (unit == REPORT_TEXT)
		return strcmp(a->text, b->text);
	if (unit == REPORT_STACK)
		return compare_stacks(a->frames, b->frames);
	if (report_unit_is_real(unit))
		return (a->real > b->real) - (a->real < b->real);
	return (a->number > b->number) - (a->number < b->number);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct report_cell *a = left, *b = right;
	const struct report_table *table = context;
	int at = table->order, sign = 0;

	if (at >= 0)
		sign = compare_cells(&b[at], &a[at], table->columns[at].unit);
	for (size_t i = 0; !sign && i < table->column_count; i++)
		sign = compare_cells(&a[i], &b[i], table->columns[i].unit);
	return sign;
}

void table_finish(struct report_table *table)
{
	if (table->row_count && !table->comes_in_order)
		qsort_r(table->cells, table->row_count, table->column_count * sizeof(*table->cells),
			compare_rows, table);
	if (table->row_limit && table->row_count >= table->row_limit) {
		table->row_count = table->row_limit;
		table->is_cut = true;
	}
}

void table_add(struct report *report, struct report_table *table, const struct report_cell *cells,
	       size_t count)
{
	assert(count == table->column_count);
	table->row_total++;
	if (table->row_limit && table->row_count / 2 >= table->row_limit)
		table_finish(table);
	if (table->is_cut &&
	    compare_rows(cells, report_row(table, table->row_limit - 1), table) >= 0)
		return;
	if (array_grow(&table->cells, table->row_count, count * sizeof(*cells)))
		report->failed = true;
	else
		memcpy(&table->cells[table->row_count++ * count], cells, count * sizeof(*cells));
}
