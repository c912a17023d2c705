// SPDX-License-Identifier: MIT
/* How much each stall matters, and which are kept. */
#include "consumer/analysis/findings/findings.h"
#include "consumer/model/files/files.h"

/* Each may have to be examined. A finding says "at least" of a count that these have cut short. */
#define CANDIDATES_MAX 2048
#define FEW_CANDIDATES 512
#define FEW_FINDINGS 20

/* A task's stalls of one kind. */
struct habit {
	struct habit *next;
	const struct stall_kind *kind;
	u64 count;
	u64 total;
	u64 best_score;
	struct stall *best; /* or NULL, if that is no candidate */
	struct burst burst;
};

static struct habit **habits_of(const struct findings *findings, const struct actor *actor)
{
	return actor_data(actor, findings->habits);
}

static struct habit *habit_of(struct findings *findings, struct actor *actor,
			      const struct stall_kind *kind, bool make)
{
	struct habit **place = habits_of(findings, actor);

	while (*place && (*place)->kind != kind)
		place = &(*place)->next;
	if (!*place && make) {
		*place = model_alloc(findings->model, sizeof(**place));
		if (*place)
			(*place)->kind = kind;
	}
	return *place;
}

u64 stall_threshold(const struct findings *findings, const struct actor *actor, int prio)
{
	bool keen = findings->model->selector.by_task || (prio < PRIO_FAIR && !actor->of_kernel);

	if (findings->request->threshold_ns)
		return findings->request->threshold_ns;
	return keen ? THRESHOLD_KEEN_NS : THRESHOLD_NS;
}

static bool can_be_victim(const struct model *model, const struct actor *actor,
			  const struct wait *wait)
{
	const struct cpu *cpu = model_cpu(model, wait->cpu);

	return actor->selected && !actor_is_idle(actor) &&
	       (model->selector.by_task || !actor->of_rubato) && wait->when.end > model->start &&
	       cpu && cpu->selected;
}

bool wait_is_judged(const struct findings *findings, const struct wait *wait)
{
	/* What happens during reclaim is part of it. */
	return wait->when.extent <= EXTENT_UNFINISHED && !wait->actor->reclaim_depth &&
	       can_be_victim(findings->model, wait->actor, wait);
}

/* Candidates */

void stall_copy(struct stall *to, const struct stall *from)
{
	file_hold(from->wait.file);
	file_hold(from->origin.wait.file);
	file_drop(to->wait.file);
	file_drop(to->origin.wait.file);
	*to = *from;
}

struct stall *stall_keep(struct findings *findings, const struct stall *stall)
{
	struct actor *waker = actor_find(findings->model, &stall->wait.waker.task);
	struct stall *copy = model_alloc(findings->model, sizeof(*copy));

	if (!copy)
		return NULL;
	stall_copy(copy, stall);
	if (stall->kind->may_be_choice && waker &&
	    (waker->creator == stall->victim.serial || waker->who.pid == stall->victim.tid))
		copy->child = actor_hold(waker);
	return copy;
}

void stall_free(struct findings *findings, struct stall *stall)
{
	if (!stall)
		return;
	if (stall->habit)
		stall->habit->best = NULL;
	actor_drop(findings->model, stall->child);
	file_drop(stall->wait.file);
	file_drop(stall->origin.wait.file);
	free(stall);
}

static int compare_scores(const void *left, const void *right)
{
	const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;

	if (a->score != b->score)
		return a->score < b->score ? 1 : -1;
	if (a->victim.tid != b->victim.tid)
		return a->victim.tid < b->victim.tid ? -1 : 1;
	return (a->wait.when.start > b->wait.when.start) -
	       (a->wait.when.start < b->wait.when.start);
}

void candidates_sort(struct findings *findings)
{
	qsort(findings->candidates, findings->candidate_count, sizeof(void *), compare_scores);
	while (findings->candidate_count > findings->candidate_limit) {
		struct stall *least = findings->candidates[--findings->candidate_count];

		findings->floor = MAX(findings->floor, least->score);
		stall_free(findings, least);
	}
}

void candidates_examine(struct findings *findings, u32 cpu, u64 time)
{
	if (findings->candidate_count > findings->candidate_limit / 4 * 5)
		candidates_sort(findings);
	for (size_t i = 0; i < findings->candidate_count; i++) {
		struct origin *origin = &findings->candidates[i]->origin;

		if (origin->wait.cpu == cpu && origin->wait.queued.start < time)
			origin_examine(findings, origin);
	}
}

/* It takes the place of its victim's last worst. */
static void add_candidate(struct findings *findings, struct stall *stall)
{
	struct habit *habit = stall->habit;
	struct stall *copy = stall_keep(findings, stall);

	if (!copy)
		return;
	if (habit->best) {
		struct stall worse = *habit->best;

		*habit->best = *copy;
		*copy = worse;
		copy->habit = NULL;
		stall_free(findings, copy);
		return;
	}
	habit->best = findings->candidates[findings->candidate_count++] = copy;
	if (findings->candidate_count == 2 * findings->candidate_limit)
		candidates_sort(findings);
}

/* Offers */

static void begin_stall(const struct findings *findings, struct stall *stall,
			const struct stall_kind *kind, const struct actor *actor,
			const struct wait *wait)
{
	stall->kind = kind;
	stall->wait = *wait;
	stall->duration = when_length(&wait->when);
	stall->rounds = 1;
	stall->limit_khz = stall->top_khz = stall->limit_is_standing = 0;
	stall->threshold = stall_threshold(findings, actor, wait->prio);
}

