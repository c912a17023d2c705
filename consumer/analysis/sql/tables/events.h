/* SPDX-License-Identifier: MIT */
/* The tables whose rows are a reader's events and spans. */
#ifndef RUBATO_TABLES_EVENTS_H
#define RUBATO_TABLES_EVENTS_H

#include "consumer/analysis/sql/tables/table.h"

/* Where a column's values come from. The context's columns are told by their places. */
enum event_origin {
	FROM_CONTEXT,
	FROM_FIELD,
	FROM_SHOWN_FIELD,
	FROM_SHORT_NAME,
	FROM_NAME,
	FROM_ERROR,
	FROM_SPAN_START,
	FROM_STACK,
	FROM_FUNCTION, /* of the innermost frame, like the next two */
	FROM_OBJECT,
	FROM_IN_KERNEL
};

extern const struct sql_source sql_event_source;
extern const struct sql_table sql_all_events;
extern const struct sql_table sql_samples;

static inline bool event_name_is_span(const char *name)
{
	return !strncmp(name, "span:", strlen("span:"));
}

/*
 * For filling many tables in one pass: as sql_all_events, but unless the selection names its events,
 * with the spans and the frequency channel too.
 */
extern const struct sql_table sql_everything;
const struct rubato_item *event_scan_item(const struct sql_scan *scan);
/* The scan's current event as a row of another table, which takes it. */
int event_scan_get(struct sql_scan *scan, const struct sql_table *table, int column,
		   struct sql_cell *cell);

/* event_columns.c */
int event_table_describe(struct sql_table *table, const struct rubato_trace *trace);
/* What that made. */
void event_table_release(struct sql_table *table);
enum sql_kind event_field_kind(const struct schema_field *field);

#endif
