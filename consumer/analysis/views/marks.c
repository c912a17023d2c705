// SPDX-License-Identifier: MIT
/* The view `marks`, by their text. */
#include "consumer/analysis/views/view.h"

/* Marks that hold a counter would otherwise make memory follow the events. */
#define TEXTS_MAX 10000
#define FURTHER_TEXTS "[further texts]"

struct marks_view {
	struct view view;
	struct table *texts;
};

struct mark_sum {
	const char *text;
	u64 count;
	u64 first_time;
	struct tally spans;
};

static struct mark_sum *sum_of(struct marks_view *view, const void *text, size_t length, u64 time)
{
	struct map *rows = &view->texts->rows;
	struct mark_sum *sum;

	if (rows->count >= TEXTS_MAX && !map_find(rows, text, length)) {
		text = FURTHER_TEXTS;
		length = strlen(FURTHER_TEXTS);
	}
	sum = model_row(view->view.model, rows, text, length);
	if (sum && !sum->text)
		*sum = (struct mark_sum){ model_text(view->view.model, text, length), 0, time };
	return sum;
}

/* An instant, or a span as it begins. */
static void count_mark(void *self, const struct mark *mark)
{
	struct marks_view *view = self;
	struct mark_sum *sum;

	if (!mark->when.counts || !model_takes_task(view->view.model, mark->actor))
		return;
	sum = sum_of(view, mark->text, mark->length, mark->when.start);
	if (sum)
		sum->count++;
}

static void on_begun(void *self, struct mark *mark)
{
	count_mark(self, mark);
}

static void on_mark(void *self, const struct mark *mark)
{
	struct marks_view *view = self;
	struct mark_sum *sum;

	view_leaves_out(&view->view, &mark->when);
	if (!mark->when.counts || !model_takes_task(view->view.model, mark->actor))
		return;
	/* An end that came alone has a row only if it has a text. */
	if (mark->when.extent == EXTENT_HEADLESS && mark->nests)
		return;
	sum = sum_of(view, mark->text, mark->length, mark->when.end);
	if (sum && mark->when.extent == EXTENT_WHOLE)
		tally_add(&sum->spans, length_of(&mark->when), mark->when.end);
}

static void list_text(struct table *table, const struct who *task, const void *row)
{
	const struct mark_sum *sum = row;

	ADD_CELLS(table, cell_number(sum->first_time), cell_number(sum->count),
		  cell_number(sum->spans.count), TALLY_CELLS(&sum->spans), cell_text(sum->text));
}

static const struct table_type texts = {
	"marks",
	"Marks",
	"total_ns",
	COLUMNS({ "time", "First at", REPORT_TIME }, { "count", "Count", REPORT_COUNT },
		{ "spans", "Spans", REPORT_COUNT }, TALLY_COLUMNS, { "text", "Text", REPORT_TEXT }),
	ROWS(struct mark_sum, list_text),
};

static const char *start(struct view *base)
{
	struct marks_view *view = (struct marks_view *)base;

	view->texts = view_table(base, &texts);
	model_listen(base->model, instant, count_mark, view);
	model_listen(base->model, mark_begun, on_begun, view);
	model_listen(base->model, mark, on_mark, view);
	return NULL;
}

const struct view_type view_marks = { sizeof(struct marks_view), start };
