// SPDX-License-Identifier: MIT
/*
 * Pairs the graph tracer's entries and exits. Each record states its depth, so a task's stack of
 * open calls comes right again after any loss.
 *
 * The stacks go by tid and not by actor, since the graph channel names tasks by itself.
 */
#include "consumer/model/functions.h"

#include <fnmatch.h>

#include "consumer/model/parts.h"
#include "consumer/read/item/stack.h"

struct open_call {
	struct function_call call; /* it has no name while there is none at this depth */
	u64 address;
	struct kept_event *entry;
	bool is_wanted; /* as a span */
};

struct call_stack {
	struct task task;
	u32 cpu; /* of the last record */
	u32 depth; /* no call is open from here on */
	u32 capacity;
	struct open_call *calls;
};

struct functions {
	struct map stacks; /* by tid, and for the idle task by CPU too */
	struct map names; /* by address, of those that have one */
	struct gaps gaps; /* of the graph channel, which concern nothing else */
	u64 whole_since;
};

struct record {
	s64 func;
	s64 depth;
};

static const struct event_field record_fields[] = { NUMBER_FIELD(record, func),
						    NUMBER_FIELD(record, depth),
						    { 0 } };

bool model_has_functions(const struct model *model)
{
	return model_has(model, GRAPH_ENTRY, record_fields) &&
	       model_has(model, GRAPH_EXIT, record_fields);
}

struct actor *functions_actor(struct model *model, struct cpu *cpu, const struct task *task)
{
	struct actor *actor = task->tid ? actor_latest(model, task->tid) : cpu->idle;
	struct task unsure = *task;

	if (actor)
		return actor;
	/* The scheduler's events will name it, perhaps with another start time. */
	if (model->has.switches)
		unsure.pid = -1;
	return actor_get(model, &unsure);
}

static const char *find_name(struct model *model, const struct event *event, u64 address)
{
	struct map *names = &model->functions->names;
	const char **name = map_value(map_find_words(names, &address, 1));
	struct stack_frame frame;
	char text[sizeof("0x") + 2 * sizeof(address)];

	if (likely(name))
		return *name;
	frame = item_kernel_address(event->item, address);
	if (!frame.symbol) {
		snprintf(text, sizeof(text), "%#llx", address);
		return model_string(model, text);
	}
	name = model_row(model, names, MAP_KEY(address));
	if (!name)
		return "";
	*name = model_string(model, frame.symbol);
	return *name;
}

static struct call_stack *find_stack(struct model *model, const struct event *event)
{
	const struct task *task = event->item->task;
	u32 cpu = event->cpu->number;
	struct call_stack *stack = model_row(model, &model->functions->stacks,
					     MAP_KEY(task->tid, task->tid ? 0 : cpu));

	if (stack) {
		stack->task = *task;
		stack->cpu = cpu;
	}
	return stack;
}

static void remove_stack(struct functions *functions, struct call_stack *stack)
{
	for (u32 i = 0; i < stack->capacity; i++)
		kept_event_free(stack->calls[i].entry);
	free(stack->calls);
	map_remove(&functions->stacks, map_entry_of(stack));
}

static bool make_room(struct model *model, struct call_stack *stack, u32 depth)
{
	u32 capacity = 2 * depth + 4;
	struct open_call *calls;

	if (likely(depth < stack->capacity))
		return true;
	calls = reallocarray(stack->calls, capacity, sizeof(*calls));
	if (!calls) {
		model_fail(model, -ENOMEM);
		return false;
	}
	memset(calls + stack->capacity, 0, (capacity - stack->capacity) * sizeof(*calls));
	stack->calls = calls;
	stack->capacity = capacity;
	return true;
}

static void note_own_gaps(const struct functions *functions, struct when *when)
{
	if (when->start < functions->whole_since ||
	    gaps_cross(&functions->gaps, when->start, when->end))
		when->extent = EXTENT_BROKEN;
}

static void tell(struct model *model, struct call_stack *stack, struct function_call *call)
{
	call->task = &stack->task;
	if (model->topics.function.count)
		call->actor = functions_actor(model, model_cpu(model, stack->cpu), call->task);
	model_tell(model, function, call);
	call->name = NULL;
}

/* The calls from this depth on will have no exit. */
static void unwind(struct model *model, struct call_stack *stack, u32 depth, u64 time)
{
	while (stack->depth > depth) {
		struct function_call *call = &stack->calls[--stack->depth].call;

		if (!call->name)
			continue;
		when_give_up(model, &call->when, time);
		note_own_gaps(model->functions, &call->when);
		tell(model, stack, call);
	}
}

