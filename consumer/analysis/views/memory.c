// SPDX-License-Identifier: MIT
/* The view `memory`: the time that tasks lost for want of memory, and those that were killed. */
#include "consumer/analysis/views/view.h"

enum loss {
	LOSS_RECLAIM,
	LOSS_FAULT,
	LOSS_SWAP,
	LOSS_LIMIT,
	LOSS_DIRTY,
	LOSSES
};

struct memory_view {
	struct view view;
	struct table *tasks;
	struct table *cgroups;
	struct table *causes;
	struct table *kills;
};

struct lost_time {
	const char *cgroup;
	struct length total;
	struct length by_loss[LOSSES];
};

struct pressure {
	enum loss loss;
	struct tally time;
	u64 samples;
};

/* LOSSES if it has nothing to do with memory. */
static enum loss loss_of(enum reason reason)
{
	switch (reason) {
	case REASON_FAULT:
		return LOSS_FAULT;
	case REASON_SWAP:
		return LOSS_SWAP;
	case REASON_MEMORY_LIMIT:
		return LOSS_LIMIT;
	case REASON_DIRTY:
		return LOSS_DIRTY;
	default:
		return LOSSES;
	}
}

static void add_time(struct lost_time *time, const char *cgroup, enum loss loss,
		     struct length length)
{
	if (!time)
		return;
	time->cgroup = cgroup;
	length_add(&time->total, length);
	length_add(&time->by_loss[loss], length);
}

static struct pressure *cause_of(struct memory_view *view, struct actor *actor, enum loss loss)
{
	struct pressure *cause = task_row(view->causes, actor, loss);

	if (cause)
		cause->loss = loss;
	return cause;
}

static void count_wait(struct memory_view *view, const struct wait *wait, enum loss loss)
{
	struct length length = view_wait_length(&view->view, wait);
	const char *cgroup;
	struct pressure *cause;

	if (!length.ns)
		return;
	cgroup = model_cgroup(view->view.model, wait->actor);
	add_time(task_row(view->tasks, wait->actor, KEY_OF(cgroup)), cgroup, loss, length);
	add_time(table_row(view->cgroups, KEY_OF(cgroup)), cgroup, loss, length);
	cause = cause_of(view, wait->actor, loss);
	if (cause)
		tally_add(&cause->time, length, wait->when.end);
}

static void on_settled(void *self, const struct settled *settled)
{
	enum loss loss = loss_of(settled->wait->reason);

	/* Reclaim is counted whole, with the waits in it. */
	if (loss != LOSSES && !settled->wait->within_reclaim)
		count_wait(self, settled->wait, loss);
}

static void on_reclaim(void *self, const struct wait *wait)
{
	count_wait(self, wait, wait->reclaim == RECLAIM_CGROUP ? LOSS_LIMIT : LOSS_RECLAIM);
}

static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct memory_view *view = self;
	struct pressure *cause;
	enum loss loss;

	if (!event->counts || !event->actor || !event->actor->selected)
		return;
	loss = loss_of(model_reason_of_sample(view->view.model, event->item));
	cause = loss != LOSSES ? cause_of(view, event->actor, loss) : NULL;
	if (cause)
		cause->samples++;
}

static void on_kill(void *self, const struct kill *kill)
{
	struct memory_view *view = self;

	if (!kill->selected || kill->time < view->view.model->start)
		return;
	ADD_CELLS(view->kills, TASK_CELLS(&kill->victim), cell_text(kill->cgroup),
		  cell_number(kill->time), cell_if(kill->bytes, cell_number(kill->bytes)),
		  cell_text(kill->author.comm), cell_text(kill->note.phrase));
}

#define TIME_COLUMNS                                                                         \
	{ "cgroup", "Cgroup", REPORT_TEXT }, { "total_ns", "Total", REPORT_NS },             \
		{ "reclaim_ns", "Reclaim", REPORT_NS }, { "fault_ns", "Faults", REPORT_NS }, \
		{ "swap_ns", "Swap", REPORT_NS }, { "limit_ns", "At a limit", REPORT_NS },   \
	{                                                                                    \
		"dirty_ns", "Dirty pages", REPORT_NS                                         \
	}
