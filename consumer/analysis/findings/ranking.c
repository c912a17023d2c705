// SPDX-License-Identifier: MIT
/* From the candidates to the few that tell different stories. */
#include "consumer/analysis/findings/speech.h"

/* A thread wakes the one that joins it just before the kernel tells of its exit. */
#define JOIN_NS (2 * MS)
#define RETRY_NS (10 * MS)
#define SAME_EVENT_NS (20 * US)
#define MERE_PARTS 30

static bool is_join(const struct stall *stall)
{
	return stall->child && stall->child->exit_time &&
	       stall->child->exit_time <= stall->wait.when.end + JOIN_NS;
}

static bool mostly_within(const struct stall *part, const struct stall *whole)
{
	const struct when *inner = &part->account.when, *outer = &whole->account.when;

	return overlap(inner->start, inner->end, outer->start, outer->end) > when_length(inner) / 2;
}

static bool overlaps(const struct stall *a, const struct stall *b)
{
	return overlap(a->account.when.start, a->account.when.end, b->account.when.start,
		       b->account.when.end);
}

static bool waits_for(const struct stall *stall, const struct who *task)
{
	for (u32 i = 0; i < stall->origin.depth; i++)
		if (stall->origin.chain[i].serial == task->serial)
			return true;
	return false;
}

/*
 * A chain of waits is one story, and its victim is the task at the end. But a sleep that may be
 * by choice adds nothing to a stall that is certain.
 */
static void join_chain(struct stall *outer, struct stall *inner)
{
	struct account *of_outer = &outer->account, *of_inner = &inner->account;

	if (!of_outer->score || !of_inner->score || !waits_for(outer, &inner->victim) ||
	    inner->wait.reason == REASON_OOM || inner->kind->stands_alone ||
	    !overlaps(outer, inner))
		return;
	if (outer->kind->may_be_choice && !inner->kind->may_be_choice && !inner->is_mere) {
		if (of_inner->total_ns > of_outer->total_ns / 2 && mostly_within(outer, inner))
			of_outer->score = 0;
	} else if (of_outer->qualifies && !outer->is_mere &&
		   of_outer->total_ns >= of_inner->total_ns / DISCOUNT &&
		   (mostly_within(inner, outer) ||
		    inner->origin.share.cause == outer->origin.share.cause)) {
		of_outer->score = MAX(of_outer->score, of_inner->score);
		of_inner->score = 0;
	}
}

/* Where its time went is news only if nothing held the task up for a fair part of that. */
static void yield_to_plain(struct stall *mere, const struct stall *other)
{
	if (!other->is_mere && other->account.is_plain &&
	    other->victim.serial == mere->victim.serial &&
	    other->account.total_ns >= mere->account.total_ns / MERE_PARTS)
		mere->account.score = 0;
}

/* A late frame and the wait that made it late are one story, and the frame is what was seen. */
static void take_over_wait(struct stall *whole, struct stall *part)
{
	if (part->kind->sums_up_waits || !whole->account.score || !whole->account.qualifies ||
	    part->origin.share.cause != whole->origin.share.cause || !overlaps(whole, part) ||
	    (part->victim.serial != whole->victim.serial && !waits_for(whole, &part->victim)))
		return;
	if (mostly_within(part, whole) || part->account.total_ns <= 2 * whole->account.total_ns) {
		whole->account.score = MAX(whole->account.score, part->account.score);
		part->account.score = 0;
	}
}

static void join_chains(struct findings *findings)
{
	struct stall **all = findings->candidates;
	size_t count = findings->candidate_count;

	for (size_t i = 0; i < count; i++) {
		if (is_join(all[i]))
			all[i]->account.score = 0;
		for (size_t other = 0; all[i]->is_mere && other < count; other++)
			yield_to_plain(all[i], all[other]);
		for (size_t other = 0; all[i]->kind->sums_up_waits && other < count; other++)
			take_over_wait(all[i], all[other]);
	}
	for (size_t outer = 0; outer < count; outer++)
		for (size_t inner = 0; all[outer]->origin.depth && inner < count; inner++)
			join_chain(all[outer], all[inner]);
}

/* Stalls at one time are one finding if they agree in these. */
struct story {
	const char *word;
	u64 subject; /* the culprit, disk, cgroup or interrupt */
};

static struct story story_of(const struct stall *stall)
{
	const struct example *example = &stall->origin.example;
	struct story story = { stall_word(stall), stall_culprit(stall).serial };

