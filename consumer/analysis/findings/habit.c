// SPDX-License-Identifier: MIT
/* Adds up each task's like stalls, and keeps the worst of each sum as a candidate for a finding. */
#include "consumer/analysis/findings/findings.h"

/* Each may have to be examined. A finding says "at least" of a count that these have cut short. */
#define CANDIDATES_MAX 2048
#define FEW_CANDIDATES 512
#define FEW_FINDINGS 20
/* Beyond so many for one task, they are told apart only by kind and cause. */
#define HABITS_MAX 24

#define MARGIN 8
#define QUALIFIES (1ULL << 63)

/* Short stalls are a finding once they have taken so much more than one part in LEAK of the time. */
#define LEAK 8
#define HEAP_THRESHOLDS 10

struct habit {
	struct habit *next;
	const struct stall_kind *kind;
	enum cause cause;
	bool is_mere;
	const void *subject;
	const char *culprit;

	struct account account;
	u64 heap;
	u64 polled; /* the culprit of the longest: only its functions count */
	struct spot_poll poll;
	struct stall *best; /* or NULL, if that is no candidate */
};

/* Nobody if that is the victim, or is not known yet. */
static const struct who *culprit_of(const struct offer *offer)
{
	const struct hindrance *blocker = example_blocker(offer->example);
	static const struct who nobody;

	if (blocker)
		return &blocker->blocker;
	if (offer->share.task.serial != offer->actor->who.serial)
		return &offer->share.task;
	return offer->example && offer->share.cause == CAUSE_GPU ? &offer->example->wait.author :
								   &nobody;
}

static struct habit *habit_of(struct findings *findings, const struct offer *offer)
{
	const char *culprit = culprit_of(offer)->comm;
	struct habit **place = &victim_of(findings, offer->actor)->habits, *like = NULL;
	const void *subject = wait_leads_on(offer->wait) && offer->wait->intent != INTENT_LOCK ?
				      NULL :
				      wait_subject(offer->wait);
	size_t count = 0;

	for (; *place; place = &(*place)->next, count++) {
		struct habit *habit = *place;

		if (habit->kind != offer->kind || habit->cause != offer->share.cause ||
		    habit->is_mere != offer->is_mere)
			continue;
		if (habit->subject == subject && habit->culprit == culprit)
			return habit;
		like = habit;
	}
	if (like && count >= HABITS_MAX)
		return like;
	*place = model_alloc(findings->model, sizeof(**place));
	if (*place)
		**place = (struct habit){ NULL,
					  offer->kind,
					  offer->share.cause,
					  offer->is_mere,
					  subject,
					  culprit,
					  .account.when = offer->wait->when };
	return *place;
}

static void add_to_heap(struct findings *findings, struct habit *habit, const struct offer *offer)
{
	const struct when *when = &offer->wait->when;
	u64 since = habit->account.count ? habit->account.when.end : when->start;
	u64 leaked = (when->end - MIN(since, when->end)) / LEAK;

	habit->heap = MAX(habit->heap, (when->start - MIN(since, when->start)) / LEAK) +
		      offer->score;
	habit->heap -= MIN(habit->heap, leaked);
	if (habit->heap >= HEAP_THRESHOLDS * (findings->request->threshold_ns ?: THRESHOLD_NS))
		habit->account.qualifies = habit->account.is_plain = true;
}

static void add_to_account(struct findings *findings, struct habit *habit,
			   const struct offer *offer)
{
	struct account *account = &habit->account;

	add_to_heap(findings, habit, offer);
	account->count++;
	account->total_ns += offer->lost_ns;
	account->longest_ns = MAX(account->longest_ns, offer->lost_ns);
	account->score += offer->score;
	account->when.end = MAX(account->when.end, offer->wait->when.end);
	account->qualifies |= offer->score >= offer->threshold;
	account->is_plain |= offer->score >= MAX(offer->threshold, THRESHOLD_NS);
}

static void add_vote(struct habit *habit, const struct offer *offer, bool is_longest)
{
	const struct hindrance *blocker = example_blocker(offer->example);
	u64 culprit = culprit_of(offer)->serial;

	if (culprit != habit->polled && !is_longest)
		return;
	if (culprit != habit->polled)
		habit->poll = (struct spot_poll){ 0 };
	habit->polled = culprit;
	spot_poll_merge(&habit->poll, blocker ? &blocker->winner : &offer->share.winner);
}

/* Candidates */

static void update_stall(const struct habit *habit)
{
	habit->best->account = habit->account;
	habit->best->account.winner = spot_poll_winner(&habit->poll);
	habit->best->account.polled = habit->polled;
}