#define TIME_CELLS(time)                                                                           \
	cell_text((time)->cgroup), cell_length((time)->total),                                     \
		cell_length((time)->by_loss[LOSS_RECLAIM]),                                        \
		cell_length((time)->by_loss[LOSS_FAULT]), cell_length((time)->by_loss[LOSS_SWAP]), \
		cell_length((time)->by_loss[LOSS_LIMIT]), cell_length((time)->by_loss[LOSS_DIRTY])

static void list_time(struct table *table, const struct who *task, const void *row)
{
	const struct lost_time *time = row;

	if (task)
		ADD_CELLS(table, TASK_CELLS(task), TIME_CELLS(time));
	else
		ADD_CELLS(table, TIME_CELLS(time));
}

static void list_cause(struct table *table, const struct who *task, const void *row)
{
	static const char *const names[LOSSES] = {
		[LOSS_RECLAIM] = "reclaim",    [LOSS_FAULT] = "fault", [LOSS_SWAP] = "swap",
		[LOSS_LIMIT] = "memory-limit", [LOSS_DIRTY] = "dirty",
	};
	const struct pressure *cause = row;

	ADD_CELLS(table, TASK_CELLS(task), cell_text(names[cause->loss]),
		  cell_number(cause->time.count), TALLY_CELLS(&cause->time),
		  cell_if(cause->samples, cell_number(cause->samples)));
}

static const struct table_type tasks = {
	"memory",
	"Time lost to memory by task",
	"total_ns",
	COLUMNS(TASK_COLUMNS, TIME_COLUMNS),
	ROWS(struct lost_time, list_time),
};

static const struct table_type cgroups = {
	"memory.cgroups", "Time lost to memory by cgroup",   "total_ns", COLUMNS(TIME_COLUMNS),
	.detail = true,	  ROWS(struct lost_time, list_time),
};

static const struct table_type causes = {
	"memory.causes",
	"Stalls for memory",
	"total_ns",
	COLUMNS(TASK_COLUMNS, { "cause", "Cause", REPORT_TEXT }, { "count", "Times", REPORT_COUNT },
		TALLY_COLUMNS, { "samples", "Samples", REPORT_COUNT }),
	.detail = true,
	ROWS(struct pressure, list_cause),
};

static const struct table_type kills = {
	"memory.kills",
	"Killed for want of memory",
	NULL,
	COLUMNS(TASK_COLUMNS, { "cgroup", "Cgroup", REPORT_TEXT }, { "time", "At", REPORT_TIME },
		{ "bytes", "Resident", REPORT_BYTES }, { "allocator", "Asked for by", REPORT_TEXT },
		{ "why", "Why", REPORT_TEXT }),
	.detail = true,
};

static const char *start(struct view *base)
{
	struct memory_view *view = (struct memory_view *)base;
	struct model *model = base->model;

	if (!model->has.reclaim && !model->has.wait_stacks &&
	    !model_has(model, "oom:mark_victim", NULL) &&
	    !model_has(model, "writeback:balance_dirty_pages", NULL))
		return "-e explain";
	view->tasks = view_task_table(base, &tasks);
	view->cgroups = view_table(base, &cgroups);
	view->causes = view_task_table(base, &causes);
	view->kills = view_table(base, &kills);
	model->parts |= PART_ABSENCES;
	model_listen(model, settled, on_settled, view);
	model_listen(model, reclaim, on_reclaim, view);
	model_listen(model, kill, on_kill, view);
	model_on(model, "rubato:sample", NULL, on_sample, view);
	if (!model->has.reclaim || !model->has.wait_stacks || !model->has.all_calls)
		view_note(base, "Some kinds of stall may be missing: record with -e explain.");
	return NULL;
}

const struct view_type view_memory = { sizeof(struct memory_view), start };
