// SPDX-License-Identifier: MIT
/* The view `profile`: where the samples of --profile fell. */
#include "consumer/analysis/report/analysis.h"
#include "consumer/read/item/stack.h"

struct function {
	const char *name;
	const char *object;
	u64 self;
	u64 total;
	u64 last_sample; /* so that recursion counts once */
};

static void count_frame(struct analysis *analysis, const struct stack_frame *frame, bool innermost)
{
	char buffer[STACK_NAME_SIZE];
	struct function *function;

	/* The texts live as long as the trace, so their addresses will do until the view is made. */
	if (!ROW(analysis, functions, function, KEY_OF(frame->symbol), KEY_OF(frame->object)))
		return;
	if (!function->name) {
		function->name = analysis_text(analysis, stack_frame_name(frame, buffer));
		function->object = frame->object ? analysis_text(analysis, frame->object) : NULL;
	}
	function->self += innermost;
	function->total += function->last_sample != analysis->samples;
	function->last_sample = analysis->samples;
}

void on_sample(struct analysis *analysis, const struct event *event)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count;

	if (!(analysis->request->views & 1U << VIEW_profile) ||
	    !event_counts_for_task(analysis, event))
		return;
	analysis->samples++;
	if (event->actor)
		event->actor->samples++;
	count = item_stack(event->item, frames);
	if (!count)
		frames[count++] = (struct stack_frame){ 0 };
	for (size_t i = 0; i < count; i++)
		count_frame(analysis, &frames[i], !i);
}

void view_profile(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column by_function[] = {
		{ "function", "Function", REPORT_TEXT },
		{ "samples", "Samples", REPORT_COUNT },
		{ "percent", "Share", REPORT_PERCENT },
		{ "total_samples", "With callees", REPORT_COUNT },
		{ "total_percent", "Share", REPORT_PERCENT },
		{ "object", "In", REPORT_TEXT },
	};
	static const struct report_column by_task[] = {
		ACTOR_COLUMNS,
		{ "samples", "Samples", REPORT_COUNT },
		{ "percent", "Share", REPORT_PERCENT },
	};
	const struct function *function;
	struct report_table *table;
	const struct actor *actor;
	u64 all = analysis->samples;

	if (!analysis->has[EVENT_SAMPLE]) {
		view->needs = "--profile 99";
		return;
	}
	table = TABLE_NEW(view, "profile", "Samples by function", by_function);
	map_for_each(function, &analysis->functions)
		TABLE_ADD(analysis->report, table, cell_text(function->name),
			  cell_number(function->self), cell_percent(function->self, all),
			  cell_number(function->total), cell_percent(function->total, all),
			  cell_text(function->object));
	table_sort(table, "samples");

	table = TABLE_NEW(view, "profile.tasks", "Samples by task", by_task);
	table->detail = true;
	map_for_each(actor, &analysis->actors)
		if (actor->samples)
			TABLE_ADD(analysis->report, table, ACTOR_CELLS(actor),
				  cell_number(actor->samples), cell_percent(actor->samples, all));
	table_sort(table, "samples");
}
