// SPDX-License-Identifier: MIT
/* The view `marks`, by their text. */
#include "common/payload.h"
#include "consumer/analysis/report/analysis.h"

/* Marks that hold a counter would otherwise make memory follow the events. */
#define TEXTS_MAX 10000

struct marks {
	const char *text;
	u64 count;
	u64 first_time;
	struct tally spans;
};

static struct marks *marks_of(struct analysis *analysis, const struct event *event)
{
	struct field_value text = field_get(event->item, event->binding->fields[1]);
	const struct map_entry *known = map_find(&analysis->report->texts, text.data, text.length);
	struct marks *marks = known ? row_find(&analysis->marks, MAP_KEY(KEY_OF(known->key))) :
				      NULL;
	const char *name;

	if (marks)
		return marks;
	name = analysis->marks.count < TEXTS_MAX ? event_text(analysis, event, 1) :
						   analysis_text(analysis, "[further texts]");
	if (ROW(analysis, marks, marks, KEY_OF(name)) && !marks->text)
		*marks = (struct marks){ name, 0, event->time };
	return marks;
}

void on_mark(struct analysis *analysis, const struct event *event)
{
	struct marks *marks = event_counts_for_task(analysis, event) ? marks_of(analysis, event) :
								       NULL;

	if (marks)
		marks->count += event_number(event, 0) != RUBATO_MARK_END;
}

void on_mark_span(struct analysis *analysis, const struct event *event)
{
	struct marks *marks = event_counts_for_task(analysis, event) ? marks_of(analysis, event) :
								       NULL;

	if (marks)
		tally_add(&marks->spans, (struct length){ event_number(event, 0), event->error },
			  event->time);
}

void view_marks(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "time", "First at", REPORT_TIME }, { "count", "Count", REPORT_COUNT },
		{ "spans", "Spans", REPORT_COUNT },  TALLY_COLUMNS,
		{ "text", "Text", REPORT_TEXT },
	};
	struct report_table *table = TABLE_NEW(view, "marks", "Marks", columns);
	const struct marks *marks;

	map_for_each(marks, &analysis->marks)
		TABLE_ADD(analysis->report, table, cell_number(marks->first_time),
			  cell_number(marks->count), cell_number(marks->spans.count),
			  TALLY_CELLS(&marks->spans), cell_text(marks->text));
	table_sort(table, "total_ns");
}
