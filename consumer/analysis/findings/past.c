// SPDX-License-Identifier: MIT
/* Each task's long and recent waits, and the chains of wakers that they lead along. */
#include "consumer/analysis/findings/findings.h"
#include "consumer/model/files/files.h"

#define PAST_MAX 16

struct remembered {
	struct wait wait;
	u64 waited[WAIT_KINDS]; /* the task's totals before it */
};

struct past {
	u32 track_losses; /* it is out of date unless this is the actor's */
	u16 count;
	u16 capacity;
	u64 waited[WAIT_KINDS];
	struct remembered *waits;
};

static double worth(const struct remembered *entry, u64 now)
{
	const struct when *when = &entry->wait.when;

	return (double)(s64)when_length(when) / (double)(s64)(now - when->start + 1);
}

/* A later stall can only be about a wait that is long for its age. It keeps the better half. */
static void thin_out(struct past *past, u64 now)
{
	double worths[PAST_MAX];
	u32 kept = 0;

	for (u32 i = 0; i < PAST_MAX; i++)
		worths[i] = worth(&past->waits[i], now);
	for (u32 i = 0; i < PAST_MAX; i++) {
		u32 better = 0;

		for (u32 other = 0; other < PAST_MAX; other++)
			better += worths[other] >= worths[i];
		if (better <= PAST_MAX / 2)
			past->waits[kept++] = past->waits[i];
		else
			file_drop(past->waits[i].wait.file);
	}
	past->count = kept;
}

static bool make_room(struct model *model, struct past *past, u64 now)
{
	u16 capacity = past->capacity ? 2 * past->capacity : 2;
	struct remembered *grown;

	if (past->count == PAST_MAX)
		thin_out(past, now);
	if (past->count < past->capacity)
		return true;
	grown = reallocarray(past->waits, capacity, sizeof(*grown));
	if (!grown) {
		model_fail(model, -ENOMEM);
		return false;
	}
	past->waits = grown;
	past->capacity = capacity;
	return true;
}

static void clear(struct past *past, u32 track_losses)
{
	for (u32 i = 0; i < past->count; i++)
		file_drop(past->waits[i].wait.file);
	free(past->waits);
	*past = (struct past){ track_losses };
}

static void on_wait(void *self, const struct wait *wait)
{
	struct findings *findings = self;
	struct past *past = actor_data(wait->actor, findings->pasts);
	u64 length = when_length(&wait->when);

	/* What happens during reclaim is part of it. */
	if (wait->when.extent == EXTENT_BROKEN || wait->actor->reclaim_depth)
		return;
	if (unlikely(past->track_losses != wait->actor->track_losses))
		clear(past, wait->actor->track_losses);
	if (length >= findings->notable_ns && make_room(findings->model, past, wait->when.end)) {
		struct remembered *entry = &past->waits[past->count++];

		entry->wait = *wait;
		file_hold(wait->file);
		memcpy(entry->waited, past->waited, sizeof(entry->waited));
	}
	past->waited[wait->kind] += length;
}

bool wait_from_handling(const struct handling *handling, struct wait *wait)
{
	struct actor *actor = handling->cpu->current;

	if (!handling->outermost || handling->when.extent != EXTENT_WHOLE || !actor)
		return false;
	*wait = (struct wait){ handling->when,
			       actor,
			       WAIT_INTERRUPTED,
			       .prio = actor->prio,
			       .cpu = handling->cpu->number,
			       .waker.interrupt = handling->longest };
	wait->when.start = handling->since;
	return true;
}

static void on_handling(void *self, const struct handling *handling)
{
	struct wait wait;

	if (wait_from_handling(handling, &wait) && !actor_is_idle(wait.actor))
		on_wait(self, &wait);
}

static void on_forget(void *self, struct actor *actor)
{
	clear(actor_data(actor, ((struct findings *)self)->pasts), 0);
}

void past_listen(struct findings *findings)
{
	struct model *model = findings->model;

	findings->pasts = model_reserve(model, sizeof(struct past), 0);
	model_listen(model, wait, on_wait, findings);
	model_listen(model, reclaim, on_wait, findings);
	model_listen(model, handling, on_handling, findings);
	model_listen(model, forget, on_forget, findings);
}

