// SPDX-License-Identifier: MIT
/* The pass over the trace. */
#include "consumer/model/descriptors.h"
#include "consumer/read/reader/reader.h"

#define PROGRESS_EVENTS (1 << 19)
#define NOTABLE_NS (100 * US)

#define VIEW_ENTRY(name) { #name, view_##name },
static const struct {
	const char *name;
	void (*fill)(struct analysis *analysis, struct report_view *view);
} views[] = { REPORT_VIEWS(VIEW_ENTRY) };

static void analysis_free(struct analysis *analysis)
{
	struct map *maps[] = { &analysis->runs,		  &analysis->waits,
			       &analysis->calls,	  &analysis->interrupts,
			       &analysis->interrupt_cpus, &analysis->disks,
			       &analysis->issuers,	  &analysis->frequencies,
			       &analysis->idle_states,	  &analysis->idle_wakers,
			       &analysis->suspends,	  &analysis->wakeup_sources,
			       &analysis->functions,	  &analysis->marks };

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		map_release(maps[i]);
	for (size_t i = 0; i < analysis->cpu_count; i++)
		free(analysis->cpus[i].slices);
	free(analysis->cpus);
	actors_release(analysis);
	files_free(analysis->files);
	around_free(analysis->around);
	spans_free(analysis->spans);
	speeds_free(analysis->speeds);
	system_release(&analysis->system);
	selector_release(&analysis->selector);
	free(analysis->gaps.items);
	free(analysis->bindings);
	report_free(analysis->report);
	free(analysis);
}

DEFINE_CLEANUP(struct analysis *, analysis_free)

static int prepare(struct analysis *analysis)
{
	const struct report_request *request = analysis->request;
	const struct rubato_selection *selection = request->selection;
	unsigned int kinds = 1U << SPAN_BLOCK | 1U << SPAN_MARK;
	int ret = selector_init(&analysis->selector, selection, request->trace);

	analysis->choosy = selection->events.count || selection->where;
	analysis->threshold_ns = request->threshold_ns;
	analysis->notable_ns = request->around ? 0 : MIN(NOTABLE_NS, request->threshold_ns - 1);
	kinds |= analysis->selector.span_kinds | condition_span_kinds(request->around);
	ret = ret ?: events_bind(analysis);
	ret = ret ?: window_prepare(analysis);
	ret = ret ?: spans_new(request->trace, kinds, &analysis->spans);
	ret = ret ?: speeds_new(request->trace, &(struct rubato_selection){ 0 }, &analysis->speeds);
	ret = ret ?: files_new(analysis);
	if (!ret && request->around)
		ret = around_new(analysis);
	if (!ret)
		system_read(analysis);
	return ret;
}

static bool is_chosen(struct analysis *analysis, const struct rubato_item *item)
{
	struct selector *selector = &analysis->selector;

	return selector->types[item->type->index] &&
	       (!selector->where || condition_holds(selector->where, item) > 0);
}

static inline void dispatch(struct analysis *analysis, struct event *event,
			    const struct rubato_item *item)
{
	event->item = item;
	event->error = item->stamp.error;
	event->binding = &analysis->bindings[item->type->index];
	if (event->binding->handle)
		event->binding->handle(analysis, event);
	if (unlikely(analysis->around))
		around_test(analysis, event);
}

static inline struct actor *context_of(struct analysis *analysis, struct cpu *cpu,
				       const struct task *task)
{
	if (likely(cpu->current && actor_is_named(cpu->current, task)))
		return cpu->current;
	return task->tid < 0 ? NULL : sched_adopt(analysis, cpu, task);
}

/* An event is chosen with any span that it ends, so that `--where 'span:syscall && …'` works. */
static int take_event(struct analysis *analysis, const struct rubato_item *item)
{
	struct event event = { .cpu = &analysis->cpus[item->cpu], .time = item->stamp.time };
	const struct rubato_item *spans[SPAN_KINDS];
	size_t count = 0;

	event.actor = context_of(analysis, event.cpu, item->task);
	event.chosen = !analysis->choosy || is_chosen(analysis, item);
	if (item->type->link_count) {
		if (spans_feed(analysis->spans, item))
			return -ENOMEM;
		while (count < SPAN_KINDS && (spans[count] = spans_next(analysis->spans))) {
			event.chosen = event.chosen || is_chosen(analysis, spans[count]);
			count++;
		}
	}
	event.chosen &= event.cpu->selected;
	dispatch(analysis, &event, item);
	for (size_t i = 0; i < count; i++) {
		event.actor = actor_get(analysis, spans[i]->task);
		dispatch(analysis, &event, spans[i]);
	}
	return 0;
}

