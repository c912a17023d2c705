// SPDX-License-Identifier: MIT
/*
 * --around. A span is explained by what its task did for most of it. Any other match is explained
 * by the worst stall since the match before, and for that a few recent ones are kept.
 */
#include "consumer/analysis/report/analysis.h"

#define RECENT_MAX 16
#define MATCHES_KEPT 1000
#define LOOK_BACK_NS NS_PER_SECOND
#define OWN_WEIGHT 4 /* of a stall of the matching event's own task */

struct around {
	struct condition *condition;
	bool *ignored; /* by record_type.index: the spans that it does not name */
	struct stall recent[RECENT_MAX];
	size_t recent_count;
	u64 previous; /* the last match's time */
	u64 matches;
	struct stall *kept[MATCHES_KEPT];
	size_t kept_count;
	size_t least; /* of those, once they are full */
};

static bool is_span(const struct schema_class *class)
{
	return !strncmp(class->name, "span:", strlen("span:"));
}

int around_new(struct analysis *analysis)
{
	unsigned int kinds = condition_span_kinds(analysis->request->around);
	struct around *around = analysis->around = calloc(1, sizeof(*around));
	const struct rubato_trace *trace = analysis->trace;

	if (!around || !(around->ignored = calloc(trace->type_count + 1, sizeof(bool))))
		return -ENOMEM;
	for (u32 i = 0; i < trace->type_count; i++)
		around->ignored[i] = is_span(trace->types[i]->class) &&
				     !(span_kinds_matching(trace->types[i]->class->name) & kinds);
	around->condition = condition_new(analysis->request->around, trace);
	return around->condition ? 0 : -ENOMEM;
}

void around_free(struct around *around)
{
	if (!around)
		return;
	for (size_t i = 0; i < around->kept_count; i++)
		free(around->kept[i]);
	condition_free(around->condition);
	free(around->ignored);
	free(around);
}

/* Falls with age, to nothing once no match can look back that far. */
static double worth(const struct stall *stall, u64 now)
{
	double age = (double)(now - MIN(now, stall->wait.end)) / LOOK_BACK_NS;

	return age > 1 ? 0 : (double)stall->score / (1 + age);
}

void around_offer(struct analysis *analysis, struct stall *stall)
{
	struct around *around = analysis->around;
	struct stall *place = &around->recent[0];
	u64 now = stall->wait.end;

	if (stall->score < (analysis->threshold_ns ?: THRESHOLD_KEEN_NS))
		return;
	for (size_t i = 1; i < around->recent_count; i++)
		if (worth(&around->recent[i], now) < worth(place, now))
			place = &around->recent[i];
	if (around->recent_count < RECENT_MAX)
		place = &around->recent[around->recent_count++];
	else if (worth(place, now) >= worth(stall, now))
		return;
	cause_examine_cpu(analysis, stall);
	*place = *stall;
}

static bool take_recent(struct around *around, const struct actor *actor, u64 since,
			struct stall *found)
{
	u64 best = 0;

	for (size_t i = 0; i < around->recent_count; i++) {
		const struct stall *stall = &around->recent[i];
		u64 score = stall->score * (stall->victim.actor == actor ? OWN_WEIGHT : 1);

		if (stall->wait.end > since && score > best) {
			best = score;
			*found = *stall;
		}
	}
	return best;
}

static void take_own_past(const struct actor *actor, u64 start, u64 end, struct stall *stall)
{
	static const enum stall_kind kinds[] = {
		[WAIT_SLEEP] = STALL_ASLEEP,
		[WAIT_BLOCKED] = STALL_BLOCKED,
		[WAIT_DISK] = STALL_BLOCKED,
		[WAIT_RUNNABLE] = STALL_RUNNABLE,
		[WAIT_INTERRUPTED] = STALL_INTERRUPTED,
		[WAIT_RECLAIM] = STALL_RECLAIM,
	};
	struct activity main = actor ? past_main_activity(actor, start, end) :
				       (struct activity){ WAIT_UNKNOWN };

	*stall = (struct stall){ STALL_NONE, named(actor), { .start = start, .end = end } };
	stall->cause = (struct cause){ .kind = main.kind, .ns = main.ns, .has_wait = main.wait };
	if (!main.wait)
		return;
	stall->cause.wait = *main.wait;
	if (main.kind == WAIT_SLEEP && !main.wait->waker)
		return;
	stall->kind = main.wait->intent == INTENT_LOCK && main.kind == WAIT_SLEEP ?
			      STALL_LOCK :
			      kinds[main.kind];
	stall->wait = *main.wait;
	stall->duration = stall->score = main.wait->end - main.wait->start;
	stall->cause = (struct cause){ 0 };
	cause_follow_wakers(stall);
}

