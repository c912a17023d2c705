// SPDX-License-Identifier: MIT
/* The view `power`: suspends, what ended each, and the wakeup sources that kept the machine up. */
#include "consumer/analysis/report/analysis.h"

/* The interrupt that woke the machine is handled only once its driver has resumed. */
#define RESUME_NS (5 * NS_PER_SECOND)

struct suspend {
	u64 start;
	u64 end; /* or 0 */
	u64 slept_before;
	u64 slept_ns;
	const struct interrupt *interrupt;
	const char *source;
};

struct wakeup_source {
	const char *name;
	u64 count;
	u64 since; /* or 0 */
	u64 error;
	struct tally held;
};

static struct suspend *last_suspend(const struct analysis *analysis)
{
	return row_find(&analysis->suspends, MAP_KEY(analysis->suspends.count - 1));
}

static struct suspend *just_resumed(const struct analysis *analysis, u64 time)
{
	struct suspend *suspend = last_suspend(analysis);

	return suspend && (!suspend->end || time - suspend->end < RESUME_NS) ? suspend : NULL;
}

void on_suspend(struct analysis *analysis, const struct event *event)
{
	bool suspended = event_number(event, 0);
	u64 slept = event_number(event, 1);
	struct suspend *suspend;
	struct cpu *cpu;

	if (suspended == analysis->suspended)
		return;
	for_each_cpu(cpu, analysis)
		frequency_account(analysis, cpu, event->time);
	analysis->suspended = suspended;
	if (suspended) {
		window_interrupt(analysis, event->time);
		if (ROW(analysis, suspends, suspend, analysis->suspends.count))
			*suspend = (struct suspend){ .start = event->time, .slept_before = slept };
		return;
	}
	window_resume(analysis, event->time);
	suspend = last_suspend(analysis);
	suspend->end = event->time;
	suspend->slept_ns = slept - MIN(suspend->slept_before, slept);
}

void power_note_interrupt(struct analysis *analysis, const struct interrupt *interrupt, u64 time)
{
	struct suspend *suspend = just_resumed(analysis, time);

	if (suspend && !suspend->interrupt && !interrupt->is_timer && !interrupt->is_ipi)
		suspend->interrupt = interrupt;
}

static void release(struct analysis *analysis, struct wakeup_source *source, u64 time, u64 error)
{
	struct length length = { within_window(analysis, source->since, time),
				 error_sum(source->error, error) };

	if (source->since && length.ns && gaps_cross(&analysis->gaps, source->since, time))
		analysis->left_out[VIEW_power]++;
	else if (source->since && length.ns)
		tally_add(&source->held, length, time);
	source->since = 0;
}

void on_wakeup_source(struct analysis *analysis, const struct event *event)
{
	const char *name = event_text(analysis, event, 0);
	struct suspend *suspend = just_resumed(analysis, event->time);
	struct wakeup_source *source;

	if (!ROW(analysis, wakeup_sources, source, KEY_OF(name)))
		return;
	source->name = name;
	release(analysis, source, event->time, event->error);
	if (!event->binding->variant)
		return;
	if (suspend && !suspend->source)
		suspend->source = name;
	if (!event->chosen)
		return;
	source->count += event->time >= analysis->start;
	source->since = event->time;
	source->error = event->error;
}

static void list_suspends(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "time", "Suspended at", REPORT_TIME },
		{ "suspended_ns", "For", REPORT_NS },
		{ "irq", "First IRQ after it", REPORT_TEXT },
		{ "source", "First wakeup source", REPORT_TEXT },
	};
	struct report_table *table = TABLE_NEW(view, "power", "Suspends", columns);
	struct report *report = analysis->report;
	const struct suspend *suspend;
	u64 total = 0;

	map_for_each(suspend, &analysis->suspends) {
		if (suspend->end && suspend->end < analysis->start)
			continue;
		total += suspend->slept_ns;
		TABLE_ADD(report, table, cell_number(suspend->start),
			  cell_if(suspend->end, cell_ns(suspend->slept_ns, 0)),
			  cell_text(suspend->interrupt ?
					    interrupt_title(analysis, suspend->interrupt) :
					    NULL),
			  cell_text(suspend->source));
	}
	if (table->row_count)
		report_note(report, &view->notes, "The machine was suspended for %s of %s.",
			    report_length(total).text,
			    report_length(report->end - report->start).text);
	else
		report_note(report, &view->notes, "The machine did not suspend.");
}

void view_power(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "name", "Wakeup source", REPORT_TEXT },
		{ "count", "Taken", REPORT_COUNT },
		TALLY_COLUMNS,
		{ "still_held", "At the end", REPORT_TEXT },
	};
	struct wakeup_source *source;
	struct report_table *table;

	if (!analysis->suspends.count && !analysis->has[EVENT_WAKEUP_SOURCE]) {
		view->needs = "-e power";
		return;
	}
	list_suspends(analysis, view);
	if (!analysis->has[EVENT_WAKEUP_SOURCE] || !analysis->has[EVENT_IRQ])
		report_note(
			analysis->report, &view->notes,
			"For what wakes the machine and keeps it awake, record with -e default,power.");
	if (!analysis->has[EVENT_WAKEUP_SOURCE])
		return;
	table = TABLE_NEW(view, "power.sources", "Wakeup sources held", columns);
	map_for_each(source, &analysis->wakeup_sources) {
		bool held = source->since;

		release(analysis, source, analysis->end, 0);
		if (source->count || source->held.count)
			TABLE_ADD(analysis->report, table, cell_text(source->name),
				  cell_number(source->count), TALLY_CELLS(&source->held),
				  cell_text(held ? "held" : NULL));
	}
	table_sort(table, "total_ns");
}
