// SPDX-License-Identifier: MIT
/* The view `locks`: waits by lock and caller. Threads of one name share their rows. */
#include "consumer/analysis/profile/site.h"
#include "consumer/analysis/views/view.h"
#include "consumer/model/files/files.h"
#include "consumer/model/kept_stack.h"

struct locks_view {
	struct view view;
	struct table *callers;
	struct table *holders;
	struct table *spins;
	struct stacks stacks;
	struct place place; /* of each actor's last_wait */
};

/* Either may be NULL. */
struct party {
	const char *comm;
	const char *function;
};

struct lock_waits {
	const char *lock;
	struct party waiter;
	struct party holder; /* in a caller's row, the one behind most of the time */
	u64 holder_ns;
	struct tally time;
};

struct last_wait {
	const char *lock;
	struct party holder;
	u64 start;
	u64 end;
};

struct lock_spins {
	const char *lock;
	struct party spinner;
	u64 samples;
};

static const char *function_in(struct locks_view *view, const struct rubato_item *item)
{
	const struct frame *function;
	const struct path *path;
	struct trail trail;

	trail_start(&view->stacks, &trail, "");
	if (!trail_add_stack(&view->stacks, &trail, item))
		return NULL;
	path = stacks_path(&view->stacks, &trail);
	function = path ? path_site(&view->stacks, path).function : NULL;
	if (!function || function->kind != FRAME_USER)
		return NULL;
	return model_string(view->view.model, function->name);
}

static const char *function_of(struct locks_view *view, const struct kept_stack *stack)
{
	struct rubato_item item;

	if (!stack)
		return NULL;
	item = kept_stack_item(stack);
	return function_in(view, &item);
}

static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct locks_view *view = self;
	struct lock_spins *spins;
	struct party spinner;
	const char *lock;

	if (!event->counts || !event->actor || !event->actor->selected)
		return;
	lock = model_lock_of_sample(view->view.model, event->item);
	if (!lock)
		return;
	spinner = (struct party){ event->actor->who.comm, function_in(view, event->item) };
	spins = table_row(view->spins, KEY_OF(lock), KEY_OF(spinner.comm),
			  KEY_OF(spinner.function));
	if (spins)
		*spins = (struct lock_spins){ lock, spinner, spins->samples + 1 };
}

/* In a queue, the waker has spent most of the time waiting too, and its holder is the true one. */
static struct party find_holder(struct locks_view *view, const struct settled *settled)
{
	const struct wait *wait = settled->wait;
	const struct actor *waker = actor_find(view->view.model, &wait->waker.task);
	const struct last_wait *last = waker ? actor_data(waker, view->place) : NULL;
	const struct when *when = &wait->when;

	if (!wait->waker.task.comm)
		return (struct party){ 0 };
	if (last && last->lock == wait->note.subject && last->end <= when->end &&
	    overlap(last->start, last->end, when->start, when->end) > when_length(when) / 2)
		return last->holder;
	return (struct party){ wait->waker.task.comm, function_of(view, settled->waker_stack) };
}

static void on_settled(void *self, const struct settled *settled)
{
	const struct wait *wait = settled->wait;
	struct locks_view *view = self;
	struct lock_waits key, *waits;
	struct last_wait *last;
	struct length length;

	if (wait->intent != INTENT_LOCK || wait->kind == WAIT_RUNNABLE)
		return;
	key = (struct lock_waits){ wait->note.subject, .holder = find_holder(view, settled) };
	last = actor_data(wait->actor, view->place);
	*last = (struct last_wait){ key.lock, key.holder, wait->when.start, wait->when.end };
	length = view_wait_length(&view->view, wait);
	if (!length.ns)
		return;
	key.waiter = (struct party){ wait->actor->who.comm, function_of(view, settled->stack) };
	waits = table_row(view->holders, KEY_OF(key.lock), KEY_OF(key.waiter.comm),
			  KEY_OF(key.waiter.function), KEY_OF(key.holder.comm),
			  KEY_OF(key.holder.function));
	if (!waits)
		return;
	if (!waits->time.count)
		*waits = key;
	tally_add(&waits->time, length, wait->when.end);
}