/* A log's message has a task, but no CPU. */
static void take_message(struct analysis *analysis, const struct rubato_item *item)
{
	struct event event = { .item = item, .time = item->stamp.time };
	struct actor **latest = row_find(&analysis->tids, MAP_KEY(item->task->tid));

	event.actor = latest ? *latest : NULL;
	analysis->report->events += event.time >= analysis->start;
	if (analysis->around)
		around_test(analysis, &event);
}

static int take_item(struct analysis *analysis, const struct rubato_item *item)
{
	const struct report_request *request = analysis->request;

	if (unlikely(item->stamp.time >= analysis->speeds_due)) {
		int ret = frequency_advance(analysis, MIN(item->stamp.time, analysis->end));

		if (ret)
			return ret;
	}
	if (likely(item->kind == RUBATO_ITEM_EVENT && item->stream)) {
		analysis->report->events += item->stamp.time >= analysis->start &&
					    item->stream->channel == RUBATO_CHANNEL_EVENTS &&
					    item->type->class->id >= RUBATO_ID_FIRST_EVENT;
		return take_event(analysis, item);
	}
	if (item->kind == RUBATO_ITEM_EVENT)
		take_message(analysis, item);
	else if (item->kind == RUBATO_ITEM_DAMAGE && request->on_damage)
		request->on_damage(request->context, item->message);
	else if (item->lost)
		window_note_loss(analysis, item);
	return item->lost ? spans_feed(analysis->spans, item) : 0;
}

static int read_trace(struct analysis *analysis)
{
	static char events[] = "*", frequency[] = "frequency:*", *globs[] = { events, frequency };
	const struct report_request *request = analysis->request;
	const struct rubato_selection everything = { .events = { globs, ARRAY_SIZE(globs) },
						     .until = request->selection->until,
						     .has_until = request->selection->has_until };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	u64 done = 0, all = trace_counts(request->trace, -1).events;
	const struct rubato_item *item;
	int ret = rubato_reader_new(request->trace, &everything, &reader);

	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0) {
		ret = take_item(analysis, item) ?: analysis->report->failed ? -ENOMEM : 0;
		if (unlikely(!(++done % PROGRESS_EVENTS)) && request->on_progress)
			request->on_progress(request->context, MIN(done, all), all);
	}
	return ret ?: frequency_advance(analysis, analysis->end);
}

static void fill_views(struct analysis *analysis)
{
	struct report *report = analysis->report;

	/* With room for "baseline". */
	report->views = report_own(report, calloc(VIEWS + 1, sizeof(*report->views)));
	analysis->left_out[VIEW_block] = spans_left_out(analysis->spans, SPAN_BLOCK);
	analysis->left_out[VIEW_marks] = spans_left_out(analysis->spans, SPAN_MARK);
	for (int i = 0; report->views && i < VIEWS; i++) {
		struct report_view *view = &report->views[report->view_count];

		if (!(analysis->request->views & 1U << i))
			continue;
		report->view_count++;
		view->name = views[i].name;
		views[i].fill(analysis, view);
		view->left_out = view->needs ? 0 : analysis->left_out[i];
		if (view->left_out)
			report_note(
				report, &view->notes,
				"Left out: %s span%s that crossed a loss, a pause or a suspend.",
				value_count(view->left_out).text, plural(view->left_out));
	}
}

int report_make(const struct report_request *request, struct report **report)
{
	CLEANUP(analysis_free) struct analysis *analysis = calloc(1, sizeof(*analysis));
	int ret;

	if (!analysis || !(analysis->report = calloc(1, sizeof(*analysis->report))))
		return -ENOMEM;
	analysis->request = request;
	analysis->trace = request->trace;
	ret = prepare(analysis) ?: read_trace(analysis);
	if (ret)
		return ret;
	sched_finish(analysis);
	files_finish(analysis);
	window_describe(analysis);
	if (analysis->around)
		around_finish(analysis);
	else if (request->findings)
		findings_rank(analysis);
	fill_views(analysis);
	if (analysis->report->failed)
		return -ENOMEM;
	*report = TAKE(analysis->report);
	return 0;
}
