// SPDX-License-Identifier: MIT
#include "consumer/model/absences.h"
#include "consumer/model/scout.h"
#include "consumer/model/parts.h"

static const struct {
	unsigned int part; /* 0 if it is always needed */
	void (*probe)(struct model *model);
	void (*bind)(struct model *model);
} parts[] = {
	{ 0, actors_probe, actors_bind },
	{ 0, sched_probe, sched_bind },
	{ PART_INTERRUPTS, interrupts_probe, interrupts_bind },
	{ PART_CALLS, calls_probe, calls_bind },
	{ PART_FUNCTIONS, NULL, functions_bind },
	{ PART_REQUESTS, requests_probe, requests_bind },
	{ PART_MARKS, NULL, marks_bind },
	{ PART_RECLAIM, reclaim_probe, reclaim_bind },
	{ PART_ABSENCES, absences_probe, absences_bind },
	{ PART_FRAMES, NULL, frames_bind },
#if HAVE_ANALYSIS
	{ PART_COUNTERS, NULL, counters_bind },
	{ PART_REASONS, NULL, reasons_bind },
	{ PART_SOCKETS, NULL, sockets_bind },
	{ PART_GPU_JOBS, NULL, gpu_jobs_bind },
	{ PART_HEAT, NULL, heat_bind },
#endif
};

void *model_alloc(struct model *model, size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		model_fail(model, -ENOMEM);
	return memory;
}

const char *model_text(struct model *model, const void *bytes, size_t length)
{
	void *value = model_row(model, model->texts, bytes, length);

	return value ? map_entry_of(value)->key : "";
}

/* Setting up */

static int take_trace(struct model *model, const struct rubato_trace *trace)
{
	model_unbind(model);
	scout_free(TAKE(model->scout));
	model->trace = trace;
	model->bindings = calloc(trace->type_count + 1, sizeof(*model->bindings));
	if (!model->bindings)
		return -ENOMEM;
	model->binding_count = trace->type_count;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].probe)
			parts[i].probe(model);
	return window_find(model);
}

int model_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	      struct map *texts, struct model **made)
{
	CLEANUP(model_free) struct model *model = calloc(1, sizeof(*model));
	int ret;

	if (!model || selector_init(&model->selector, selection, trace))
		return -ENOMEM;
	model->texts = texts;
	model->choosy = selection && (selection->events.count || selection->where);
	model->whole_since = trace->start;
	model->spans.events = selection ? &selection->events : NULL;
	model_keep_spans(model, model->selector.span_kinds);
	ret = take_trace(model, trace);
	if (!ret)
		*made = TAKE(model);
	return ret;
}

void model_free(struct model *model)
{
	struct cpu *cpu;

	if (!model)
		return;
	functions_release(model);
	requests_release(model);
	marks_release(model);
	counters_release(model);
	reasons_release(model);
	sockets_release(model);
	frames_release(model);
	gpu_jobs_release(model);
	heat_release(model);
	if (model->on_files)
		model->on_files->release(model);
	actors_release(model);
	for_each_cpu(cpu, model) {
		for (u32 i = 0; i < HANDLING_DEPTH; i++)
			kept_event_free(cpu->open[i].entry);
		free(cpu);
	}
	free(model->cpus);
	map_release(&model->interrupts);
	map_release(&model->syscalls);
	spans_release(&model->spans);
	scout_free(model->scout);
	speeds_free(model->speeds);
	system_release(&model->system);
	selector_release(&model->selector);
	model_unbind(model);
	stops_release(&model->stops);
	free(model->gaps.items);
	free(model);
}

void model_keep_spans(struct model *model, unsigned int kinds)
{
	model->spans.kinds |= kinds;
	model_keep_beginnings(model, kinds);
}

void model_keep_beginnings(struct model *model, unsigned int kinds)
{
	model->spans.kept |= kinds;
}

struct place model_reserve(struct model *model, size_t actor_size, size_t cpu_size)
{
	struct place place = { model->actor_data_size, model->cpu_data_size };

	model->actor_data_size += roundup(actor_size, sizeof(u64));
	model->cpu_data_size += roundup(cpu_size, sizeof(u64));
	return place;
}