void past_release(struct findings *findings)
{
	struct actor *actor;

	LIST_FOREACH(actor, &findings->model->actors, link)
		on_forget(findings, actor);
}

/* The waits that were not remembered count as evenly spread between those that were. */
static void add_between(u64 *spent, const u64 *before, const u64 *after, u64 length, u64 inside)
{
	for (int kind = 0; inside && kind < WAIT_KINDS; kind++)
		spent[kind] += (u64)((double)(after[kind] - before[kind]) * (double)inside /
				     (double)length);
}

static void divide(const struct past *past, u64 known_since, u64 start, u64 end, u64 *spent)
{
	u64 at = known_since, known = overlap(at, end, start, end), waited[WAIT_KINDS] = { 0 };

	for (u32 i = 0; i < past->count; i++) {
		const struct remembered *entry = &past->waits[i];
		const struct when *when = &entry->wait.when;

		add_between(spent, waited, entry->waited, when->start - at,
			    overlap(at, when->start, start, end));
		spent[entry->wait.kind] += overlap(when->start, when->end, start, end);
		memcpy(waited, entry->waited, sizeof(waited));
		waited[entry->wait.kind] += when_length(when);
		at = when->end;
	}
	add_between(spent, waited, past->waited, end - at, overlap(at, end, start, end));
	spent[DOING_UNKNOWN] = end - start - known;
	spent[DOING_WORK] = known;
	for (int kind = 0; kind < WAIT_KINDS; kind++)
		spent[DOING_WORK] -= MIN(spent[kind], spent[DOING_WORK]);
}

void past_main_activity(const struct findings *findings, const struct actor *actor, u64 start,
			u64 end, struct origin *origin)
{
	static const struct past empty;
	u64 spent[DOING_UNKNOWN + 1] = { 0 }, longest = 0;
	const struct past *past;

	origin->doing = DOING_UNKNOWN;
	origin->ns = 0;
	origin->has_wait = false;
	if (!actor)
		return;
	past = actor_data(actor, findings->pasts);
	if (past->track_losses != actor->track_losses)
		past = &empty;
	divide(past, actor->known_since, start, end, spent);
	for (int doing = 0; doing <= DOING_UNKNOWN; doing++) {
		if (spent[doing] > origin->ns) {
			origin->doing = doing;
			origin->ns = spent[doing];
		}
	}
	for (u32 i = 0; i < past->count; i++) {
		const struct wait *wait = &past->waits[i].wait;
		u64 inside = overlap(wait->when.start, wait->when.end, start, end);

		if (wait->kind == origin->doing && inside > longest) {
			longest = inside;
			origin->wait = *wait;
			origin->has_wait = true;
		}
	}
	origin->cgroup_id = actor->task.cgroup;
}

static bool leads_on(const struct origin *origin, const struct actor *victim)
{
	u64 waker = origin->wait.waker.task.serial;

	if (!origin->has_wait || origin->doing > WAIT_BLOCKED || origin->depth == CHAIN_MAX)
		return false;
	for (u32 i = 0; i < origin->depth; i++)
		if (origin->chain[i].serial == waker)
			return false;
	return waker && waker != victim->who.serial;
}

/* A task waited for its waker, so it waited for whatever took most of the waker's time meanwhile. */
void origin_follow_wakers(const struct findings *findings, struct origin *origin,
			  const struct actor *actor, const struct wait *wait, u64 ns)
{
	u64 start = wait->when.start, end = wait->when.end;

	origin->doing = wait->kind;
	origin->ns = ns;
	origin->wait = *wait;
	origin->has_wait = true;
	origin->cgroup_id = actor->task.cgroup;
	while (leads_on(origin, actor)) {
		struct who waker = origin->wait.waker.task;

		start = MAX(start, origin->wait.when.start);
		end = MIN(end, origin->wait.when.end);
		origin->chain[origin->depth++] = waker;
		past_main_activity(findings, actor_find(findings->model, &waker), start, end,
				   origin);
	}
}