	if (!strcmp(story.word, "block"))
		story.subject = example->wait.transfer.device;
	else if (!story.subject && example->hindrance.kind == HINDRANCE_QUOTA)
		story.subject = KEY_OF(example->hindrance.cgroup);
	else if (!story.subject && example->hindrance.kind == HINDRANCE_INTERRUPT)
		story.subject = KEY_OF(example->hindrance.interrupt);
	else if (!story.subject && stall->wait.kind != WAIT_RUNNABLE)
		story.subject = KEY_OF(wait_subject(&stall->wait));
	return story;
}

static bool is_finding(const struct stall *stall)
{
	return stall->account.qualifies && stall->account.score;
}

static void examine(struct findings *findings, struct stall *stall)
{
	if (findings->fired.end && !stall->kind->may_be_choice && !stall->is_mere &&
	    stall->duration >= when_length(&findings->fired) / 10 * 9)
		stall->account.qualifies = true;
	if (is_finding(stall))
		origin_examine(findings->paths, &stall->origin);
}

/* A wait that times out has no waker. It belongs with the wait for the same thing that has one. */
static bool is_retry(const struct stall *timed_out, const struct stall *other)
{
	const struct wait *wait = &timed_out->wait;

	return other->origin.depth && other->account.score && other->kind == timed_out->kind &&
	       other->victim.serial == timed_out->victim.serial &&
	       other->wait.note.subject == wait->note.subject &&
	       other->account.when.end >= timed_out->account.when.end &&
	       other->account.when.start <= timed_out->account.when.end + RETRY_NS;
}

static void account_absorb(struct account *sum, struct account *more)
{
	sum->count += more->count;
	sum->total_ns += more->total_ns;
	sum->longest_ns = MAX(sum->longest_ns, more->longest_ns);
	sum->score += more->score;
	sum->when.start = MIN(sum->when.start, more->when.start);
	sum->when.end = MAX(sum->when.end, more->when.end);
	sum->qualifies |= more->qualifies;
	sum->is_plain |= more->is_plain;
	more->score = 0;
}

static void join_retries(struct findings *findings, struct stall *stall)
{
	const struct interrupt *waker = stall->wait.waker.interrupt;

	if (stall->wait.kind != WAIT_SLEEP || stall->wait.reason || !waker || !waker->is_timer)
		return;
	for (size_t i = 0; stall->account.score && i < findings->candidate_count; i++)
		if (is_retry(stall, findings->candidates[i]))
			account_absorb(&findings->candidates[i]->account, &stall->account);
}

/* The same keeps happening to one task, or to one after another of one name. */
static bool is_repeat(const struct stall *first, const struct stall *again)
{
	struct who culprit = stall_culprit(first);

	if (first->victim.comm != again->victim.comm || first->kind != again->kind ||
	    first->origin.share.cause != again->origin.share.cause ||
	    first->is_mere != again->is_mere || !is_finding(again) ||
	    culprit.comm != stall_culprit(again).comm)
		return false;
	if (!culprit.serial && story_of(first).subject != story_of(again).subject)
		return false;
	if (first->victim.serial == again->victim.serial)
		return first->wait.intent != INTENT_LOCK ||
		       wait_subject(&first->wait) == wait_subject(&again->wait);
	return !overlaps(first, again);
}

static void add_up_repeats(struct stall *first, struct stall *const *later, size_t count)
{
	struct account sum = first->account;

	for (size_t i = 0; i < count; i++) {
		if (!is_repeat(first, later[i]))
			continue;
		first->namesakes += later[i]->victim.serial != first->victim.serial;
		account_absorb(&sum, &later[i]->account);
	}
	first->account = sum;
}

/* The span is the stall itself, or is its victim's and consists mostly of it. */
static bool fired_trigger(const struct findings *findings, const struct stall *stall)
{
	const struct when *span = &findings->fired, *wait = &stall->wait.when;

	if (overlap(wait->start, wait->end, span->start, span->end) <= when_length(span) / 2)
		return false;
	return stall->victim.serial == findings->fired_on ||
	       (wait->end <= span->end && span->end - wait->end < SAME_EVENT_NS);
}

/* A snapshot is read for what it was taken for. The candidates are in order. */
static void put_fired_first(struct findings *findings)
{
	struct stall **all = findings->candidates;

	for (size_t i = 0; i < findings->candidate_count; i++) {
		struct stall *stall = all[i];

		if (!is_finding(stall) || !fired_trigger(findings, stall))
			continue;
		stall->account.score = 2 * all[0]->account.score;
		memmove(all + 1, all, i * sizeof(void *));
		all[0] = stall;
		return;
	}
}

