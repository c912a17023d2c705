// SPDX-License-Identifier: MIT
/*
 * --around. A span is explained by the largest part of its task's critical path. Any other match is explained
 * by the worst stall since the match before, and for that a few recent ones are kept.
 */
#include "consumer/analysis/findings/speech.h"

#define RECENT_MAX 16
#define MATCHES_KEPT 1000
#define LOOK_BACK_NS NS_PER_SECOND
#define OWN_WEIGHT 4 /* of a stall of the matching event's own task */

struct around {
	struct condition *condition;
	unsigned int span_kinds;
	struct stall recent[RECENT_MAX];
	size_t recent_count;
	u64 previous; /* the last match's time */
	u64 matches;
	struct stall *kept[MATCHES_KEPT];
	size_t kept_count;
	size_t least; /* of those, once they are full */
};

void around_free(struct around *around)
{
	if (!around)
		return;
	for (size_t i = 0; i < around->recent_count; i++)
		stall_release(&around->recent[i]);
	for (size_t i = 0; i < around->kept_count; i++) {
		stall_release(around->kept[i]);
		free(around->kept[i]);
	}
	condition_free(around->condition);
	free(around);
}

/* Falls with age, to nothing once no match can look back that far. */
static double worth(const struct stall *stall, u64 now)
{
	double age = (double)(now - MIN(now, stall->wait.when.end)) / LOOK_BACK_NS;

	return age > 1 ? 0 : (double)stall->account.score / (1 + age);
}

void around_remember(struct findings *findings, struct stall *stall)
{
	struct around *around = findings->around;
	struct stall *place = &around->recent[0];
	u64 now = stall->wait.when.end;

	for (size_t i = 1; i < around->recent_count; i++)
		if (worth(&around->recent[i], now) < worth(place, now))
			place = &around->recent[i];
	if (around->recent_count < RECENT_MAX)
		place = &around->recent[around->recent_count++];
	else if (worth(place, now) >= worth(stall, now))
		return;
	origin_examine(findings->paths, &stall->origin);
	stall_copy(findings, place, stall);
}

void around_offer(struct findings *findings, const struct offer *offer)
{
	struct stall stall;

	if (offer->is_mere || offer->score < (findings->request->threshold_ns ?: THRESHOLD_KEEN_NS))
		return;
	stall_make(findings, &stall, offer);
	around_remember(findings, &stall);
}

static bool take_recent(struct around *around, const struct actor *actor, u64 since,
			struct stall *found)
{
	u64 best = 0;

	for (size_t i = 0; i < around->recent_count; i++) {
		const struct stall *stall = &around->recent[i];
		u64 score = stall->account.score *
			    (actor && stall->victim.serial == actor->who.serial ? OWN_WEIGHT : 1);

		if (stall->wait.when.end > since && score > best) {
			best = score;
			*found = *stall;
		}
	}
	return best;
}

static void say_no_stall(const struct speech *speech)
{
	if (!speech->stall->victim.serial || speech->origin->share.cause == CAUSE_UNSEEN) {
		say(speech, "no task was seen to be held up.");
		return;
	}
	say(speech, "no stall: ");
	say_task(speech, &speech->stall->victim);
	say_origin(speech);
}

static void say_largest(const struct speech *speech)
{
	say_task(speech, &speech->stall->victim);
	say_largest_part(speech, "");
}

static const struct stall_kind no_stall = { say_no_stall, .word = "none",
					    .advice = "Nothing needs to change here.",
					    .is_stretch = true };
static const struct stall_kind stretch = { say_largest, .is_stretch = true };

/* The task's one wait that accounts for the path's largest part, or NULL. */
static const struct example *find_main_wait(struct findings *findings, const struct offer *offer)
{
	const struct when *when = &offer->wait->when;
	const struct example *found = offer->example;

	if (offer->share.task.serial != offer->actor->who.serial)
		found = paths_sleep(findings->paths, offer->actor, when->start, when->end);
	if (!found || !stall_kind_of(&found->wait) ||
	    when_length(&found->wait.when) < offer->share.ns / 10 * 9)
		return NULL;
	return found;
}

static void take_own_past(struct findings *findings, struct actor *actor, u64 start, u64 end,
			  bool is_span, struct stall *stall)
{
	struct wait whole = { { start, end }, actor, .cpu = -1 };
	struct offer offer = { &stretch, actor, &whole };
	const struct example *main_wait;

	if (!actor || start == end) {
		*stall = (struct stall){ &no_stall, .wait = whole };
		return;
	}
	paths_catch_up(findings->paths, actor);
	offer_trace(findings, &offer);
	offer.score = offer.lost_ns = offer.share.ns;
	main_wait = find_main_wait(findings, &offer);
	if (main_wait) {
		offer.kind = stall_kind_of(&main_wait->wait);
		offer.wait = &main_wait->wait;
	} else if (offer.share.task.serial == actor->who.serial &&
		   (offer.share.cause == CAUSE_UNSEEN ||
		    (cause_is_own(offer.share.cause) &&
		     (!is_span ||
		      offer.share.ns < (findings->request->threshold_ns ?: THRESHOLD_NS))))) {
		offer.kind = &no_stall;
		offer.score = offer.lost_ns = 0;
	}
	stall_make(findings, stall, &offer);
	if (offer.kind == &no_stall)
		stall->duration = 0;
	if (main_wait) {
		stall->spot = main_wait->spot;
		stall->waker_spot = main_wait->waker_spot;
	}
}