/* A sum that is no finding must not push out one that is. */
static u64 rank_of(const struct account *account)
{
	return account->score | (account->qualifies && account->score ? QUALIFIES : 0);
}

static int compare_stalls(const void *left, const void *right)
{
	const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;

	if (rank_of(&a->account) != rank_of(&b->account))
		return rank_of(&a->account) < rank_of(&b->account) ? 1 : -1;
	if (a->victim.tid != b->victim.tid)
		return a->victim.tid < b->victim.tid ? -1 : 1;
	return (a->wait.when.start > b->wait.when.start) -
	       (a->wait.when.start < b->wait.when.start);
}

void candidates_sort(struct findings *findings)
{
	for (size_t i = 0; i < findings->candidate_count; i++)
		if (findings->candidates[i]->habit)
			update_stall(findings->candidates[i]->habit);
	qsort(findings->candidates, findings->candidate_count, sizeof(void *), compare_stalls);
	while (findings->candidate_count > findings->candidate_limit) {
		struct stall *least = findings->candidates[--findings->candidate_count];

		findings->floor = MAX(findings->floor, rank_of(&least->account));
		findings->has_dropped_findings |= least->account.qualifies;
		stall_free(findings, least);
	}
}

static void examine_candidates(void *self, u32 cpu, u64 time)
{
	struct findings *findings = self;

	if (findings->candidate_count > findings->candidate_limit / 4 * 5)
		candidates_sort(findings);
	for (size_t i = 0; i < findings->candidate_count; i++) {
		struct origin *origin = &findings->candidates[i]->origin;

		if (origin->example.wait.cpu == cpu && origin->example.wait.queued.start < time)
			origin_examine(findings->paths, origin);
	}
}

static void append(struct findings *findings, struct stall *stall)
{
	findings->candidates[findings->candidate_count++] = stall;
	if (findings->candidate_count == 2 * findings->candidate_limit)
		candidates_sort(findings);
}

void candidate_add(struct findings *findings, const struct stall *stall)
{
	struct stall *copy = stall_keep(findings, stall);

	if (copy)
		append(findings, copy);
}

/* It takes the place of the habit's last worst. */
static void keep_best(struct findings *findings, struct habit *habit, const struct offer *offer)
{
	struct stall stall, *copy;

	stall_make(findings, &stall, offer);
	copy = stall_keep(findings, &stall);
	if (!copy)
		return;
	if (!habit->best) {
		copy->habit = habit;
		habit->best = copy;
		append(findings, copy);
		return;
	}
	stall = *habit->best;
	*habit->best = *copy;
	habit->best->habit = habit;
	*copy = stall;
	copy->habit = NULL;
	stall_free(findings, copy);
}

void habit_add(struct findings *findings, const struct offer *offer)
{
	struct habit *habit = habit_of(findings, offer);
	bool is_longest;

	if (!habit)
		return;
	is_longest = offer->lost_ns > habit->account.longest_ns;
	add_to_account(findings, habit, offer);
	add_vote(habit, offer, is_longest);
	/* All sums grow, so one that is only just ahead would soon have to give way again. */
	if (!habit->best &&
	    rank_of(&habit->account) <= findings->floor + (findings->floor & ~QUALIFIES) / MARGIN)
		return;
	if (habit->best ? is_longest :
			  habit->account.qualifies || offer->lost_ns >= findings->notable_ns)
		keep_best(findings, habit, offer);
}

void habit_lose_stall(struct habit *habit)
{
	habit->best = NULL;
}

void habits_close(struct findings *findings, struct actor *actor)
{
	struct habit *habit = TAKE(victim_of(findings, actor)->habits);

	for (struct habit *next; habit; habit = next) {
		next = habit->next;
		if (habit->best) {
			update_stall(habit);
			habit->best->habit = NULL;
		}
		free(habit);
	}
}

void habits_listen(struct findings *findings)
{
	size_t limit = findings->request->findings <= FEW_FINDINGS ? FEW_CANDIDATES :
								     CANDIDATES_MAX;

	findings->candidate_limit = limit;
	findings->candidates = model_alloc(findings->model, sizeof(void *) * 2 * limit);
	findings->paths->rota.before_drop = examine_candidates;
	findings->paths->rota.context = findings;
}

void habits_release(struct findings *findings)
{
	struct actor *actor;

	LIST_FOREACH(actor, &findings->model->actors, link)
		habits_close(findings, actor);
	for (size_t i = 0; i < findings->candidate_count; i++)
		stall_free(findings, findings->candidates[i]);
	free(findings->candidates);
}
