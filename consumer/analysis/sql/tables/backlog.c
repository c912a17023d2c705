// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/tables/backlog.h"

bool backlog_begin_row(struct backlog_scan *backlog, u64 time, int cpu, const struct task *task,
		       struct sql_cell cells[CONTEXT_COLUMNS])
{
	struct sql_scan *scan = &backlog->scan;

	if (!sql_bounds_hold(&scan->bounds, COLUMN_TIME, (s64)time) ||
	    !sql_bounds_take(&scan->bounds, cpu, task)) {
		backlog->told++;
		return false;
	}
	cells[COLUMN_TIME] = sql_integer((s64)time);
	cells[COLUMN_CPU] = sql_id(cpu);
	cells[COLUMN_TID] = sql_id(task->tid);
	cells[COLUMN_PID] = sql_id(task->pid);
	cells[COLUMN_COMM] = sql_comm(task);
	cells[COLUMN_CGROUP] = sql_scan_uses(scan, COLUMN_CGROUP) ? sql_cgroup(scan->input, task) :
								    sql_string(NULL);
	return true;
}

void backlog_put(struct backlog_scan *backlog, const struct sql_cell *cells)
{
	const struct sql_cell rowid = sql_integer(++backlog->told);

	backlog->rows.fd = -1;
	sql_pack(&backlog->rows, &rowid);
	for (int i = 0; i < backlog->scan.table->column_count; i++)
		if (sql_scan_uses(&backlog->scan, i))
			sql_pack(&backlog->rows, &cells[i]);
}

static void on_loss(void *self, const struct rubato_item *item)
{
	struct backlog_scan *backlog = self;

	/* A loss on any CPU breaks the intervals of all. */
	if (item->kind == RUBATO_ITEM_DAMAGE ||
	    item->stamp.time >= backlog->model->selector.selection->since)
		sql_input_note(backlog->scan.input, item);
}

int backlog_make_model(struct backlog_scan *backlog)
{
	const struct sql_request *request = &backlog->scan.input->request;
	int ret = model_new(request->trace, request->selection, &backlog->texts, &backlog->model);

	if (ret)
		return ret;
	model_listen(backlog->model, loss, on_loss, backlog);
	return 0;
}

int backlog_start_model(struct backlog_scan *backlog)
{
	return model_prepare_run(backlog->model, &backlog->everything, &backlog->reader);
}

static int end_model(struct backlog_scan *backlog)
{
	int ret = model_finish(backlog->model);

	model_forget_all(backlog->model);
	return ret ?: backlog->model->failure;
}

static int feed_model(struct backlog_scan *backlog)
{
	const struct rubato_item *item;
	int ret;

	if (unlikely(sql_scan_is_interrupted(&backlog->scan)))
		return -EINTR;
	if (backlog->has_enough && backlog->has_enough(backlog)) {
		rubato_reader_free(TAKE(backlog->reader));
		return 0;
	}
	ret = rubato_reader_next(backlog->reader, &item);
	if (ret < 0)
		return ret;
	if (ret)
		return model_feed(backlog->model, item);
	ret = end_model(backlog);
	rubato_reader_free(TAKE(backlog->reader));
	return ret;
}

int backlog_next(struct sql_scan *scan)
{
	struct backlog_scan *backlog = (struct backlog_scan *)scan;
	struct sql_cell rowid;
	const char *at;
	int ret = 0;

	if (backlog->taken == backlog->rows.length) {
		backlog->taken = 0;
		backlog->rows.length = 0;
	}
	while (!ret && !backlog->rows.length && backlog->reader)
		ret = feed_model(backlog);
	if (ret)
		return ret;
	if (backlog->rows.failure || scan->space.failure || scan->input->stacks.failed)
		return -ENOMEM;
	if (!backlog->rows.length)
		return 0;
	at = sql_unpack(backlog->rows.data + backlog->taken, &rowid);
	for (int i = 0; i < scan->table->column_count; i++)
		if (sql_scan_uses(scan, i))
			at = sql_unpack(at, &backlog->cells[i]);
	backlog->taken = at - backlog->rows.data;
	scan->rowid = rowid.integer;
	return 1;
}

int backlog_get(struct sql_scan *scan, int column, struct sql_cell *cell)
{
	*cell = ((struct backlog_scan *)scan)->cells[column];
	return 0;
}

void backlog_release(struct sql_scan *scan)
{
	struct backlog_scan *backlog = (struct backlog_scan *)scan;

	rubato_reader_free(backlog->reader);
	model_free(backlog->model);
	map_release(&backlog->texts);
	outbuf_release(&backlog->rows);
}