/* Most offers are refused, so the larger part is left until then. */
static void complete_stall(struct stall *stall, const struct actor *actor)
{
	memset(&stall->origin, 0, sizeof(*stall) - offsetof(struct stall, origin));
	stall->victim = actor->who;
}

void stall_init(const struct findings *findings, struct stall *stall, const struct stall_kind *kind,
		const struct actor *actor, const struct wait *wait)
{
	begin_stall(findings, stall, kind, actor, wait);
	complete_stall(stall, actor);
	stall->score = stall->duration;
}

static u64 score_of(const struct findings *findings, const struct stall *stall,
		    const struct actor *actor)
{
	u64 score = stall->duration;

	if (stall->kind->weight)
		score = (u64)((double)score * stall->kind->weight(stall));
	/* Kernel threads and tasks that are nice mostly do what nobody waits for. */
	if (!findings->model->selector.by_task &&
	    (actor->of_kernel || stall->wait.prio > PRIO_NORMAL))
		score /= DISCOUNT;
	return score;
}

static void offer(struct findings *findings, struct actor *actor, struct stall *stall)
{
	struct habit *habit = NULL;

	stall->score = score_of(findings, stall, actor);
	if (!findings->around) {
		if (stall->score <= findings->floor && stall->score < stall->threshold)
			return;
		habit = habit_of(findings, actor, stall->kind, true);
		if (!habit)
			return;
		if (stall->score >= stall->threshold) {
			habit->count++;
			habit->total += stall->duration;
		}
		if (stall->score <= MAX(habit->best_score, findings->floor))
			return;
		habit->best_score = stall->score;
	}
	complete_stall(stall, actor);
	origin_follow_wakers(findings, &stall->origin, actor, &stall->wait, stall->duration);
	stall->habit = habit;
	if (habit)
		add_candidate(findings, stall);
	else
		around_offer(findings, stall);
}

void stall_offer(struct findings *findings, const struct stall_kind *kind, const struct wait *wait)
{
	struct stall stall;

	begin_stall(findings, &stall, kind, wait->actor, wait);
	offer(findings, wait->actor, &stall);
}

/* Bursts */

struct burst *burst_of(struct findings *findings, struct actor *actor,
		       const struct stall_kind *kind, bool make)
{
	struct habit *habit = habit_of(findings, actor, kind, make);

	return habit ? &habit->burst : NULL;
}

void burst_extend(struct burst *burst, const struct wait *wait)
{
	burst->last = when_length(&wait->when);
	if (!burst->rounds++) {
		burst->wait = *wait;
		file_hold(wait->file);
		burst->total = burst->last;
		return;
	}
	burst->wait.when.end = wait->when.end;
	burst->wait.when.error = error_sum(burst->wait.when.error, wait->when.error);
	burst->total += burst->last;
}

void burst_end(struct findings *findings, struct actor *actor, const struct stall_kind *kind,
	       struct burst *burst)
{
	struct stall stall;

	if (!burst || !burst->rounds)
		return;
	if (burst->total >= findings->notable_ns &&
	    can_be_victim(findings->model, actor, &burst->wait)) {
		begin_stall(findings, &stall, kind, actor, &burst->wait);
		stall.duration = burst->total;
		stall.rounds = burst->rounds;
		stall.limit_khz = burst->limit_khz;
		stall.top_khz = burst->top_khz;
		stall.limit_is_standing = burst->limit_is_standing;
		offer(findings, actor, &stall);
	}
	file_drop(burst->wait.file);
	burst->rounds = 0;
}

void bursts_end(struct findings *findings, struct actor *actor)
{
	for (struct habit *habit = *habits_of(findings, actor); habit; habit = habit->next)
		burst_end(findings, actor, habit->kind, &habit->burst);
}

static void free_habits(struct findings *findings, struct actor *actor)
{
	struct habit **first = habits_of(findings, actor);

	while (*first) {
		struct habit *habit = *first;

		if (habit->best) {
			habit->best->count = habit->count;
			habit->best->total = habit->total;
			habit->best->habit = NULL;
		}
		*first = habit->next;
		free(habit);
	}
}

static void on_forget(void *self, struct actor *actor)
{
	bursts_end(self, actor);
	free_habits(self, actor);
}

void stalls_listen(struct findings *findings)
{
	size_t limit = findings->request->findings <= FEW_FINDINGS ? FEW_CANDIDATES :
								     CANDIDATES_MAX;

	findings->candidate_limit = limit;
	findings->candidates = model_alloc(findings->model, sizeof(void *) * 2 * limit);
	findings->habits = model_reserve(findings->model, sizeof(struct habit *), 0);
	model_listen(findings->model, forget, on_forget, findings);
}

void stalls_release(struct findings *findings)
{
	struct actor *actor;

	LIST_FOREACH(actor, &findings->model->actors, link)
		free_habits(findings, actor);
	for (size_t i = 0; i < findings->candidate_count; i++)
		stall_free(findings, findings->candidates[i]);
	stall_free(findings, findings->doubt);
	free(findings->candidates);
}

const char *stall_word(const struct stall *stall)
{
	return stall->kind->word ? stall->kind->word : stall->kind->find_word(stall);
}

struct who stall_culprit(const struct stall *stall)
{
	const struct origin *origin = &stall->origin;

	if (origin->hindrance == HINDRANCE_TASK)
		return origin->blocker;
	if (origin->depth && (origin->doing != WAIT_DISK || !stall->wait.uninterruptible))
		return origin->chain[origin->depth - 1];
	return (struct who){ 0 };
}
