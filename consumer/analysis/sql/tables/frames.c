// SPDX-License-Identifier: MIT
/* The table `frames`: those that programs name `frame`, and the displays'. */
#include "consumer/analysis/sql/tables/backlog.h"
#include "consumer/model/graphics/frames.h"

enum {
	FRAME_NAME = CONTEXT_COLUMNS,
	FRAME_DURATION,
	FRAME_END_TIME,
	FRAME_DELAY,
	FRAME_INTERVAL,
	FRAME_LONG,
	FRAME_COLUMNS
};

static const struct sql_column columns[FRAME_COLUMNS] = {
	CONTEXT_COLUMN_LIST,
	[FRAME_NAME] = { "name", SQL_TEXT },
	[FRAME_DURATION] = { "duration", SQL_INTEGER },
	[FRAME_END_TIME] = { "end_time", SQL_INTEGER },
	[FRAME_DELAY] = { "delay", SQL_INTEGER },
	[FRAME_INTERVAL] = { "interval", SQL_INTEGER },
	[FRAME_LONG] = { "long", SQL_INTEGER },
};

static void on_frame(void *self, const struct shown_frame *frame)
{
	static const struct task nobody = { .tid = -1, .pid = -1 };
	struct backlog_scan *backlog = self;
	struct sql_cell cells[FRAME_COLUMNS];

	if (frame->when.extent != EXTENT_WHOLE || !frame_counts(backlog->model, frame))
		return;
	if (!backlog_begin_row(backlog, frame->when.start, -1,
			       frame->actor ? &frame->actor->task : &nobody, cells))
		return;
	cells[FRAME_NAME] = sql_string(frame->series->name);
	cells[FRAME_DURATION] = sql_integer((s64)when_length(&frame->when));
	cells[FRAME_END_TIME] = sql_integer((s64)frame->when.end);
	cells[FRAME_DELAY] = sql_integer((s64)frame->delay_ns);
	cells[FRAME_INTERVAL] = sql_integer_if(frame->interval_ns, (s64)frame->interval_ns);
	cells[FRAME_LONG] = sql_integer(frame_is_long(frame));
	backlog_put(backlog, cells);
}

static int start(struct sql_scan *scan)
{
	struct backlog_scan *backlog = (struct backlog_scan *)scan;
	int ret = backlog_make_model(backlog);

	if (ret)
		return ret;
	model_listen(backlog->model, frame, on_frame, backlog);
	return backlog_start_model(backlog);
}

BACKLOG_TABLE(frames, columns, start, .has_context = true);
