// SPDX-License-Identifier: MIT
#include "consumer/model/scout.h"

/* With so many stacks between it and the model, it goes no further. */
#define FOUND_MAX (1 << 16)

struct found {
	struct kept_stack *stack;
	u64 time;
	STAILQ_ENTRY(found) link;
};

struct scout {
	struct rubato_selection selection;
	struct rubato_reader *reader; /* NULL at the trace's end */
	struct map lefts; /* by tid: when it was last seen to leave a CPU */
	struct map found; /* by tid and that time, which is 0 if it lies before the scout's start */
	STAILQ_HEAD(, found) by_time;
};

static struct scout *scout_new(struct model *model)
{
	static char stacks[] = WAIT_STACK, switches[] = "sched:sched_switch";
	static char *globs[] = { stacks, switches };
	struct scout *scout = model_alloc(model, sizeof(*scout));

	if (!scout)
		return NULL;
	scout->selection.events = (struct pattern_list){ globs, ARRAY_SIZE(globs) };
	scout->selection.since = model->now;
	scout->lefts.value_size = sizeof(u64);
	scout->found.value_size = sizeof(struct found);
	STAILQ_INIT(&scout->by_time);
	model_fail(model, reader_new(model->trace, &scout->selection, NULL, &scout->reader));
	return scout;
}

static void forget_before(struct scout *scout, u64 time)
{
	struct found *found;

	while ((found = STAILQ_FIRST(&scout->by_time)) && found->time < time) {
		STAILQ_REMOVE_HEAD(&scout->by_time, link);
		free(found->stack);
		map_remove(&scout->found, map_entry_of(found));
	}
}

void scout_free(struct scout *scout)
{
	if (!scout)
		return;
	forget_before(scout, UINT64_MAX);
	map_release(&scout->found);
	map_release(&scout->lefts);
	rubato_reader_free(scout->reader);
	free(scout);
}

static u64 last_left(const struct scout *scout, s32 tid)
{
	const u64 *left = map_value(map_find(&scout->lefts, MAP_KEY(tid)));

	return left ? *left : 0;
}

static void take_stack(struct model *model, struct scout *scout, const struct rubato_item *event)
{
	int field = schema_field_index(event->type->class, "pid");
	struct found *found;
	u64 left;
	s32 tid;

	if (field < 0 || event->type->class->fields[field].type != SCHEMA_INTEGER)
		return;
	tid = (s32)field_number(event, field);
	left = last_left(scout, tid);
	/* The model never gets to a wait that begins after its window. */
	if (left > model->end && !model->grows)
		return;
	found = model_row(model, &scout->found, MAP_KEY(tid, left));
	if (!found || found->time)
		return;
	found->time = MAX(event->stamp.time, 1);
	STAILQ_INSERT_TAIL(&scout->by_time, found, link);
	model_fail(model, kept_stack_take(&found->stack, event, event->task));
}

static void take_switch(struct model *model, struct scout *scout, const struct rubato_item *event)
{
	u64 *left = model_row(model, &scout->lefts, MAP_KEY(event->task->tid));

	if (left)
		*left = event->stamp.time;
}

/* Returns false if it can go no further. */
static bool advance(struct model *model, struct scout *scout)
{
	const struct rubato_item *item;
	int ret;

	if (!scout->reader || scout->found.count >= FOUND_MAX || model->failure)
		return false;
	ret = rubato_reader_next(scout->reader, &item);
	if (ret <= 0) {
		model_fail(model, ret);
		rubato_reader_free(TAKE(scout->reader));
		return false;
	}
	if (item->kind != RUBATO_ITEM_EVENT || !item->stream)
		return true;
	if (!strcmp(item->type->class->name, WAIT_STACK))
		take_stack(model, scout, item);
	else
		take_switch(model, scout, item);
	return true;
}

const struct kept_stack *scout_find(struct model *model, const struct actor *actor, u64 left)
{
	s32 tid = actor->who.tid;
	struct scout *scout;
	struct found *found;
	u64 key;

	if (!model->scout)
		model->scout = scout_new(model);
	scout = model->scout;
	if (!scout)
		return NULL;
	forget_before(scout, model->now);
	key = left < scout->selection.since ? 0 : left;
	while (!(found = map_value(map_find(&scout->found, MAP_KEY(tid, key)))))
		if (last_left(scout, tid) > left || !advance(model, scout))
			return NULL;
	if (!kept_stack_if_any(found->stack) || crosses_gap(model, left, found->time))
		return NULL;
	found->stack->task = actor->task;
	return found->stack;
}
