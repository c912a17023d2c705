// SPDX-License-Identifier: MIT
/*
 * --around. A span is explained by what its task did for most of it. Any other match is explained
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
	for (size_t i = 0; i < around->kept_count; i++)
		free(around->kept[i]);
	condition_free(around->condition);
	free(around);
}

/* The task may have moved on from a CPU whose run is still in progress. */
static void examine_now(struct findings *findings, struct stall *stall)
{
	struct origin *origin = &stall->origin;
	struct cpu *cpu = model_cpu(findings->model, origin->wait.cpu);

	if (cpu && origin->has_wait && origin->doing == WAIT_RUNNABLE)
		model_cut_run(findings->model, cpu, origin->wait.queued.end, 0);
	origin_examine(findings, origin);
}

/* Falls with age, to nothing once no match can look back that far. */
static double worth(const struct stall *stall, u64 now)
{
	double age = (double)(now - MIN(now, stall->wait.when.end)) / LOOK_BACK_NS;

	return age > 1 ? 0 : (double)stall->score / (1 + age);
}

void around_offer(struct findings *findings, struct stall *stall)
{
	struct around *around = findings->around;
	struct stall *place = &around->recent[0];
	u64 now = stall->wait.when.end;

	if (stall->score < (findings->request->threshold_ns ?: THRESHOLD_KEEN_NS))
		return;
	for (size_t i = 1; i < around->recent_count; i++)
		if (worth(&around->recent[i], now) < worth(place, now))
			place = &around->recent[i];
	if (around->recent_count < RECENT_MAX)
		place = &around->recent[around->recent_count++];
	else if (worth(place, now) >= worth(stall, now))
		return;
	examine_now(findings, stall);
	stall_copy(place, stall);
}

static bool take_recent(struct around *around, const struct actor *actor, u64 since,
			struct stall *found)
{
	u64 best = 0;

	for (size_t i = 0; i < around->recent_count; i++) {
		const struct stall *stall = &around->recent[i];
		u64 score = stall->score *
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
	if (!speech->stall->victim.serial || speech->origin->doing == DOING_UNKNOWN) {
		say(speech, "no task was seen to be held up.");
		return;
	}
	say(speech, "no stall: ");
	say_task(speech, &speech->stall->victim);
	say_origin(speech);
}

static void take_own_past(struct findings *findings, const struct actor *actor, u64 start, u64 end,
			  struct stall *stall)
{
	static const struct stall_kind no_stall = { "none", .tell = say_no_stall };
	const struct stall_kind *kind;
	struct wait wait;

	*stall = (struct stall){ &no_stall, { { start, end }, .cpu = -1 } };
	if (actor)
		stall->victim = actor->who;
	past_main_activity(findings, actor, start, end, &stall->origin);
	wait = stall->origin.wait;
	kind = actor && stall->origin.has_wait ? stall_kind_of(&wait) : NULL;
	if (!kind)
		return;
	stall_init(findings, stall, kind, actor, &wait);
	origin_follow_wakers(findings, &stall->origin, actor, &wait, stall->duration);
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
				     report_moment(item->stamp.time).text);
	return report_printf(report, "Before %s at %s", text, report_moment(item->stamp.time).text);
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
	} else if ((*place)->score >= stall->score) {
		return;
	}
	examine_now(findings, stall);
	stall->occasion = describe(findings, event->item, span);
	stall->occasion_time = event->time;
	stall_copy(*place, stall);
	for (size_t i = 0; around->kept_count == MATCHES_KEPT && i < MATCHES_KEPT; i++)
		if (around->kept[i]->score < around->kept[around->least]->score)
			around->least = i;
}

/* A burst is judged only once it is over, which may be after the match. */
static void end_bursts(struct findings *findings, const struct event *event)
{
	if (event->cpu)
		model_cut_run(findings->model, event->cpu, event->time, 0);
	if (event->cpu && event->cpu->current)
		bursts_end(findings, event->cpu->current);
	if (event->actor)
		bursts_end(findings, event->actor);
}

static bool matches(const struct findings *findings, const struct event *event)
{
	return event->time >= findings->model->start && (!event->cpu || event->cpu->selected) &&
	       condition_holds(findings->around->condition, event->item) > 0;
}

/* Returns the task to explain it by, or NULL. */
static const struct actor *take_match(struct findings *findings, const struct event *event)
{
	findings->around->matches++;
	findings->around->previous = event->time;
	end_bursts(findings, event);
	if (!findings->model->has.switches || !event->actor || actor_is_idle(event->actor))
		return NULL;
	return event->actor;
}

static const struct actor *unless_rubato(const struct actor *actor)
{
	return actor && !actor->of_rubato ? actor : NULL;
}

static void on_event(void *self, const struct event *event)
{
	struct findings *findings = self;
	const struct actor *actor;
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
		take_own_past(findings, unless_rubato(actor), since, event->time, &stall);
	}
	keep(findings, &stall, event, 0);
}

static void on_span(void *self, const struct event *span)
{
	const char *name = span->item->type->class->name;
	u64 duration = MIN(span_duration(span->item), span->time), since = span->time - duration;
	struct findings *findings = self;
	const struct actor *actor;
	struct stall stall;

	if (!matches(findings, span) || !(span_kinds_matching(name) & findings->around->span_kinds))
		return;
	actor = take_match(findings, span);
	/* A mark's two ends may come from any task, such as `rubato mark`. */
	if ((actor && strcmp(name, "span:mark") != 0) ||
	    !take_recent(findings->around, actor, since, &stall))
		take_own_past(findings, unless_rubato(actor), since, span->time, &stall);
	keep(findings, &stall, span, duration);
}

void around_start(struct findings *findings)
{
	struct model *model = findings->model;
	struct around *around = model_alloc(model, sizeof(*around));

	findings->around = around;
	if (!around)
		return;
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

	if (a->score != b->score)
		return a->score < b->score ? 1 : -1;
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
