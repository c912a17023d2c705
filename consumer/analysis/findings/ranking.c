// SPDX-License-Identifier: MIT
/* From each task's worst stalls to the few that tell different stories. */
#include "consumer/analysis/report/analysis.h"
#include "consumer/base/array.h"

#define CANDIDATES_MAX 2048
/* A thread wakes the one that joins it just before the kernel tells of its exit. */
#define JOIN_NS (2 * MS)

struct candidates {
	struct stall **items;
	size_t count;
};

static bool is_join(const struct stall *stall)
{
	const struct actor *waker = stall->cause.chain[0].actor, *victim = stall->victim.actor;

	return stall->kind == STALL_ASLEEP && waker && waker->exit_time &&
	       waker->exit_time <= stall->wait.end + JOIN_NS &&
	       (waker->creator == victim || victim->task.tid == waker->task.pid);
}

static int compare_scores(const void *left, const void *right)
{
	const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;

	if (a->score != b->score)
		return a->score < b->score ? 1 : -1;
	return a->victim.actor->task.tid - b->victim.actor->task.tid ?: (int)a->kind - (int)b->kind;
}

static void sort(struct candidates *candidates)
{
	if (candidates->count)
		qsort(candidates->items, candidates->count, sizeof(void *), compare_scores);
}

static void gather(struct analysis *analysis, struct candidates *candidates)
{
	struct actor *actor;

	map_for_each(actor, &analysis->actors) {
		for (int kind = 0; actor->stalls && kind < STALL_KINDS; kind++) {
			struct stall *stall = actor->stalls->worst[kind];

			if (!stall || is_join(stall))
				continue;
			if (array_grow(&candidates->items, candidates->count, sizeof(void *))) {
				analysis->report->failed = true;
				return;
			}
			stall->count = actor->stalls->count[kind];
			stall->total = actor->stalls->total[kind];
			candidates->items[candidates->count++] = stall;
		}
	}
	sort(candidates);
	candidates->count = MIN(candidates->count, CANDIDATES_MAX);
}

static bool mostly_within(const struct stall *part, const struct stall *whole)
{
	return overlap(part->wait.start, part->wait.end, whole->wait.start, whole->wait.end) >
	       (part->wait.end - part->wait.start) / 2;
}

static bool waits_for(const struct stall *stall, const struct actor *actor)
{
	for (u32 i = 0; i < stall->cause.depth; i++)
		if (stall->cause.chain[i].actor == actor)
			return true;
	return false;
}

/*
 * A chain of waits is one story, and its victim is the task at the end. But a sleep that may be
 * by choice adds nothing to a stall that is certain.
 */
static void join_chains(struct candidates *candidates)
{
	struct stall **end = candidates->items + candidates->count;

	for (struct stall **at = candidates->items; at < end; at++) {
		for (struct stall **link = candidates->items; link < end; link++) {
			struct stall *outer = *at, *inner = *link;

			if (!outer->score || !inner->score ||
			    !waits_for(outer, inner->victim.actor))
				continue;
			if (outer->kind == STALL_ASLEEP && inner->kind != STALL_ASLEEP) {
				if (inner->duration > outer->duration / 2 &&
				    mostly_within(outer, inner))
					outer->score = 0;
			} else if (mostly_within(inner, outer)) {
				outer->score = MAX(outer->score, inner->score);
				inner->score = 0;
			}
		}
	}
	sort(candidates);
}

static const struct interrupt *interrupt_of(const struct stall *stall)
{
	return stall->cause.interrupt		     ?:
		       stall->kind == STALL_RUNNABLE ? NULL :
						       stall->wait.interrupt;
}

static bool same_cause(const struct stall *a, const struct stall *b)
{
	const char *word = stall_cause_word(a);

	if (strcmp(word, stall_cause_word(b)) != 0 || !mostly_within(b, a) ||
	    a->victim.actor == b->victim.actor)
		return false;
	if (!strcmp(word, "block"))
		return a->cause.wait.request.device == b->cause.wait.request.device;
	if (!strcmp(word, "quota"))
		return a->cause.cgroup == b->cause.cgroup;
	if (!strcmp(word, "interrupt") || !strcmp(word, "unknown"))
		return interrupt_of(a) == interrupt_of(b);
	return stall_culprit(a).actor == stall_culprit(b).actor;
}

