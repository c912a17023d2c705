// SPDX-License-Identifier: MIT
/* The view `power`: suspends, what ended each, and the wakeup sources that kept the machine up. */
#include "consumer/analysis/views/view.h"
#include "consumer/model/power/holds.h"

/* The interrupt that woke the machine is handled only once its driver has resumed. */
#define RESUME_NS (5 * NS_PER_SECOND)

struct suspend {
	u64 start;
	u64 end; /* or 0 */
	u64 slept_ns;
	const char *irq;
	const char *source;
};

struct wakeup_source {
	const char *name;
	u64 count;
	struct tally held;
	bool held_at_end;
};

struct power_view {
	struct view view;
	struct table *suspends;
	struct table *sources; /* or NULL */
	struct suspend *last; /* or NULL */
	struct holds holds;
};

static struct suspend *just_resumed(const struct power_view *view, u64 time)
{
	struct suspend *last = view->last;

	return last && (!last->end || time < last->end + RESUME_NS) ? last : NULL;
}

static void on_stop(void *self, const struct stop *stop)
{
	struct power_view *view = self;

	if (stop->kind != STOP_SUSPEND || stop->since > view->view.model->end)
		return;
	view->last = table_row(view->suspends, stop->since);
	if (!view->last)
		return;
	view->last->start = stop->since;
	view->last->end = stop->ends ? stop->time : 0;
	/* In some kinds of s2idle the clocks run on, and so show no sleep. */
	view->last->slept_ns = stop->slept_ns ? stop->slept_ns : stop->time - stop->since;
}

static void on_handling(void *self, const struct handling *handling)
{
	struct suspend *suspend = just_resumed(self, handling->when.start);
	const struct interrupt *interrupt = handling->interrupt;

	if (suspend && !suspend->irq && handling->when.start >= suspend->start &&
	    interrupt->kind == INTERRUPT_IRQ && !interrupt->is_timer && !interrupt->is_ipi)
		suspend->irq = interrupt->title;
}

static struct wakeup_source *source_of(struct power_view *view, const struct hold *hold)
{
	struct wakeup_source *source = NULL;

	if (hold->is_selected)
		source = table_row(view->sources, KEY_OF(hold->name));
	if (source)
		source->name = hold->name;
	return source;
}

static void on_hold_begun(void *self, const struct hold *hold)
{
	struct suspend *suspend = just_resumed(self, hold->when.start);
	struct wakeup_source *source = source_of(self, hold);

	if (suspend && !suspend->source)
		suspend->source = hold->name;
	if (source)
		source->count += hold->when.counts;
}

static void on_hold(void *self, const struct hold *hold)
{
	struct power_view *view = self;
	struct length length = length_in_window(view->view.model, &hold->when);
	struct wakeup_source *source = source_of(view, hold);

	if (!source)
		return;
	source->held_at_end = hold->is_open;
	if (length.ns && !view_leaves_out(&view->view, &hold->when))
		tally_add(&source->held, length, hold->when.end);
}

static bool is_in_window(const struct model *model, const struct suspend *suspend)
{
	return !suspend->end || suspend->end >= model->start;
}

static void list_suspend(struct table *table, const struct who *task, const void *row)
{
	const struct suspend *suspend = row;

	if (is_in_window(table->model, suspend))
		ADD_CELLS(table, cell_number(suspend->start),
			  cell_if(suspend->end, cell_ns(suspend->slept_ns, 0)),
			  cell_text(suspend->irq), cell_text(suspend->source));
}

static void list_source(struct table *table, const struct who *task, const void *row)
{
	const struct wakeup_source *source = row;

	if (source->count || source->held.count)
		ADD_CELLS(table, cell_text(source->name), cell_number(source->count),
			  TALLY_CELLS(&source->held),
			  cell_text(source->held_at_end ? "held" : NULL));
}

static void finish(struct view *base)
{
	struct power_view *view = (struct power_view *)base;
	const struct suspend *suspend;
	u64 total = 0;

	map_for_each(suspend, &view->suspends->rows)
		total += is_in_window(base->model, suspend) ? suspend->slept_ns : 0;
	if (view->last && is_in_window(base->model, view->last))
		view_note(base, "The machine was suspended for %s of %s.",
			  report_length(total).text,
			  report_length(base->report->end - base->report->start).text);
	else
		view_note(base, "The machine did not suspend.");
	if (!view->sources || !base->model->has.irqs)
		view_note(
			base,
			"For what wakes the machine and keeps it awake, record with -e default,power.");
	if (view->sources)
		holds_finish(&view->holds);
}

static const struct table_type suspends = {
	"power",
	"Suspends",
	COLUMNS({ "time", "Suspended at", REPORT_TIME }, { "suspended_ns", "For", REPORT_NS },
		{ "irq", "First IRQ after it", REPORT_TEXT },
		{ "source", "First wakeup source", REPORT_TEXT }),
	ROWS(struct suspend, list_suspend),
};

static const struct table_type sources = {
	"power.sources",
	"Wakeup sources held",
	"total_ns",
	COLUMNS({ "name", "Wakeup source", REPORT_TEXT }, { "count", "Taken", REPORT_COUNT },
		TALLY_COLUMNS, { "still_held", "At the end", REPORT_TEXT }),
	ROWS(struct wakeup_source, list_source),
};

static bool suspends_at_all(const struct model *model)
{
	for (size_t i = 0; i < model->stops.count; i++)
		if (model->stops.items[i].kind == STOP_SUSPEND)
			return true;
	return false;
}

static const char *start(struct view *base)
{
	struct power_view *view = (struct power_view *)base;
	struct model *model = base->model;
	bool has_sources;

	view->holds = (struct holds){ model, on_hold_begun, on_hold, view };
	has_sources = holds_follow(&view->holds);
	if (!has_sources && !suspends_at_all(model))
		return "-e power";
	view->suspends = view_table(base, &suspends);
	model_listen(model, stop, on_stop, view);
	model_listen(model, handling, on_handling, view);
	if (has_sources)
		view->sources = view_table(base, &sources);
	return NULL;
}

static void release(struct view *base)
{
	holds_release(&((struct power_view *)base)->holds);
}

const struct view_type view_power = { sizeof(struct power_view), start, finish, release };
