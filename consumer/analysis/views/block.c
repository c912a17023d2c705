// SPDX-License-Identifier: MIT
/* The view `block`: requests, counted as /sys/block/DISK/stat counts them. */
#include "consumer/analysis/views/view.h"

struct block_view {
	struct view view;
	struct table *disks;
	struct table *tasks;
	struct table *worst;
};

struct sums {
	u32 device;
	const char *operation;
	u64 bytes;
	u64 errors;
	struct tally time;
};

struct disk {
	struct sums sums;
	struct histogram spread;
};

/* clang-format off */
#define DISK_COLUMNS { "device", "Disk", REPORT_TEXT }, { "operation", "Operation", REPORT_TEXT }
#define DISK_CELLS(model, row) \
	cell_text(system_disk_name(model, (row)->device)), cell_text((row)->operation)
#define SUM_COLUMNS \
	{ "count", "Requests", REPORT_COUNT }, { "bytes", "Bytes", REPORT_BYTES }, \
	{ "errors", "Errors", REPORT_COUNT }
#define SUM_CELLS(row) \
	cell_number((row)->time.count), cell_number((row)->bytes), cell_number((row)->errors)
/* clang-format on */

static void add(struct sums *row, const struct request *request, u32 device)
{
	if (!row)
		return;
	row->device = device;
	row->operation = request->transfer.operation;
	row->bytes += request->transfer.bytes;
	row->errors += request->failed;
	for (u32 part = 0; part < request->parts; part++)
		tally_add(&row->time, length_of(&request->when), request->when.end);
}

static void add_to_disk(struct table *disks, const struct request *request, u32 device)
{
	struct disk *disk = table_row(disks, device, KEY_OF(request->transfer.operation));

	if (!disk)
		return;
	add(&disk->sums, request, device);
	if (histogram_add(&disk->spread, when_length(&request->when), request->parts))
		model_fail(disks->model, -ENOMEM);
}

static void on_request(void *self, const struct request *request)
{
	const struct transfer *transfer = &request->transfer;
	u64 operation = KEY_OF(transfer->operation);
	struct actor *actor = request->actor;
	struct block_view *view = self;
	struct model *model = view->view.model;

	if (view_leaves_out(&view->view, &request->when) || request->when.extent != EXTENT_WHOLE)
		return;
	if (!request->when.counts || !model_takes_task(model, actor))
		return;
	add_to_disk(view->disks, request, transfer->device);
	if (request->front != transfer->device)
		add_to_disk(view->disks, request, request->front);
	if (actor && !actor_is_idle(actor))
		add(task_row(view->tasks, actor, transfer->device, operation), request,
		    transfer->device);
	if (table_may_keep(view->worst->output, transfer->duration))
		ADD_CELLS(view->worst, DISK_CELLS(model, transfer), cell_number(transfer->bytes),
			  cell_length(length_of(&request->when)), cell_number(request->when.start),
			  cell_text(actor && !actor_is_idle(actor) ? actor->who.comm : NULL));
}

static void list_disk(struct table *table, const struct who *task, const void *row)
{
	const struct disk *disk = row;

	ADD_CELLS(table, DISK_CELLS(table->model, &disk->sums), SUM_CELLS(&disk->sums),
		  SPREAD_CELLS(&disk->spread, &disk->sums.time));
}

static void release_disk(void *row)
{
	histogram_release(&((struct disk *)row)->spread);
}

static void list_task(struct table *table, const struct who *task, const void *row)
{
	const struct sums *sum = row;

	ADD_CELLS(table, TASK_CELLS(task), DISK_CELLS(table->model, sum), SUM_CELLS(sum),
		  TALLY_CELLS(&sum->time));
}

static const struct table_type disks = {
	"block",
	"Block requests",
	"total_ns",
	COLUMNS(DISK_COLUMNS, SUM_COLUMNS, SPREAD_COLUMNS),
	ROWS(struct disk, list_disk),
	.release = release_disk,
};

static const struct table_type tasks = {
	"block.tasks",	"Block requests by the task that queued them",
	"total_ns",	COLUMNS(TASK_COLUMNS, DISK_COLUMNS, SUM_COLUMNS, TALLY_COLUMNS),
	.detail = true, ROWS(struct sums, list_task),
};

static const struct table_type worst = {
	"block.worst",
	"Slowest block requests",
	"duration_ns",
	COLUMNS(DISK_COLUMNS, { "bytes", "Bytes", REPORT_BYTES },
		{ "duration_ns", "Took", REPORT_NS }, { "time", "Issued at", REPORT_TIME },
		{ "comm", "Queued by", REPORT_TEXT }),
	.detail = true,
	.top = 20,
};

static const char *start(struct view *base)
{
	struct block_view *view = (struct block_view *)base;

	if (!base->model->has.requests)
		return "-e span:block";
	view->disks = view_table(base, &disks);
	view->tasks = view_task_table(base, &tasks);
	view->worst = view_table(base, &worst);
	model_listen(base->model, request, on_request, view);
	return NULL;
}

const struct view_type view_block = { sizeof(struct block_view), start };