/* Its name, and the first text that tells it from others of that name. */
static const char *describe(struct findings *findings, const struct rubato_item *item, u64 span)
{
	static const char *const telling[] = { "text", "syscall", "message", "name", "filename" };
	const struct schema_class *class = item->type->class;
	struct report *report = findings->report;
	const char *text = "";
	size_t length = 0;

	for (size_t i = 0; !length && i < ARRAY_SIZE(telling); i++)
		rubato_field_text(item, schema_field_index(class, telling[i]), &text, &length);
	length = MIN(length, 200) - (length && text[length - 1] == '\n');
	text = length ? report_printf(report, "%s '%.*s'", class->name, (int)length, text) :
			class->name;
	if (span)
		return report_printf(report, "During %s, which took %s up to %s", text,
				     report_length(span).text,
				     report_moment(report->clock, item->stamp.time).text);
	return report_printf(report, "Before %s at %s", text,
			     report_moment(report->clock, item->stamp.time).text);
}

static void keep(struct findings *findings, struct stall *stall, const struct event *event,
		 u64 span)
{
	struct around *around = findings->around;
	struct stall **place = &around->kept[around->least];

	if (around->kept_count < MATCHES_KEPT) {
		place = &around->kept[around->kept_count];
		*place = model_alloc(findings->model, sizeof(**place));
		if (!*place)
			return;
		around->kept_count++;
	} else if ((*place)->account.score >= stall->account.score) {
		return;
	}
	origin_examine(findings->paths, &stall->origin);
	stall->occasion = describe(findings, event->item, span);
	stall->occasion_time = event->time;
	stall_copy(findings, *place, stall);
	for (size_t i = 0; around->kept_count == MATCHES_KEPT && i < MATCHES_KEPT; i++)
		if (around->kept[i]->account.score < around->kept[around->least]->account.score)
			around->least = i;
}

/* A burst is judged only once it is over, which may be after the match. */
static void end_bursts(struct findings *findings, const struct event *event)
{
	if (event->cpu)
		model_cut_run(findings->model, event->cpu, event->time, 0);
	if (event->cpu && event->cpu->current) {
		model_settle(findings->model, event->cpu->current, true);
		bursts_end(findings, event->cpu->current);
	}
	if (event->actor)
		bursts_end(findings, event->actor);
}

static bool matches(const struct findings *findings, const struct event *event)
{
	return event->time >= findings->model->start && (!event->cpu || event->cpu->selected) &&
	       condition_holds(findings->around->condition, event->item) > 0;
}

/* Returns the task to explain it by, or NULL. */
static struct actor *take_match(struct findings *findings, const struct event *event)
{
	findings->around->matches++;
	findings->around->previous = event->time;
	end_bursts(findings, event);
	if (!findings->model->has.switches || !event->actor || actor_is_idle(event->actor))
		return NULL;
	return event->actor;
}

static struct actor *unless_rubato(struct actor *actor)
{
	return actor && !actor->of_rubato ? actor : NULL;
}

static void on_event(void *self, const struct event *event)
{
	struct findings *findings = self;
	struct actor *actor;
	struct stall stall;
	u64 since;

	if (likely(!matches(findings, event)))
		return;
	since = MAX(findings->around->previous, findings->model->whole_since);
	since = MIN(MAX(since, event->time - MIN(event->time, LOOK_BACK_NS)), event->time);
	actor = take_match(findings, event);
	if (!take_recent(findings->around, actor, since, &stall)) {
		if (actor)
			since = MIN(MAX(since, actor->known_since), event->time);
		take_own_past(findings, unless_rubato(actor), since, event->time, false, &stall);
	}
	keep(findings, &stall, event, 0);
}

static void on_span(void *self, const struct event *span)
{
	const char *name = span->item->type->class->name;
	u64 duration = MIN(span_duration(span->item), span->time), since = span->time - duration;
	struct findings *findings = self;
	struct actor *actor;
	struct stall stall;

	if (!matches(findings, span) || !(span_kinds_matching(name) & findings->around->span_kinds))
		return;
	actor = take_match(findings, span);
	/* A mark's two ends may come from any task, such as `rubato mark`. */
	if (!strcmp(name, "span:mark") && span->cpu && actor != unless_rubato(span->cpu->current))
		actor = NULL;
	if (actor || !take_recent(findings->around, span->actor, since, &stall))
		take_own_past(findings, unless_rubato(actor), since, span->time, true, &stall);
	keep(findings, &stall, span, duration);
}

void around_start(struct findings *findings)
{
	struct model *model = findings->model;
	struct around *around = model_alloc(model, sizeof(*around));

	findings->around = around;
	if (!around)
		return;
	findings->paths->names_sleeps = true;
	around->span_kinds = condition_span_kinds(findings->request->around);
	around->condition = condition_new(findings->request->around, model->trace);
	if (!around->condition)
		model_fail(model, -ENOMEM);
	model_keep_spans(model, around->span_kinds);
	model_listen(model, event, on_event, findings);
	model_listen(model, span, on_span, findings);
}

static int compare_matches(const void *left, const void *right)
{
	const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;

	if (a->account.score != b->account.score)
		return a->account.score < b->account.score ? 1 : -1;
	return (a->occasion_time > b->occasion_time) - (a->occasion_time < b->occasion_time);
}

void around_finish(struct findings *findings)
{
	struct around *around = findings->around;
	struct report *report = findings->report;

	qsort(around->kept, around->kept_count, sizeof(void *), compare_matches);
	findings_publish(findings, around->kept, around->kept_count);
	report->findings_omitted = around->matches - report->finding_count;
	if (!around->matches)
		report->verdict = report_printf(report, "Nothing matches --around %s.",
						findings->request->around->text);
	if (!findings->model->has.switches)
		report_note(
			report, &report->notes,
			"Stalls cannot be found without the scheduler's events: record with -e default.");
}