/* `graph:GLOB` takes the calls of such functions, and all within them. */
static bool is_wanted(const struct pattern_list *events, const char *name)
{
	bool names_graphs = false;

	for (size_t i = 0; events && i < events->count; i++) {
		const char *glob = span_graph_glob(events->patterns[i]);

		if (glob && !fnmatch(glob, name, 0))
			return true;
		if (!glob && span_kinds_matching(events->patterns[i]) & 1U << SPAN_FUNCTION)
			return true;
		names_graphs |= !!glob;
	}
	return !names_graphs;
}

static void on_entry(void *self, const struct event *event, const void *fields)
{
	const struct record *record = fields;
	struct model *model = self;
	struct call_stack *stack;
	struct open_call *open;

	if ((u64)record->depth >= FUNCTION_DEPTH_MAX)
		return;
	stack = find_stack(model, event);
	if (!stack || !make_room(model, stack, record->depth))
		return;
	unwind(model, stack, record->depth, event->time);
	stack->depth = record->depth + 1;
	open = &stack->calls[record->depth];
	open->address = record->func;
	open->call = (struct function_call){ when_from(event),
					     .name = find_name(model, event, record->func),
					     .depth = record->depth };
	open->is_wanted = (record->depth && open[-1].call.name && open[-1].is_wanted) ||
			  is_wanted(model->spans.events, open->call.name);
	if (open->is_wanted)
		span_begin(model, 1U << SPAN_FUNCTION, &open->entry, event, NULL);
}

static void end_call(struct model *model, const struct event *event, struct call_stack *stack)
{
	struct open_call *open = &stack->calls[--stack->depth];
	struct function_call *call = &open->call;

	when_end(model, &call->when, event);
	note_own_gaps(model->functions, &call->when);
	model->spans.function = call->name;
	if (call->when.extent == EXTENT_WHOLE && open->is_wanted)
		span_end(model, SPAN_FUNCTION, open->entry, &call->when, event->actor);
	tell(model, stack, call);
}

static void end_alone(struct model *model, const struct event *event, struct call_stack *stack,
		      const struct record *record)
{
	struct function_call call = { when_from(event),
				      .name = find_name(model, event, record->func),
				      .depth = record->depth };

	unwind(model, stack, record->depth, event->time);
	call.when.extent = EXTENT_HEADLESS;
	tell(model, stack, &call);
}

static void on_return(void *self, const struct event *event, const void *fields)
{
	const struct record *record = fields;
	struct model *model = self;
	struct call_stack *stack;

	if ((u64)record->depth >= FUNCTION_DEPTH_MAX)
		return;
	stack = find_stack(model, event);
	if (!stack)
		return;
	unwind(model, stack, record->depth + 1, event->time);
	if (stack->depth > record->depth && stack->calls[record->depth].call.name &&
	    stack->calls[record->depth].address == (u64)record->func)
		end_call(model, event, stack);
	else
		end_alone(model, event, stack, record);
	while (stack->depth && !stack->calls[stack->depth - 1].call.name)
		stack->depth--;
	if (!stack->depth)
		remove_stack(model->functions, stack);
}

void functions_find_gaps(struct model *model)
{
	struct functions *functions = model->functions;
	const struct rubato_trace *trace = model->trace;
	struct gaps *gaps = functions ? &functions->gaps : NULL;

	if (!gaps)
		return;
	/* The new index may no longer reach back to a gap. */
	for (size_t i = 0; i < gaps->count && gaps->items[i].start < model->now; i++)
		functions->whole_since = MAX(functions->whole_since, gaps->items[i].end);
	gaps->count = 0;
	for (size_t i = 0; i < trace->stream_count; i++)
		if (trace->streams[i]->channel == CHANNEL_GRAPH)
			model_fail(model, gaps_add_losses(gaps, trace->streams[i]));
	gaps_merge(gaps);
}

void functions_bind(struct model *model)
{
	if (!model->functions)
		model->functions = model_alloc(model, sizeof(*model->functions));
	if (!model->functions)
		return;
	model->functions->stacks.value_size = sizeof(struct call_stack);
	model->functions->names.value_size = sizeof(const char *);
	functions_find_gaps(model);
	model_on(model, GRAPH_ENTRY, record_fields, on_entry, model);
	model_on(model, GRAPH_EXIT, record_fields, on_return, model);
}

void functions_finish(struct model *model)
{
	struct call_stack *stack;

	if (!model->functions)
		return;
	map_for_each(stack, &model->functions->stacks)
		unwind(model, stack, 0, model->end);
}

void functions_release(struct model *model)
{
	struct functions *functions = model->functions;
	struct call_stack *stack;

	if (!functions)
		return;
	map_for_each_back(stack, &functions->stacks)
		remove_stack(functions, stack);
	map_release(&functions->stacks);
	map_release(&functions->names);
	free(functions->gaps.items);
	free(functions);
}
