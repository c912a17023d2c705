// SPDX-License-Identifier: MIT
/* The view `wakeup`: how long woken tasks took to run. */
#include "consumer/analysis/report/analysis.h"

static size_t bucket_of(u64 ns)
{
	int shift = MAX(63 - __builtin_clzll(ns | 1) - LATENCY_STEP_BITS, 0);

	return ((size_t)shift << LATENCY_STEP_BITS) + (ns >> shift);
}

static u64 bucket_start(size_t bucket)
{
	size_t shift = MAX(bucket >> LATENCY_STEP_BITS, 1) - 1;

	return (u64)(bucket - (shift << LATENCY_STEP_BITS)) << shift;
}

/* From a microsecond up, each of the histogram's rows is twice as wide as the last. */
static size_t row_of(u64 ns)
{
	return ns < US ? 0 : 64 - __builtin_clzll(ns / US);
}

void wakeup_account(struct analysis *analysis, struct actor *actor, const struct event *event)
{
	const struct wait *wait = &actor->wait;
	struct length length = { wait->end - wait->start, wait->error };

	if (!actor->selected || !event->cpu->selected || event->time < analysis->start ||
	    !(event->chosen || actor->wake_chosen))
		return;
	tally_add(&actor->wakeups, length, event->time);
	tally_add(&analysis->wakeups, length, event->time);
	analysis->latencies[bucket_of(length.ns)]++;
	analysis->latency_rows[row_of(length.ns)]++;
	worst_offer(&analysis->worst_wakeups,
		    (struct worst_case){ length, wait->start, actor, event->actor,
					 event->cpu->number });
}

/* The middle of its bucket, which is within 0.4%. */
static struct report_cell percentile(const struct analysis *analysis, u64 per_mille)
{
	const struct tally *all = &analysis->wakeups;
	u64 rank = (all->count * per_mille + 999) / 1000, seen = 0, ns;
	size_t bucket = 0;

	while ((seen += analysis->latencies[bucket]) < rank)
		bucket++;
	ns = bucket_start(bucket) + (bucket_start(bucket + 1) - bucket_start(bucket)) / 2;
	return cell_ns(MIN(ns, all->max.ns), cell_mean(all).error_ns);
}

static void list_percentiles(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "count", "Wakeups", REPORT_COUNT }, { "mean_ns", "Mean", REPORT_NS },
		{ "p50_ns", "Median", REPORT_NS },    { "p90_ns", "90%", REPORT_NS },
		{ "p99_ns", "99%", REPORT_NS },	      { "p999_ns", "99.9%", REPORT_NS },
		{ "max_ns", "Longest", REPORT_NS },
	};
	struct report_table *table = TABLE_NEW(view, "wakeup", "Time from wakeup to running",
					       columns);
	const struct tally *all = &analysis->wakeups;

	if (all->count)
		TABLE_ADD(analysis->report, table, cell_number(all->count), cell_mean(all),
			  percentile(analysis, 500), percentile(analysis, 900),
			  percentile(analysis, 990), percentile(analysis, 999),
			  cell_length(all->max));
}

static void list_histogram(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "from_ns", "From", REPORT_NS },
		{ "below_ns", "Below", REPORT_NS },
		{ "count", "Wakeups", REPORT_COUNT },
		{ "percent", "Share", REPORT_PERCENT },
	};
	struct report_table *table = TABLE_NEW(view, "wakeup.histogram", "Wakeups by latency",
					       columns);
	const u64 *counts = analysis->latency_rows;
	u64 all = analysis->wakeups.count, seen = 0;

	table->whole = table->detail = true;
	for (size_t row = 0; seen < all; row++)
		if ((seen += counts[row]))
			TABLE_ADD(analysis->report, table, cell_ns(row ? US << (row - 1) : 0, 0),
				  cell_ns(US << row, 0), cell_number(counts[row]),
				  cell_percent(counts[row], all));
}

static void list_worst(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		ACTOR_COLUMNS,
		{ "latency_ns", "Latency", REPORT_NS },
		{ "time", "Woken at", REPORT_TIME },
		{ "cpu", "CPU", REPORT_ID },
		{ "after_comm", "Ran after", REPORT_TEXT },
	};
	struct report_table *table = TABLE_NEW(view, "wakeup.worst", "Slowest wakeups", columns);

	for (size_t i = 0; i < analysis->worst_wakeups.count; i++) {
		const struct worst_case *worst = &analysis->worst_wakeups.items[i];
		const struct actor *before = worst->subject;

		TABLE_ADD(analysis->report, table, ACTOR_CELLS(worst->actor),
			  cell_length(worst->length), cell_number(worst->time),
			  cell_number(worst->number), cell_text(before ? before->comm : NULL));
	}
}

static void list_tasks(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		ACTOR_COLUMNS,
		{ "count", "Wakeups", REPORT_COUNT },
		TALLY_COLUMNS,
	};
	struct report_table *table = TABLE_NEW(view, "wakeup.tasks", "Wakeup latency by task",
					       columns);
	const struct actor *actor;

	table->detail = true;
	map_for_each(actor, &analysis->actors)
		if (actor->wakeups.count)
			TABLE_ADD(analysis->report, table, ACTOR_CELLS(actor),
				  cell_number(actor->wakeups.count), TALLY_CELLS(&actor->wakeups));
	table_sort(table, "max_ns");
}

void view_wakeup(struct analysis *analysis, struct report_view *view)
{
	if (!analysis->has[EVENT_SWITCH] || !analysis->has[EVENT_WAKE]) {
		view->needs = "-e sched_switch,sched_waking";
		return;
	}
	list_percentiles(analysis, view);
	list_histogram(analysis, view);
	list_worst(analysis, view);
	list_tasks(analysis, view);
}
