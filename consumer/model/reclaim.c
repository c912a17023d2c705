// SPDX-License-Identifier: MIT
/* Tasks that reclaim or compact memory themselves. */
#include "consumer/model/parts.h"

static void begin(const struct event *event, enum reclaim_kind kind)
{
	struct actor *actor = event->actor;

	if (!actor || actor_is_idle(actor) || actor->reclaim_depth++)
		return;
	actor->reclaim = when_from(event);
	actor->reclaim_kind = kind;
}

static void on_direct(void *self, const struct event *event, const void *fields)
{
	begin(event, RECLAIM_DIRECT);
}

static void on_cgroup(void *self, const struct event *event, const void *fields)
{
	begin(event, RECLAIM_CGROUP);
}

static void on_compaction(void *self, const struct event *event, const void *fields)
{
	begin(event, RECLAIM_COMPACTION);
}

static void on_end(void *self, const struct event *event, const void *fields)
{
	struct actor *actor = event->actor;
	struct model *model = self;
	struct wait wait;

	if (!actor || !actor->reclaim_depth || --actor->reclaim_depth)
		return;
	wait = (struct wait){ actor->reclaim,	   actor,
			      WAIT_RECLAIM,	   .reclaim = actor->reclaim_kind,
			      .prio = actor->prio, .cpu = event->cpu->number };
	if (wait.reclaim == RECLAIM_CGROUP)
		wait.note.subject = model_cgroup(model, actor);
	when_end(model, &wait.when, event);
	model_tell(model, reclaim, &wait);
}

static const struct {
	const char *begin;
	const char *end;
	event_handler *on_begin;
} pairs[] = {
	{ "vmscan:mm_vmscan_direct_reclaim_begin", "vmscan:mm_vmscan_direct_reclaim_end",
	  on_direct },
	{ "vmscan:mm_vmscan_node_reclaim_begin", "vmscan:mm_vmscan_node_reclaim_end", on_direct },
	{ "vmscan:mm_vmscan_memcg_reclaim_begin", "vmscan:mm_vmscan_memcg_reclaim_end", on_cgroup },
	{ "compaction:mm_compaction_begin", "compaction:mm_compaction_end", on_compaction },
};

void reclaim_probe(struct model *model)
{
	model->has.reclaim = model_has(model, "vmscan:mm_vmscan_*_reclaim_begin", NULL) &&
			     model_has(model, "vmscan:mm_vmscan_*_reclaim_end", NULL);
}

/* Half of a pair would leave a task in reclaim for ever. */
void reclaim_bind(struct model *model)
{
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (model_has(model, pairs[i].begin, NULL) &&
		    model_on(model, pairs[i].end, NULL, on_end, model))
			model_on(model, pairs[i].begin, NULL, pairs[i].on_begin, model);
}
