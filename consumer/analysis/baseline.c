// SPDX-License-Identifier: MIT
/* --baseline: what changed per second between two finished reports. */
#include <sys/param.h>

#include "consumer/analysis/make.h"
#include "consumer/analysis/report/table.h"

/* To rank them together, an event weighs as much as 10 us, and so do 16 KiB. */
#define EVENT_NS 10000.0
#define BYTE_NS (EVENT_NS / 16384)
#define FINDING_SCORE 1e6
#define FINDING_RATIO 1.25

/* How the rates of each unit are weighed and shown. */
static const struct {
	double weight;
	double per;
	const char *name;
} scales[] = {
	[REPORT_NS] = { 1, 1e6, "ms/s" },
	[REPORT_BYTES] = { BYTE_NS, 1024, "KiB/s" },
	[REPORT_COUNT] = { EVENT_NS, 1, "1/s" },
};

/* A column to compare, between the rows that agree in `subject`. */
static const struct measure {
	const char *table;
	const char *subject;
	const char *column;
	const char *title; /* the subject follows it */
} measures[] = {
	{ "cpu", "comm", "cpu_ns", "CPU time of" },
	{ "cpu", "comm", "switches", "Context switches of" },
	{ "offcpu", "comm", "runnable_ns", "Waiting for a CPU by" },
	{ "offcpu", "comm", "disk_ns", "Waiting for disks by" },
	{ "offcpu", "comm", "blocked_ns", "Time spent blocked by" },
	{ "syscalls", "name", "count", "Calls of" },
	{ "syscalls", "name", "errors", "Failed calls of" },
	{ "files", "path", "read_bytes", "Reading from" },
	{ "files", "path", "written_bytes", "Writing to" },
	{ "files", "path", "syncs", "Syncs of" },
	{ "irq", "name", "count", "Interrupts from" },
	{ "irq", "name", "total_ns", "Time in the interrupt" },
	{ "block", "device", "count", "Requests to the disk" },
	{ "block", "device", "bytes", "Traffic of the disk" },
	{ "block", "device", "total_ns", "Time in requests to the disk" },
	{ "locks", "comm", "total_ns", "Waiting for locks by" },
	{ "memory", "comm", "total_ns", "Time lost to memory by" },
	{ "net", "comm", "waited_ns", "Waiting for replies by" },
	{ "frequency.cpus", "cpu", "held_ns", "Time at a frequency limit on CPU" },
	{ "idle.wakers", "name", "count", "Wakeups of idle CPUs by" },
	{ "power.sources", "name", "total_ns", "Holding of the wakeup source" },
	{ "profile", "function", "samples", "Samples in" },
	{ "marks", "text", "total_ns", "Time within the mark" },
};

enum side {
	OLD,
	NEW
};

struct change {
	const struct measure *measure;
	const char *subject;
	enum report_unit unit;
	double rate[2];
	s32 tid; /* of the task with the largest part in the new trace, or 0 */
	u64 largest;
	double score;
};

static const struct report_table *find_table(const struct report *report, const char *name)
{
	for (size_t i = 0; i < report->view_count; i++)
		for (size_t t = 0; t < report->views[i].table_count; t++)
			if (!strcmp(report->views[i].tables[t].name, name))
				return &report->views[i].tables[t];
	return NULL;
}

static bool is_of_task(const struct measure *measure)
{
	return !strcmp(measure->subject, "comm");
}

static void add_rates(struct report *report, struct map *changes, const struct measure *measure,
		      const struct report *from, enum side side)
{
	const struct report_table *table = find_table(from, measure->table);
	size_t subject = table_column(table, measure->subject),
	       column = table_column(table, measure->column);
	/* Some tables have a row for each name, and none for each task. */
	size_t tid = is_of_task(measure) ? table_column(table, "tid") : table->column_count;
	enum report_unit subject_unit = table->columns[subject].unit;

	for (size_t i = 0; i < table->row_count; i++) {
		const struct report_cell *row = report_row(table, i);
		struct value_text number = report_cell_text(NULL, &row[subject], subject_unit);
		const char *name = subject_unit == REPORT_TEXT ? row[subject].text : number.text;
		struct change *change;

		if (!row[subject].present || !row[column].number)
			continue;
		name = report_intern(report, name, strlen(name));
		change = map_value(map_add(changes, MAP_KEY(KEY_OF(measure), KEY_OF(name))));
		if (!change) {
			report->failed = true;
			return;
		}
		change->measure = measure;
		change->subject = name;
		change->unit = table->columns[column].unit;
		change->rate[side] += (double)row[column].number * 1e9 / (double)from->recorded_ns;
		if (side == NEW && tid < table->column_count &&
		    row[column].number > change->largest) {
			change->largest = row[column].number;
			change->tid = (s32)row[tid].number;
		}
	}
}

/* Large and relatively large both count: a tenth more of much may matter less than twice little. */
static double score(const struct change *change)
{
	double weight = scales[change->unit].weight;
	double step = change->rate[NEW] - change->rate[OLD];

	return weight * step * step / (change->rate[NEW] + change->rate[OLD]);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->score != b->score)
		return a->score < b->score ? 1 : -1;
	if (a->measure != b->measure)
		return a->measure < b->measure ? -1 : 1;
	return strcmp(a->subject, b->subject);
}

