// SPDX-License-Identifier: MIT
#include "consumer/analysis/findings/findings.h"

#include "consumer/model/files/files.h"

#define NOTABLE_NS (100 * US)

#define LOOKOUT_ENTRY(name) &lookout_##name,
static const struct lookout *const lookouts[] = { LOOKOUTS(LOOKOUT_ENTRY) };

struct trigger {
	s64 duration_ns;
};

/* A trigger on one of the library's spans fires a moment after it, in the recorder's own thread. */
static void on_mark(void *self, const struct mark *mark)
{
	struct findings *findings = self;

	if (!mark->is_logged || mark->when.extent != EXTENT_WHOLE || !mark->actor ||
	    when_length(&mark->when) < MS)
		return;
	findings->logged[findings->logged_count++ % ARRAY_SIZE(findings->logged)] =
		(struct logged_span){ mark->when, mark->actor->who.serial };
}

static void find_logged(struct findings *findings, u64 duration)
{
	for (size_t i = 0; i < ARRAY_SIZE(findings->logged); i++) {
		if (when_length(&findings->logged[i].when) != duration)
			continue;
		findings->fired = findings->logged[i].when;
		findings->fired_on = findings->logged[i].serial;
	}
}

/* Whoever set a trigger on a span has said what is too long. */
static void on_trigger(void *self, const struct event *event, const void *fields)
{
	u64 duration = ((const struct trigger *)fields)->duration_ns;
	struct findings *findings = self;

	if (!duration || (findings->fired.end && duration >= when_length(&findings->fired)))
		return;
	findings->fired = (struct when){ event->time - MIN(duration, event->time), event->time };
	findings->fired_on = event->cpu->current ? event->cpu->current->who.serial : 0;
	find_logged(findings, duration);
}

static const struct lookout *lookout_for(const struct wait *wait, const struct stall_kind **kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(lookouts); i++) {
		*kind = lookouts[i]->kind_of ? lookouts[i]->kind_of(wait) : NULL;
		if (*kind)
			return lookouts[i];
	}
	return NULL;
}

const struct stall_kind *stall_kind_of(const struct wait *wait)
{
	const struct stall_kind *kind;

	lookout_for(wait, &kind);
	return kind;
}

static void judge_wait(struct findings *findings, const struct wait *wait,
		       const struct settled *settled)
{
	const struct stall_kind *kind;
	const struct lookout *lookout = lookout_for(wait, &kind);

	if (lookout && wait->when.extent <= EXTENT_UNFINISHED &&
	    can_be_victim(findings->model, wait->actor, wait))
		(lookout->take ?: stall_offer)(findings,
					       &(struct offer){ kind, wait->actor, wait, settled });
}

static void on_settled(void *self, const struct settled *settled)
{
	struct findings *findings = self;
	const struct wait *wait = findings->paths->wait;
	u64 length = when_length(&wait->when);
	struct victim *victim;

	/* What happens during reclaim is part of it. */
	if (wait->within_reclaim)
		return;
	if (wait->kind == WAIT_RUNNABLE) {
		if (length >= findings->notable_ns)
			judge_wait(findings, wait, settled);
		return;
	}
	own_take_sleep(findings, settled);
	judge_wait(findings, wait, settled);
	victim = victim_of(findings, wait->actor);
	victim->sleeps++;
	victim->slept_ns += length;
}

static void on_forget(void *self, struct actor *actor)
{
	struct findings *findings = self;

	bursts_end(findings, actor);
	for (size_t i = 0; i < ARRAY_SIZE(lookouts); i++)
		if (lookouts[i]->close)
			lookouts[i]->close(findings, actor);
	bursts_free(findings, actor);
	habits_close(findings, actor);
}

struct findings *findings_start(struct model *model, struct paths *paths, struct report *report,
				const struct report_request *request)
{
	static const struct event_field trigger[] = { NUMBER_FIELD(trigger, duration_ns), { 0 } };
	struct findings *findings = malloc(sizeof(*findings));

	if (!findings)
		return NULL;
	*findings = (struct findings){ model, paths, report, request, NOTABLE_NS };
	if (request->around)
		findings->notable_ns = 0;
	else if (request->threshold_ns)
		findings->notable_ns = MIN(NOTABLE_NS, request->threshold_ns - 1);
	/* To name the file that a task waited in. */
	files_follow(model);
	paths_listen(paths, model);
	findings->victims = model_reserve(model, sizeof(struct victim), 0);
	habits_listen(findings);
	model_listen(model, settled, on_settled, findings);
	model_listen(model, forget, on_forget, findings);
	for (size_t i = 0; i < ARRAY_SIZE(lookouts); i++)
		if (lookouts[i]->listen)
			lookouts[i]->listen(findings);
	if (model_on(model, "rubato:trigger", trigger, on_trigger, findings))
		model_listen(model, mark, on_mark, findings);
	if (request->around)
		around_start(findings);
	return findings;
}

void findings_finish(struct findings *findings)
{
	for (size_t i = 0; i < ARRAY_SIZE(lookouts); i++)
		if (lookouts[i]->finish)
			lookouts[i]->finish(findings);
	if (findings->around)
		around_finish(findings);
	else
		findings_rank(findings);
}

void findings_free(struct findings *findings)
{
	struct actor *actor;

	if (!findings)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(lookouts); i++)
		if (lookouts[i]->release)
			lookouts[i]->release(findings);
	around_free(findings->around);
	LIST_FOREACH(actor, &findings->model->actors, link)
		bursts_free(findings, actor);
	habits_release(findings);
	stall_free(findings, findings->doubt);
	free(findings);
}