static void list_waits(struct table *table, const struct who *task, const void *row)
{
	const struct lock_waits *waits = row;

	ADD_CELLS(table, cell_text(waits->lock), cell_text(waits->waiter.comm),
		  cell_text(waits->waiter.function), cell_number(waits->time.count),
		  TALLY_CELLS(&waits->time), cell_text(waits->holder.comm),
		  cell_text(waits->holder.function));
}

static void list_spins(struct table *table, const struct who *task, const void *row)
{
	const struct lock_spins *spins = row;

	ADD_CELLS(table, cell_text(spins->lock), cell_text(spins->spinner.comm),
		  cell_text(spins->spinner.function), cell_number(spins->samples));
}

static const struct table_type spins = {
	"locks.spins",
	"Spinning for the kernel's locks",
	"samples",
	COLUMNS({ "lock", "Lock", REPORT_TEXT }, { "comm", "Task", REPORT_TEXT },
		{ "function", "In", REPORT_TEXT }, { "samples", "Samples", REPORT_COUNT }),
	.detail = true,
	ROWS(struct lock_spins, list_spins),
};

#define LOCK_WAITS                                                                             \
	"total_ns",                                                                            \
		COLUMNS({ "lock", "Lock", REPORT_TEXT }, { "comm", "Task", REPORT_TEXT },      \
			{ "function", "In", REPORT_TEXT }, { "count", "Waits", REPORT_COUNT }, \
			TALLY_COLUMNS, { "holder", "Holder", REPORT_TEXT },                    \
			{ "holder_function", "Released in", REPORT_TEXT }),                    \
		ROWS(struct lock_waits, list_waits)

static const struct table_type callers = { "locks", "Waits for locks", LOCK_WAITS };
static const struct table_type holders = { "locks.holders", "Waits for locks by holder", LOCK_WAITS,
					   .detail = true };

static const char *start(struct view *base)
{
	struct locks_view *view = (struct locks_view *)base;
	struct model *model = base->model;

	view->stacks = STACKS_INIT;
	if (!model->has.switches || !model->has.wakeups)
		return "-e explain";
	if (!model->has.wait_stacks && !model_has(model, "syscalls:sys_enter_futex*", NULL) &&
	    !model_has(model, "lock:contention_begin", NULL))
		return "-e explain";
	view->callers = view_table(base, &callers);
	view->holders = view_table(base, &holders);
	view->spins = view_table(base, &spins);
	model_on(model, "rubato:sample", NULL, on_sample, view);
	view->place = model_reserve(model, sizeof(struct last_wait), 0);
	files_follow(model);
	model->parts |= PART_ABSENCES;
	model_listen(model, settled, on_settled, view);
	return NULL;
}

static void finish(struct view *base)
{
	struct locks_view *view = (struct locks_view *)base;
	const struct lock_waits *part;

	if (view->stacks.failed)
		model_fail(base->model, -ENOMEM);
	map_for_each(part, &view->holders->rows) {
		struct lock_waits *sum = table_row(view->callers, KEY_OF(part->lock),
						   KEY_OF(part->waiter.comm),
						   KEY_OF(part->waiter.function));

		if (!sum)
			return;
		sum->lock = part->lock;
		sum->waiter = part->waiter;
		tally_merge(&sum->time, &part->time);
		/* A wait that timed out has no holder. */
		if (part->holder.comm && part->time.total.ns > sum->holder_ns) {
			sum->holder = part->holder;
			sum->holder_ns = part->time.total.ns;
		}
	}
}

static void release(struct view *base)
{
	cleanup_stacks(&((struct locks_view *)base)->stacks);
}

const struct view_type view_locks = { sizeof(struct locks_view), start, finish, release };