static struct value_text rate_text(const struct change *change, enum side side)
{
	struct report_cell cell = cell_number((u64)(change->rate[side] + 0.5));

	if (change->unit == REPORT_COUNT && change->rate[side] && change->rate[side] < 100)
		return report_cell_text(
			NULL, &(struct report_cell){ .real = change->rate[side], .present = true },
			REPORT_REAL);
	return change->rate[side] ? report_cell_text(NULL, &cell, change->unit) :
				    (struct value_text){ "none" };
}

static bool is_notable(const struct change *change)
{
	return change->score >= FINDING_SCORE &&
	       MAX(change->rate[OLD], change->rate[NEW]) >=
		       FINDING_RATIO * MIN(change->rate[OLD], change->rate[NEW]);
}

static void add_finding(struct report *report, const struct change *change)
{
	bool is_task = is_of_task(change->measure);

	report->findings[report->finding_count++] = (struct report_finding){
		.text = report_printf(report, "%s %s %s from %s to %s a second.",
				      change->measure->title, change->subject,
				      change->rate[NEW] > change->rate[OLD] ? "rose" : "fell",
				      rate_text(change, OLD).text, rate_text(change, NEW).text),
		.advice = "Report on both traces with that view, and compare its rows.",
		.cause = "change",
		.time = report->start,
		.duration_ns = report->end - report->start,
		.count = 1,
		.cpu = -1,
		.victim = { change->tid ?: -1, is_task ? change->subject : "" },
		.culprit = { -1, "" },
	};
}

static void list_changes(struct report *report, struct report_view *view,
			 const struct change *changes, size_t count, size_t findings)
{
	static const struct report_column columns[] = {
		{ "measure", "Measure", REPORT_TEXT }, { "subject", "Of", REPORT_TEXT },
		{ "unit", "Unit", REPORT_TEXT },       { "old", "Baseline", REPORT_REAL },
		{ "new", "Now", REPORT_REAL },	       { "change", "Change", REPORT_REAL },
		{ "ratio", "Times", REPORT_REAL },
	};
	struct report_table *table = TABLE_NEW(view, "baseline", "Changes per second", columns);

	report->findings = report_own(report,
				      calloc(MIN(count, findings) + 1, sizeof(*report->findings)));
	for (const struct change *change = changes; report->findings && change < changes + count;
	     change++) {
		double per = scales[change->unit].per;
		const double *rate = change->rate;

		if (!change->score)
			break;
		TABLE_ADD(report, table,
			  cell_text(report_printf(report, "%s.%s", change->measure->table,
						  change->measure->column)),
			  cell_text(change->subject), cell_text(scales[change->unit].name),
			  cell_ratio(rate[OLD], per), cell_ratio(rate[NEW], per),
			  cell_ratio(rate[NEW] - rate[OLD], per), cell_ratio(rate[NEW], rate[OLD]));
		if (is_notable(change) && report->finding_count < findings)
			add_finding(report, change);
	}
	if (findings && !report->finding_count)
		report->verdict =
			"Nothing changed by a quarter or more, of what is large enough to matter.";
}

/* "baseline" goes first. */
static struct report_view *keep_views(struct report *report, unsigned int wanted)
{
	size_t kept = 0;

	for (size_t i = 0; i < report->view_count; i++) {
		if (wanted & 1U << i)
			report->views[kept++] = report->views[i];
		else
			view_release(&report->views[i]);
	}
	memmove(report->views + 1, report->views, kept * sizeof(*report->views));
	report->view_count = kept + 1;
	report->views[0] = (struct report_view){ "baseline" };
	return report->views;
}

static void note_uneven(struct report *report, const struct report *old)
{
	report_note(report, &report->notes, "The baseline is %s: %s", old->title, old->summary);
	for (size_t i = 0; i < VIEWS; i++)
		if (!report->views[i].needs != !old->views[i].needs)
			report_note(report, &report->notes,
				    "The view %s is not compared: record both traces with %s.",
				    report->views[i].name,
				    report->views[i].needs ?: old->views[i].needs);
}

int report_compare(struct report *report, const struct report *old, size_t findings,
		   unsigned int views)
{
	CLEANUP(map) struct map changes = { .value_size = sizeof(struct change) };
	CLEANUP(free) struct change *ranked = NULL;
	const struct change *change;
	size_t count = 0;

	if (!report->recorded_ns || !old->recorded_ns)
		return -ENODATA;
	for (const struct measure *measure = measures; measure < measures + ARRAY_SIZE(measures);
	     measure++) {
		if (!find_table(report, measure->table) || !find_table(old, measure->table))
			continue;
		add_rates(report, &changes, measure, old, OLD);
		add_rates(report, &changes, measure, report, NEW);
	}
	ranked = calloc(changes.count + 1, sizeof(*ranked));
	if (!ranked)
		return -ENOMEM;
	map_for_each(change, &changes) {
		ranked[count] = *change;
		ranked[count++].score = score(change);
	}
	qsort(ranked, count, sizeof(*ranked), compare_changes);
	note_uneven(report, old);
	list_changes(report, keep_views(report, views), ranked, count, findings);
	return report->failed ? -ENOMEM : 0;
}