/* Of tasks that one cause held up about equally long, a real-time one is the news. */
static struct stall *merge(struct stall *kept, struct stall *like)
{
	bool takes_over = like->wait.prio < PRIO_FAIR && kept->wait.prio >= PRIO_FAIR &&
			  like->account.score >= kept->account.score / 10 * 9;
	struct stall *shown = takes_over ? like : kept;

	shown->others = kept->others + 1;
	return shown;
}

/* Returns how many there are. */
static size_t list_distinct(struct findings *findings, struct stall **kept, struct story *stories)
{
	size_t count = 0;

	for (size_t i = 0; i < findings->candidate_count; i++) {
		struct stall *stall = findings->candidates[i];
		struct story story;
		size_t same;

		if (!is_finding(stall))
			continue;
		story = story_of(stall);
		for (same = 0; same < count; same++)
			if (stories[same].subject == story.subject &&
			    mostly_within(stall, kept[same]) &&
			    kept[same]->victim.serial != stall->victim.serial &&
			    !strcmp(stories[same].word, story.word))
				break;
		kept[same] = same < count ? merge(kept[same], stall) : stall;
		stories[same] = story;
		count += same == count;
	}
	return count;
}

static void give_verdict(struct findings *findings)
{
	const struct stall *doubt = findings->doubt, *longest = NULL;
	const struct model *model = findings->model;
	struct report *report = findings->report;
	u64 threshold = findings->request->threshold_ns;

	if (!threshold)
		threshold = model->selector.by_task ? THRESHOLD_KEEN_NS : THRESHOLD_NS;
	for (size_t i = 0; i < findings->candidate_count; i++) {
		const struct stall *stall = findings->candidates[i];

		if (stall->account.score && !stall->is_mere && !stall->kind->is_stretch &&
		    stall->duration < threshold &&
		    (!longest || stall->duration > longest->duration))
			longest = stall;
	}
	if (!model->has.switches) {
		report->verdict =
			"Stalls cannot be found without the scheduler's events: record with "
			"-e default, as well as what else you need.";
		return;
	}
	if (model->selector.by_task && !model->saw_selected) {
		report->verdict = "No task of the selection appears in this trace.";
		return;
	}
	report->verdict = report_printf(report, "No stall reaches the threshold of %s.",
					report_length(threshold).text);
	if (longest)
		report->verdict = report_printf(
			report,
			"%s The nearest was one of %s for %s (%d); a lower --threshold explains it.",
			report->verdict, report_length(longest->duration).text,
			longest->victim.comm, longest->victim.tid);
	if (doubt && !is_join(doubt))
		report->verdict = report_printf(
			report,
			"%s These events cannot tell a wait for a lock from a wait for work, such as that of "
			"%s (%d) for %s: to tell, record with -e default,syscalls.",
			report->verdict, doubt->victim.comm, doubt->victim.tid,
			report_length(doubt->duration).text);
}

void findings_rank(struct findings *findings)
{
	CLEANUP(free) struct stall **kept = calloc(findings->candidate_limit, sizeof(void *));
	CLEANUP(free) struct story *stories = calloc(findings->candidate_limit, sizeof(*stories));
	const struct recorded *has = &findings->model->has;
	struct stall **all = findings->candidates;
	size_t count;

	if (!kept || !stories) {
		model_fail(findings->model, -ENOMEM);
		return;
	}
	candidates_sort(findings);
	for (size_t i = 0; i < findings->candidate_count; i++)
		join_retries(findings, all[i]);
	for (size_t i = 0; i < findings->candidate_count; i++)
		examine(findings, all[i]);
	join_chains(findings);
	candidates_sort(findings);
	for (size_t i = 0; i < findings->candidate_count; i++)
		if (is_finding(all[i]))
			add_up_repeats(all[i], all + i + 1, findings->candidate_count - i - 1);
	candidates_sort(findings);
	put_fired_first(findings);
	count = list_distinct(findings, kept, stories);
	findings_publish(findings, kept, count);
	if (!count)
		give_verdict(findings);
	if (has->switches && (!has->wakeups || !(has->irqs || has->vectors)))
		report_note(
			findings->report, &findings->report->notes,
			"Without the events of %s, some stalls and causes cannot be seen: record with "
			"-e default.",
			has->wakeups ? "interrupts" : "wakeups");
}