static bool reaches_threshold(const struct analysis *analysis, const struct stall *stall)
{
	if (analysis->trigger_ns && stall->kind != STALL_ASLEEP &&
	    stall->duration >= analysis->trigger_ns / 10 * 9)
		return stall->score;
	return stall->score >= stall_threshold(analysis, stall->victim.actor, stall->wait.prio);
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

static void keep_distinct(const struct analysis *analysis, struct candidates *candidates)
{
	size_t kept = 0;

	for (size_t i = 0; i < candidates->count; i++) {
		struct stall *stall = candidates->items[i];
		size_t same = 0;

		if (!reaches_threshold(analysis, stall))
			continue;
		while (same < kept && !same_cause(candidates->items[same], stall))
			same++;
		if (same < kept)
			candidates->items[same] = merge(candidates->items[same], stall);
		else
			candidates->items[kept++] = stall;
	}
	candidates->count = kept;
}

static struct report_task publish_task(struct named task)
{
	return (struct report_task){ task.actor ? task.actor->task.tid : -1, task.comm ?: "" };
}

void findings_publish(struct analysis *analysis, struct stall *const *stalls, size_t count)
{
	struct report *report = analysis->report;
	size_t shown = MIN(count, analysis->request->findings);

	report->findings = report_own(report, calloc(shown + 1, sizeof(*report->findings)));
	report->findings_omitted = count - shown;
	for (size_t i = 0; report->findings && i < shown; i++) {
		struct report_finding *finding = &report->findings[report->finding_count++];
		const struct stall *stall = stalls[i];

		*finding = (struct report_finding){
			.text = stall_sentences(analysis, stall),
			.cause = stall_cause_word(stall),
			.time = stall->wait.start,
			.duration_ns = stall->duration,
			.error_ns = stall->wait.error,
			.count = MAX(stall->count, 1),
			.cpu = stall->kind == STALL_NONE ? -1 : (int)stall->wait.cpu,
			.khz = stall->wait.khz,
			.victim = publish_task(stall->victim),
			.culprit = publish_task(stall_culprit(stall)),
			.chain = report_own(report, calloc(CHAIN_MAX, sizeof(*finding->chain))),
		};
		for (u32 link = 0; finding->chain && link < stall->cause.depth; link++)
			finding->chain[finding->chain_length++] =
				publish_task(stall->cause.chain[link]);
		moment_describe(analysis, stall, finding);
	}
}

static void give_verdict(struct analysis *analysis, const struct stall *longest)
{
	const struct stall *doubt = &analysis->doubt;
	struct report *report = analysis->report;
	bool by_task = analysis->selector.by_task, anyone = !by_task;
	u64 threshold = analysis->threshold_ns ?: by_task ? THRESHOLD_KEEN_NS : THRESHOLD_NS;
	const struct actor *actor;

	map_for_each(actor, &analysis->actors)
		anyone |= actor->selected;
	if (!analysis->has[EVENT_SWITCH]) {
		report->verdict =
			"Stalls cannot be found without the scheduler's events: record with "
			"-e default, as well as what else you need.";
		return;
	}
	if (!anyone) {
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
			longest->victim.comm, longest->victim.actor->task.tid);
	if (doubt->duration && !is_join(doubt))
		report->verdict = report_printf(
			report,
			"%s These events cannot tell a wait for a lock from a wait for work, such as that of "
			"%s (%d) for %s: to tell, record with -e default,syscalls.",
			report->verdict, doubt->victim.comm, doubt->victim.actor->task.tid,
			report_length(doubt->duration).text);
}

void findings_rank(struct analysis *analysis)
{
	const bool *has = analysis->has;
	struct candidates candidates = { 0 };
	const struct stall *longest = NULL;

	gather(analysis, &candidates);
	if (candidates.count) {
		join_chains(&candidates);
		longest = candidates.items[0];
		keep_distinct(analysis, &candidates);
	}
	findings_publish(analysis, candidates.items, candidates.count);
	if (!candidates.count)
		give_verdict(analysis, longest);
	if (has[EVENT_SWITCH] && (!has[EVENT_WAKE] || !(has[EVENT_IRQ] || has[EVENT_VECTOR])))
		report_note(
			analysis->report, &analysis->report->notes,
			"Without the events of %s, some stalls and causes cannot be seen: record with "
			"-e default.",
			has[EVENT_WAKE] ? "interrupts" : "wakeups");
	free(candidates.items);
}
