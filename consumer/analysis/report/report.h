/* SPDX-License-Identifier: MIT */
/*
 * A finished report, as data: findings, and views made of tables. It owns all that it points to.
 * Every text may hold bytes that traced programs chose, so each output escapes it in its own way.
 */
#ifndef RUBATO_REPORT_REPORT_H
#define RUBATO_REPORT_REPORT_H

#include "consumer/base/cleanup.h"
#include "consumer/base/map.h"
#include "consumer/base/text/value.h"
#include "consumer/read/frequency/stretches.h"

enum report_unit {
	REPORT_TEXT,
	REPORT_STACK, /* in `frames` */
	REPORT_ID, /* a tid or CPU: plain digits */
	REPORT_COUNT,
	REPORT_FLAG, /* only for scripts */
	REPORT_NS, /* a length of time */
	REPORT_TIME, /* a moment, on CLOCK_BOOTTIME */
	REPORT_BYTES,
	REPORT_KHZ,
	REPORT_PERCENT, /* in `real` */
	REPORT_VALUE, /* in `real`: a counter's, of any size */
	REPORT_REAL /* in `real` */
};

static inline bool report_unit_is_real(enum report_unit unit)
{
	return unit == REPORT_PERCENT || unit == REPORT_VALUE || unit == REPORT_REAL;
}

enum report_audience {
	FOR_ALL,
	FOR_PEOPLE, /* in text and on the page */
	FOR_SCRIPTS /* in JSON */
};

#define REPORT_COLUMNS_MAX 24

struct report_column {
	const char *key; /* in JSON */
	const char *title;
	enum report_unit unit;
	enum report_audience audience;
};

struct report_cell {
	union {
		const char *text;
		const char *const *frames; /* their names, the innermost first, and then NULL */
		u64 number;
		double real;
	};
	u64 error_ns; /* of a REPORT_NS; UINT64_MAX if it is unknown */
	bool present;
};

struct report_table {
	const char *name; /* its view's for the first table, else such as "wakeup.worst" */
	const char *title;
	const struct report_column *columns;
	size_t column_count;
	struct report_cell *cells; /* row by row, the most important first */
	size_t row_count;
	u64 row_total; /* with those that were not kept */
	bool whole; /* such as a histogram, which makes no sense cut short */
	bool detail; /* an overview can do without it */

	/* While it is filled. */
	int order; /* the column whose largest come first, or -1; then by the columns from the left */
	bool comes_in_order; /* and within its limit, so it is never sorted */
	size_t row_limit; /* or 0 */
	bool is_cut; /* the first row_limit rows are in order, and no row after them will do */
};

struct report_notes {
	const char **items; /* sentences */
	size_t count;
};

#define REPORT_VIEW_TABLES 6

struct report_view {
	const char *name;
	const char *needs; /* NULL, or the options to record with; then there are no tables */
	struct report_table tables[REPORT_VIEW_TABLES];
	size_t table_count;
	u64 left_out; /* spans that crossed a gap; a note says so too */
	struct report_notes notes;
};

struct report_task {
	s32 tid; /* -1 for none */
	const char *comm;
	const char *function; /* or NULL */
};

/* Of a critical path. */
struct report_part {
	struct report_task task;
	const char *cause;
	u64 duration_ns;
};

/* An application's or a driver's, from around a finding. */
struct report_message {
	u64 time;
	struct report_task task;
	const char *text;
};

struct report_finding {
	const char *text; /* whole sentences */
	const char *advice; /* the same, on what to try; or NULL */
	const char *cause; /* one word: see docs/report.md */
	const char *command; /* the `rubato print` that shows the moment; or NULL */
	u64 time; /* when it began */
	u64 duration_ns;
	u64 total_ns; /* of all the stalls like it */
	u64 error_ns;
	u64 count; /* of stalls like it, itself included */
	int cpu; /* or -1 */
	u32 khz; /* or 0 */
	struct report_task victim;
	struct report_task culprit;
	struct report_task *chain; /* of wakers, from the victim's own */
	size_t chain_length;
	struct report_part *path; /* the largest first */
	size_t path_length;
	u64 path_ns; /* their sum */
	struct report_message *messages;
	size_t message_count;
};

/* How moments are shown, if not since boot. It is the caller's, and outlives the report. */
struct report_clock {
	const char *style; /* as --time calls it */
	struct value_text (*spell)(void *context, u64 time);
	void *context;
};

struct report {
	const struct report_clock *clock; /* or NULL */
	const char *title; /* the traces' paths */
	const char *summary; /* one sentence: host, length, CPUs, events and losses */
	u64 start; /* of the window that it is about */
	u64 end;
	u64 recorded_ns; /* of that, without pauses */
	u64 events;
	u64 lost;
	struct stretches incomplete; /* their names are the trace's */
	struct report_notes notes; /* on the whole, to stand before the findings */
	const char *verdict; /* what to say if findings were looked for and there are none */
	struct report_finding *findings; /* the worst first */
	size_t finding_count;
	size_t findings_omitted; /* lesser ones */
	struct report_view *views;
	size_t view_count;

	struct map texts;
	void **owned;
	size_t owned_count;
	bool failed; /* memory ran short while it was being made */
};

void report_free(struct report *report);
DEFINE_CLEANUP(struct report *, report_free)

static inline const struct report_cell *report_row(const struct report_table *table, size_t row)
{
	return &table->cells[row * table->column_count];
}

/* Its names with arrows between them. The caller frees it. NULL if memory is short. */
char *report_stack_text(const struct report_cell *cell);

/*
 * Any cell but a text or a stack, rounded for reading: "1.5 ms", "2.4 GHz", or "" if it is absent. A length
 * below its time error comes with that: "40 ns ±1 us".
 */
struct value_text report_cell_text(const struct report_clock *clock, const struct report_cell *cell,
				   enum report_unit unit);

#endif
