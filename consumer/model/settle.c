// SPDX-License-Identifier: MIT
/*
 * The stack of a long wait is recorded when its task has a CPU again, and often only that stack says
 * what the wait was for. So a sleep and the wait for a CPU after it are held back until then.
 */
#include "consumer/model/absences.h"
#include "consumer/model/parts.h"

/* The stack comes before the task returns to its program, but after any interrupts that are due. */
#define STACK_DUE_NS MS

struct unsettled {
	u32 count;
	struct wait waits[2];
};

static void tell(struct model *model, struct wait *wait, const struct kept_stack *stack,
		 const struct kept_stack *waker_stack)
{
	const struct settled news = { wait, stack, waker_stack };

	if (wait->kind != WAIT_RUNNABLE)
		reasons_explain(model, wait, stack, waker_stack);
	model_tell(model, settled, &news);
}

static void tell_held(struct model *model, struct unsettled *held, const struct kept_stack *stack,
		      const struct kept_stack *waker_stack)
{
	u32 count = held->count;

	held->count = 0;
	for (struct wait *wait = held->waits; wait < held->waits + count; wait++) {
		tell(model, wait, stack, waker_stack);
		if (wait->file)
			model->on_files->drop(wait->file);
	}
}

void settle(struct model *model, struct actor *actor)
{
	if (MODEL_EXPLAINS && actor->unsettled && actor->unsettled->count)
		tell_held(model, actor->unsettled, absence_stack_so_far(actor),
			  absence_waker_stack(actor));
}

static void hold(struct model *model, struct actor *actor)
{
	struct unsettled *held = actor->unsettled;

	if (unlikely(!held) && !(held = actor->unsettled = model_alloc(model, sizeof(*held))))
		return;
	/* Events are missing, so a stack that follows is not that of these. */
	if (unlikely(held->count > actor->wait.woken ||
		     (held->count && held->waits[0].kind == WAIT_RUNNABLE)))
		tell_held(model, held, NULL, NULL);
	held->waits[held->count++] = actor->wait;
	if (actor->wait.file)
		model->on_files->hold(actor->wait.file);
}

/* At the end it still waits for another task, whose own last wait should be told first. */
static bool is_owed(const struct wait *wait)
{
	return wait->when.extent == EXTENT_UNFINISHED && wait->intent == INTENT_REPLY &&
	       wait->waker.task.serial;
}

void settle_take(struct model *model, struct actor *actor)
{
	struct wait *wait = &actor->wait;

	if (wait->kind != WAIT_RUNNABLE) {
		sockets_note(model, wait);
		reasons_note(model, wait);
	}
	if ((model->has.wait_stacks && follows_absences(model)) || unlikely(is_owed(wait)))
		hold(model, actor);
	else if (actor->absentee)
		tell(model, wait, absence_stack_so_far(actor), absence_waker_stack(actor));
	else
		tell(model, wait, NULL, NULL);
}

bool model_settle(struct model *model, struct actor *actor, bool urgent)
{
	const struct unsettled *held = actor->unsettled;

	if (!held || !held->count)
		return true;
	if (!urgent && model->now < held->waits[held->count - 1].when.end + STACK_DUE_NS)
		return false;
	settle(model, actor);
	return true;
}

static void finish_some(struct model *model, bool owed)
{
	struct actor *actor;

	LIST_FOREACH(actor, &model->actors, link) {
		struct unsettled *held = actor->unsettled;

		if (!held || !held->count || is_owed(&held->waits[0]) != owed)
			continue;
		if (model->end >= model->trace->end)
			settle(model, actor);
		else
			tell_held(model, held, absence_stack(model, actor),
				  absence_waker_stack(actor));
	}
}

void settle_finish(struct model *model)
{
	if (!MODEL_EXPLAINS)
		return;
	finish_some(model, false);
	finish_some(model, true);
}
