/* SPDX-License-Identifier: MIT */
/* Filling in a report. If memory runs short these set report.failed, and stay safe to call. */
#ifndef RUBATO_REPORT_TABLE_H
#define RUBATO_REPORT_TABLE_H

#include "consumer/analysis/report/report.h"

/* Takes what malloc() gave, and returns it. NULL on failure. */
void *report_own(struct report *report, void *memory);
/* Always the same copy, so that its address is a key. These two give "" on failure. */
const char *report_intern(struct report *report, const void *bytes, size_t length);
const char *report_printf(struct report *report, const char *format, ...) PRINTF_LIKE(2);
void report_note(struct report *report, struct report_notes *notes, const char *format, ...)
	PRINTF_LIKE(3);

/* As value_time(), but no coarser than a hundredth of a second. */
struct value_text report_length(u64 ns);
/* As `print` shows a time, to the microsecond. With NULL it is since boot. */
struct value_text report_moment(const struct report_clock *clock, u64 time);
struct value_text report_khz(u64 khz);

static inline const char *plural(u64 count)
{
	return count == 1 ? "" : "s";
}

/* The report must own the text. */
static inline struct report_cell cell_text(const char *text)
{
	return (struct report_cell){ .text = text, .present = text };
}

static inline struct report_cell cell_number(u64 number)
{
	return (struct report_cell){ .number = number, .present = true };
}

static inline struct report_cell cell_ns(u64 ns, u64 error)
{
	return (struct report_cell){ .number = ns, .error_ns = error, .present = true };
}

static inline struct report_cell cell_if(bool present, struct report_cell cell)
{
	return present ? cell : (struct report_cell){ 0 };
}

static inline struct report_cell cell_ratio(double part, double whole)
{
	return (struct report_cell){ .real = whole > 0 ? part / whole : 0, .present = whole > 0 };
}

static inline struct report_cell cell_percent(u64 part, u64 whole)
{
	return cell_ratio(100.0 * (double)part, (double)whole);
}

void view_release(struct report_view *view);

struct report_table *table_new(struct report_view *view, const char *name, const char *title,
			       const struct report_column *columns, size_t count);
#define TABLE_NEW(view, name, title, columns) \
	table_new(view, name, title, columns, ARRAY_SIZE(columns))

void table_add(struct report *report, struct report_table *table, const struct report_cell *cells,
	       size_t count);
#define TABLE_ADD(report, table, ...)                                 \
	({                                                            \
		const struct report_cell cells_[] = { __VA_ARGS__ };  \
		table_add(report, table, cells_, ARRAY_SIZE(cells_)); \
	})

/* Gives column_count if it is not there. */
size_t table_column(const struct report_table *table, const char *key);
/* Sorts it, and cuts it to its limit. */
void table_finish(struct report_table *table);

/* Whether a row with that number in the column `order` may be among those kept. */
static inline bool table_may_keep(struct report_table *table, u64 number)
{
	if (!table->is_cut ||
	    number >= report_row(table, table->row_limit - 1)[table->order].number)
		return true;
	table->row_total++;
	return false;
}

#endif