/* Its name, and the first text that tells it from others of that name. */
static const char *describe(struct analysis *analysis, const struct rubato_item *item, u64 span)
{
	static const char *const telling[] = { "text", "syscall", "message", "name", "filename" };
	const struct schema_class *class = item->type->class;
	struct report *report = analysis->report;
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

static void keep(struct analysis *analysis, struct stall *stall, const struct event *event,
		 u64 span)
{
	struct around *around = analysis->around;
	struct stall **place = &around->kept[around->least];

	if (around->kept_count < MATCHES_KEPT) {
		place = &around->kept[around->kept_count];
		*place = malloc(sizeof(**place));
		if (!*place) {
			analysis->report->failed = true;
			return;
		}
		around->kept_count++;
	} else if ((*place)->score >= stall->score) {
		return;
	}
	if (!stall->cause.examined_ns)
		cause_examine_cpu(analysis, stall);
	stall->occasion = describe(analysis, event->item, span);
	stall->occasion_time = event->time;
	**place = *stall;
	for (size_t i = 0; around->kept_count == MATCHES_KEPT && i < MATCHES_KEPT; i++)
		if (around->kept[i]->score < around->kept[around->least]->score)
			around->least = i;
}

/* A burst is judged only once it is over, which may be after the match. */
static void end_bursts(struct analysis *analysis, const struct event *event)
{
	if (event->cpu && analysis->has[EVENT_SWITCH]) {
		cpu_account(analysis, event->cpu, event->time, event->error);
		stall_end_interrupts(analysis, event->cpu);
	}
	if (event->actor)
		stall_end_bursts(analysis, event->actor);
}

void around_test(struct analysis *analysis, const struct event *event)
{
	const struct schema_class *class = event->item->type->class;
	struct around *around = analysis->around;
	const struct actor *actor = event->actor;
	u64 span, since;
	struct stall stall;

	if (event->time < analysis->start || (event->cpu && !event->cpu->selected) ||
	    around->ignored[event->item->type->index] ||
	    condition_holds(around->condition, event->item) <= 0)
		return;
	around->matches++;
	span = is_span(class) ? MIN(field_number(event->item, 0), event->time) : 0;
	since = span ? event->time - span :
		       MAX(MAX(around->previous, analysis->whole_since),
			   event->time - MIN(event->time, LOOK_BACK_NS));
	since = MIN(since, event->time);
	around->previous = event->time;
	if (!analysis->has[EVENT_SWITCH] || (actor && actor_is_idle(actor)))
		actor = NULL;
	end_bursts(analysis, event);
	/* A mark's two ends may come from any task, such as `rubato mark`. */
	if ((span && actor && strcmp(class->name, "span:mark") != 0) ||
	    !take_recent(around, actor, since, &stall))
		take_own_past(actor && !actor->of_rubato ? actor : NULL,
			      actor && !span ? MIN(MAX(since, actor->known_since), event->time) :
					       since,
			      event->time, &stall);
	keep(analysis, &stall, event, span);
}

static int compare_matches(const void *left, const void *right)
{
	const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;

	if (a->score != b->score)
		return a->score < b->score ? 1 : -1;
	return (a->occasion_time > b->occasion_time) - (a->occasion_time < b->occasion_time);
}

void around_finish(struct analysis *analysis)
{
	struct around *around = analysis->around;
	struct report *report = analysis->report;

	qsort(around->kept, around->kept_count, sizeof(void *), compare_matches);
	findings_publish(analysis, around->kept, around->kept_count);
	report->findings_omitted = around->matches - report->finding_count;
	if (!around->matches)
		report->verdict = report_printf(report, "Nothing matches --around %s.",
						analysis->request->around->text);
	if (!analysis->has[EVENT_SWITCH])
		report_note(
			report, &report->notes,
			"Stalls cannot be found without the scheduler's events: record with -e default.");
}