static unsigned int parts_asked_for(const struct model *model)
{
	const struct topics *topics = &model->topics;
	unsigned int spans = model->spans.kinds, asked = model->parts;

	/* These tell why a task waited. */
	if (topics->settled.count || topics->kill.count || topics->theft.count)
		asked |= PART_REASONS | PART_RECLAIM | PART_SOCKETS | PART_GPU_JOBS;
	if (topics->wait.count || topics->wake.count || topics->settled.count)
		asked |= PART_INTERRUPTS | PART_CALLS | PART_REQUESTS;
	if (topics->connection.count)
		asked |= PART_SOCKETS | PART_INTERRUPTS | PART_CALLS;
	if (topics->absence.count)
		asked |= PART_ABSENCES | PART_INTERRUPTS;
	if (spans & ABSENCE_SPANS)
		asked |= PART_ABSENCES;
	if (topics->handling.count || spans & (1U << SPAN_IRQ | 1U << SPAN_SOFTIRQ))
		asked |= PART_INTERRUPTS;
	if (topics->call.count || model->on_files || spans & 1U << SPAN_SYSCALL)
		asked |= PART_CALLS;
	if (topics->function.count || spans & 1U << SPAN_FUNCTION)
		asked |= PART_FUNCTIONS;
	if (topics->request.count || spans & 1U << SPAN_BLOCK)
		asked |= PART_REQUESTS;
	if (topics->mark.count || topics->instant.count || spans & 1U << SPAN_MARK)
		asked |= PART_MARKS;
	if (topics->frame.count || spans & 1U << SPAN_FRAME)
		asked |= PART_FRAMES | PART_MARKS | PART_INTERRUPTS;
	if (topics->gpu_job.count)
		asked |= PART_GPU_JOBS;
	if (topics->counter.count || spans & 1U << SPAN_COUNTER)
		asked |= PART_COUNTERS;
	if (topics->reclaim.count)
		asked |= PART_RECLAIM;
	if (topics->pace.count)
		asked |= PART_SPEEDS;
	return asked;
}

int model_start(struct model *model)
{
	static const struct rubato_selection all_time;

	model->parts = parts_asked_for(model);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (!parts[i].part || model->parts & parts[i].part)
			parts[i].bind(model);
	if (model->on_files)
		model->on_files->bind(model);
	model_fail(model, cpus_list(model));
	if (model->parts & PART_SPEEDS)
		model_fail(model, speeds_new(model->trace, &all_time, &model->speeds));
	return model->failure;
}

/* The new index may no longer reach back to a gap. */
static void pass_gaps(struct model *model)
{
	for (size_t i = 0; i < model->gaps.count && model->gaps.items[i].start < model->now; i++)
		model->whole_since = MAX(model->whole_since, model->gaps.items[i].end);
}

int model_extend(struct model *model)
{
	int ret;

	pass_gaps(model);
	functions_find_gaps(model);
	scout_free(TAKE(model->scout));
	ret = window_find(model);
	if (ret)
		return ret;
	return cpus_list(model);
}

void model_reach(struct model *model, u64 time)
{
	window_reach(model, time);
	model->now = MAX(model->now, time);
}

int model_move(struct model *model, const struct rubato_trace *trace)
{
	int ret;

	pass_gaps(model);
	ret = take_trace(model, trace);
	if (ret)
		return ret;
	return model_start(model);
}

/* Taking items in */

bool model_chooses(struct model *model, const struct rubato_item *item)
{
	struct selector *selector = &model->selector;

	return selector->types[item->type->index] &&
	       (!selector->where || condition_holds(selector->where, item) > 0);
}

static void tell_spans(struct model *model, struct event *event)
{
	for (u32 i = 0; i < model->spans.count; i++) {
		const struct ended_span *span = &model->spans.ended[i];

		event->item = &span->item;
		event->error = span->item.stamp.error;
		event->actor = actor_find(model, &span->who);
		model_tell(model, span, event);
	}
}

