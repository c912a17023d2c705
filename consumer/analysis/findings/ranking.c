// SPDX-License-Identifier: MIT
/* From each task's worst stalls to the few that tell different stories. */
#include "consumer/analysis/findings/speech.h"

/* A thread wakes the one that joins it just before the kernel tells of its exit. */
#define JOIN_NS (2 * MS)

static bool is_join(const struct stall *stall)
{
	return stall->child && stall->child->exit_time &&
	       stall->child->exit_time <= stall->wait.when.end + JOIN_NS;
}

static bool mostly_within(const struct stall *part, const struct stall *whole)
{
	const struct when *inner = &part->wait.when, *outer = &whole->wait.when;

	return overlap(inner->start, inner->end, outer->start, outer->end) > when_length(inner) / 2;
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
	if (!outer->score || !inner->score || !waits_for(outer, &inner->victim))
		return;
	if (outer->kind->may_be_choice && !inner->kind->may_be_choice) {
		if (inner->duration > outer->duration / 2 && mostly_within(outer, inner))
			outer->score = 0;
	} else if (mostly_within(inner, outer)) {
		outer->score = MAX(outer->score, inner->score);
		inner->score = 0;
	}
}

static void join_chains(struct findings *findings)
{
	struct stall **all = findings->candidates;
	size_t count = findings->candidate_count;

	for (size_t i = 0; i < count; i++)
		if (is_join(all[i]))
			all[i]->score = 0;
	for (size_t outer = 0; outer < count; outer++)
		for (size_t inner = 0; all[outer]->origin.depth && inner < count; inner++)
			join_chain(all[outer], all[inner]);
	candidates_sort(findings);
}

/* Stalls at one time are one finding if they agree in these. */
struct story {
	const char *word;
	u64 subject; /* the culprit, disk, cgroup or interrupt */
};

static struct story story_of(const struct stall *stall)
{
	const struct origin *origin = &stall->origin;
	struct story story = { stall_word(stall), stall_culprit(stall).serial };

	if (!strcmp(story.word, "block"))
		story.subject = origin->wait.transfer.device;
	else if (!story.subject && origin->hindrance == HINDRANCE_QUOTA)
		story.subject = KEY_OF(origin->cgroup);
	else if (!story.subject && stall->wait.kind == WAIT_RUNNABLE)
		story.subject = KEY_OF(origin->interrupt);
	else if (!story.subject)
		story.subject = KEY_OF(stall->wait.waker.interrupt);
	return story;
}

static bool reaches_threshold(const struct findings *findings, const struct stall *stall)
{
	if (findings->trigger_ns && !stall->kind->may_be_choice &&
	    stall->duration >= findings->trigger_ns / 10 * 9)
		return stall->score;
	return stall->score >= stall->threshold;
}

/* Of tasks that one cause held up about equally long, a real-time one is the news. */
static struct stall *merge(struct stall *kept, struct stall *like)
{
	bool takes_over = like->wait.prio < PRIO_FAIR && kept->wait.prio >= PRIO_FAIR &&
			  like->score >= kept->score / 10 * 9;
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

		if (!reaches_threshold(findings, stall))
			continue;
		origin_examine(findings, &stall->origin);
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

static struct report_task publish_task(struct who task)
{
	if (!task.serial)
		return (struct report_task){ -1, "" };
	return (struct report_task){ task.tid, task.comm };
}

void findings_publish(struct findings *findings, struct stall *const *stalls, size_t count)
{
	struct report *report = findings->report;
	size_t shown = MIN(count, findings->request->findings);

	report->findings = report_own(report, calloc(shown + 1, sizeof(*report->findings)));
	report->findings_omitted = count - shown;
	stalls_find_speeds(findings, stalls, shown);
	for (size_t i = 0; report->findings && i < shown; i++) {
		struct report_finding *finding = &report->findings[report->finding_count++];
		const struct stall *stall = stalls[i];

		*finding = (struct report_finding){
			.text = stall_sentences(findings, stall),
			.cause = stall_word(stall),
			.time = stall->wait.when.start,
			.duration_ns = stall->duration,
			.error_ns = stall->wait.when.error,
			.count = MAX(stall->count, 1),
			.cpu = (int)stall->wait.cpu,
			.khz = stall->khz,
			.victim = publish_task(stall->victim),
			.culprit = publish_task(stall_culprit(stall)),
			.chain = report_own(report, calloc(CHAIN_MAX, sizeof(*finding->chain))),
		};
		for (u32 link = 0; finding->chain && link < stall->origin.depth; link++)
			finding->chain[finding->chain_length++] =
				publish_task(stall->origin.chain[link]);
		moment_describe(findings, stall, finding);
	}
}

static void give_verdict(struct findings *findings)
{
	const struct stall *doubt = findings->doubt, *longest = NULL;
	const struct model *model = findings->model;
	struct report *report = findings->report;
	u64 threshold = findings->request->threshold_ns;

	if (!threshold)
		threshold = model->selector.by_task ? THRESHOLD_KEEN_NS : THRESHOLD_NS;
	if (findings->candidate_count && findings->candidates[0]->score)
		longest = findings->candidates[0];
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
	size_t count;

	if (!kept || !stories) {
		model_fail(findings->model, -ENOMEM);
		return;
	}
	candidates_sort(findings);
	join_chains(findings);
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