static inline void pass_on(struct model *model, struct event *event)
{
	u32 index = event->item->type->index;

	model->event = event;
	for (struct binding *at = index < model->binding_count ? model->bindings[index] : NULL; at;
	     at = at->next)
		binding_call(at, event);
	model_tell(model, event, event);
	if (unlikely(model->topics.span.count))
		tell_spans(model, event);
	model->event = NULL;
}

static inline void take_event(struct model *model, const struct rubato_item *item)
{
	struct cpu *cpu = model_cpu(model, item->cpu) ?: cpu_get(model, item->cpu);
	struct event event = { item, cpu, .time = item->stamp.time, .error = item->stamp.error };

	if (unlikely(!cpu))
		return;
	if (likely(cpu->current && actor_matches(cpu->current, item->task))) {
		event.actor = cpu->current;
		cpu->leaving = -1;
	} else if (item->stream->channel == CHANNEL_GRAPH) {
		event.actor = functions_actor(model, cpu, item->task);
	} else {
		event.actor = cpu_meet_task(model, cpu, item);
	}
	if (likely(event.time >= model->start)) {
		model->events += item->type->class->id >= RUBATO_ID_FIRST_EVENT;
		event.counts = cpu->selected && (!model->choosy || model_chooses(model, item));
	}
	pass_on(model, &event);
}

/* A mark or value from the library. It has a task, which the kernel's events name better. */
static void take_logged(struct model *model, const struct rubato_item *item)
{
	struct event event = { item, .time = item->stamp.time, .error = item->stamp.error };

	event.actor = actor_latest(model, item->task->tid) ?: actor_get(model, item->task);
	if (event.time >= model->start) {
		model->events++;
		event.counts = selector_takes_cpu(&model->selector, item->cpu) &&
			       (!model->choosy || model_chooses(model, item));
	}
	pass_on(model, &event);
}

/* A log's message, which has a task but no CPU; or a record of the frequency channel. */
static void take_other(struct model *model, const struct rubato_item *item)
{
	struct actor **latest = map_value(map_find(&model->tids, MAP_KEY(item->task->tid)));
	struct event event = { item, .time = item->stamp.time, .error = item->stamp.error };

	event.cpu = item->stream ? model_cpu(model, item->cpu) : NULL;
	event.actor = latest ? *latest : NULL;
	model->events += !item->stream && event.time >= model->start;
	model_tell(model, event, &event);
}

int model_feed(struct model *model, const struct rubato_item *item)
{
	model->spans.count = 0;
	if (unlikely(item->kind == RUBATO_ITEM_DAMAGE)) {
		model_tell(model, loss, item);
		return model->failure;
	}
	if (unlikely(item->stamp.time >= model->due))
		window_reach(model, item->stamp.time);
	model->now = item->stamp.time;
	if (unlikely(item->kind != RUBATO_ITEM_EVENT))
		window_take_loss(model, item);
	else if (likely(item->stream && channel_has_events(item->stream->channel)))
		take_event(model, item);
	else if (!item->stream && !item->text)
		take_logged(model, item);
	else
		take_other(model, item);
	if (unlikely(model->unheld))
		actors_forget_unheld(model);
	return model->failure;
}

int model_finish(struct model *model)
{
	u64 covered = model->end;
	struct actor *actor;
	struct cpu *cpu;

	window_reach(model, model->end);
	/* A snapshot's CPUs end at different moments, and a wait is known only as far as all go. */
	for_each_cpu(cpu, model) {
		if (cpu->traced && !cpu->offline)
			covered = MIN(covered, cpu->end);
		interrupts_unwind(model, cpu, 0, MIN(cpu->end, model->end), false);
		cpu_go_blind(model, cpu, MIN(cpu->end, model->end));
		pace_cut(model, cpu, model->end, cpu->khz);
	}
	sched_finish(model, covered);
	settle_finish(model);
	if (follows_absences(model))
		absences_finish(model, covered);
	LIST_FOREACH(actor, &model->actors, link)
		call_give_up(model, actor, model->end);
	functions_finish(model);
	requests_finish(model);
	marks_finish(model);
	frames_finish(model);
	if (MODEL_EXPLAINS)
		sockets_finish(model);
	if (model->on_files)
		model->on_files->finish(model);
	return model->failure;
}
