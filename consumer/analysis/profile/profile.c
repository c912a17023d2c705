// SPDX-License-Identifier: MIT
#include "consumer/analysis/profile/profile.h"

#include "consumer/base/array.h"

/* A thread's time is shared out once it has so many samples, or has another name. */
#define SAMPLES_MAX 4096

/* In each actor, for the wall clock. */
struct account {
	u64 known_ns; /* of its life, selected or not */
	struct who who; /* of the rest */
	u64 running_ns;
	struct path **samples;
	size_t sample_count;
};

static bool wants(const struct profile *profile, enum weight weight)
{
	return profile->weights & 1U << weight;
}

static struct path *find_path(struct profile *profile, const struct trail *trail)
{
	struct path *path = stacks_path(&profile->stacks, trail);

	if (unlikely(!path))
		model_fail(profile->model, -ENOMEM);
	return path;
}

static struct path *labelled_path(struct profile *profile, const struct who *who, enum label label)
{
	struct trail trail;

	trail_start_thread(&profile->stacks, &trail, who->comm, who->pid, who->tid);
	trail_add_label(&profile->stacks, &trail, label);
	return find_path(profile, &trail);
}

static void add_labelled(struct profile *profile, const struct who *who, enum label label, u64 ns)
{
	if (ns)
		stacks_weigh(&profile->stacks, labelled_path(profile, who, label), WEIGHT_WALL, ns);
}

static void tell_weight(const struct profile *profile, const struct path *path, enum weight weight,
			u64 start, u64 end)
{
	if (profile->on_weight && path)
		profile->on_weight(profile->context, path, weight,
				   MAX(start, profile->model->start),
				   MIN(end, profile->model->end));
}

/* On a CPU */

static void share_out(struct profile *profile, struct account *account)
{
	u64 ns = account->running_ns, count = account->sample_count;

	if (!count)
		add_labelled(profile, &account->who, LABEL_NO_SAMPLE, ns);
	for (size_t i = 0; i < count; i++)
		stacks_weigh(&profile->stacks, account->samples[i], WEIGHT_WALL,
			     ns / count + (i < ns % count));
	free(TAKE(account->samples));
	account->sample_count = 0;
	account->running_ns = 0;
}

static struct account *account_of(struct profile *profile, const struct actor *actor)
{
	struct account *account = actor_data(actor, profile->place);

	if (account->who.comm != actor->who.comm) {
		share_out(profile, account);
		account->who = actor->who;
	}
	return account;
}

static void on_run(void *self, const struct run *run)
{
	struct profile *profile = self;
	u64 ns = within_window(profile->model, run->when.start, run->when.end);
	struct account *account;

	if (actor_is_idle(run->actor))
		return;
	account = account_of(profile, run->actor);
	account->known_ns += ns;
	if (ns && run->actor->selected && run->cpu->selected) {
		account->running_ns += ns;
		if (profile->on_weight)
			tell_weight(profile, labelled_path(profile, &account->who, LABEL_NO_SAMPLE),
				    WEIGHT_WALL, run->when.start, run->when.end);
	}
	if (account->sample_count >= SAMPLES_MAX)
		share_out(profile, account);
}

static void keep_sample(struct profile *profile, const struct actor *actor, struct path *path)
{
	struct account *account = account_of(profile, actor);

	if (array_grow(&account->samples, account->sample_count, sizeof(struct path *)))
		model_fail(profile->model, -ENOMEM);
	else
		account->samples[account->sample_count++] = path;
}

static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct profile *profile = self;
	const struct task *task = event->item->task;
	struct stacks *stacks = &profile->stacks;
	struct trail trail;
	struct path *path;

	if (event->time < profile->model->start || !event->cpu->selected ||
	    !model_takes_task(profile->model, event->actor))
		return;
	trail_start_thread(stacks, &trail, task->comm, task->pid, task->tid);
	if (!trail_add_stack(stacks, &trail, event->item))
		trail_add_label(stacks, &trail, LABEL_NO_STACK);
	path = find_path(profile, &trail);
	if (event->counts) {
		stacks_weigh(stacks, path, WEIGHT_CPU, 1);
		tell_weight(profile, path, WEIGHT_CPU, event->time, event->time);
	}
	if (wants(profile, WEIGHT_WALL) && event->actor && !actor_is_idle(event->actor))
		keep_sample(profile, event->actor, path);
}

/* Off the CPU */

/* NULL if it takes no time within the window. */
static struct path *add_part(struct profile *profile, struct trail *trail, enum label state,
			     u64 start, u64 end)
{
	u64 ns = within_window(profile->model, start, end);
	struct path *path;

	if (!ns)
		return NULL;
	trail_add_label(&profile->stacks, trail, state);
	path = find_path(profile, trail);
	trail->depth--;
	stacks_weigh(&profile->stacks, path, WEIGHT_OFFCPU, ns);
	stacks_weigh(&profile->stacks, path, WEIGHT_WALL, ns);
	tell_weight(profile, path, WEIGHT_OFFCPU, start, end);
	return path;
}

/* Returns whether it has a stack. */
static bool start_wait(struct stacks *stacks, struct trail *trail, const struct absence *absence)
{
	static const enum label excuses[] = {
		[EXTENT_WHOLE] = LABEL_NO_STACK,
		[EXTENT_UNFINISHED] = LABEL_NO_END,
		[EXTENT_HEADLESS] = LABEL_NO_START,
	};

	trail_start_thread(stacks, trail, absence->who.comm, absence->who.pid, absence->who.tid);
	if (absence->stack) {
		const struct rubato_item item = kept_stack_item(absence->stack);

		if (trail_add_stack(stacks, trail, &item))
			return true;
	}
	trail_add_label(stacks, trail, excuses[absence->when.extent]);
	return false;
}

bool absence_is_selected(const struct model *model, const struct absence *absence, bool by_events)
{
	const struct cpu *cpu = model_cpu(model, absence->cpu);

	if (by_events && model->choosy && !absence->when.counts)
		return false;
	return absence->selected && cpu && cpu->selected;
}

/* These last for most of any trace, and would outweigh the waits that somebody minds. */
static bool waits_for_work(const struct absence *absence)
{
	const struct actor *actor = absence->actor;

	return actor->of_rubato || (actor->of_kernel && absence->sleep == SLEEP_ASLEEP);
}

static void on_absence(void *self, const struct absence *absence)
{
	static const enum label sleeps[] = {
		[SLEEP_UNTOLD] = LABEL_OFF_CPU,
		[SLEEP_ASLEEP] = LABEL_ASLEEP,
		[SLEEP_BLOCKED] = LABEL_BLOCKED,
	};
	const struct when *when = &absence->when;
	struct profile *profile = self;
	struct account *account = actor_data(absence->actor, profile->place);
	u64 ns = within_window(profile->model, when->start, when->end);
	const struct path *sleep, *queue;
	struct trail trail;
	bool has_stack;

	account->known_ns += ns;
	if (!ns || !absence_is_selected(profile->model, absence, profile->chooses_waits))
		return;
	if (!profile->model->selector.by_task && waits_for_work(absence))
		return;
	has_stack = start_wait(&profile->stacks, &trail, absence);
	sleep = add_part(profile, &trail, sleeps[absence->sleep], when->start,
			 absence->runnable_since);
	queue = add_part(profile, &trail, LABEL_RUNNABLE, absence->runnable_since, when->end);
	if (!has_stack)
		return;
	profile->waits++;
	if (profile->on_wait && !profile->stacks.failed)
		profile->on_wait(profile->context, absence, sleep ? sleep : queue);
}

const char *absence_state(const struct absence *absence)
{
	if (absence->sleep == SLEEP_ASLEEP)
		return "asleep";
	if (absence->sleep == SLEEP_BLOCKED)
		return "blocked";
	return absence->runnable_since == absence->when.start ? "runnable" : NULL;
}

const struct path *waker_path(struct stacks *stacks, const struct absence *absence)
{
	struct rubato_item item;
	struct trail trail;
	bool has_frames;

	if (!absence->waker_stack)
		return NULL;
	item = kept_stack_item(absence->waker_stack);
	trail_start(stacks, &trail, waker_name(&absence->waker) ?: "");
	if (absence->waker.interrupt)
		has_frames = trail_add_kernel_stack(stacks, &trail, &item);
	else
		has_frames = trail_add_stack(stacks, &trail, &item);
	return has_frames ? stacks_path(stacks, &trail) : NULL;
}

/* The rest of a life */

static void on_forget(void *self, struct actor *actor)
{
	struct profile *profile = self;
	struct account *account = actor_data(actor, profile->place);
	u64 end = actor->ended ? actor->end_time : profile->model->end;
	u64 life = within_window(profile->model, actor->task.start_ns, end);

	share_out(profile, account);
	if (actor->selected && !actor_is_idle(actor) && life > account->known_ns)
		add_labelled(profile, &actor->who, LABEL_NOT_RECORDED, life - account->known_ns);
}

void profile_listen(struct profile *profile, struct model *model)
{
	profile->model = model;
	if (wants(profile, WEIGHT_CPU) || wants(profile, WEIGHT_WALL))
		model_on(model, PROFILE_SAMPLE, NULL, on_sample, profile);
	if (profile->weights & PROFILE_BY_TIME) {
		profile->place = model_reserve(model, sizeof(struct account), 0);
		model_listen(model, absence, on_absence, profile);
	}
	if (wants(profile, WEIGHT_WALL)) {
		model_listen(model, run, on_run, profile);
		model_listen(model, forget, on_forget, profile);
	}
}

void profile_finish(struct profile *profile)
{
	struct actor *actor;

	if (wants(profile, WEIGHT_WALL))
		LIST_FOREACH(actor, &profile->model->actors, link)
			on_forget(profile, actor);
}

void profile_trim(struct profile *profile, enum weight weight)
{
	if (wants(profile, weight) && !profile->model->selector.by_task)
		stacks_drop_stackless_tasks(&profile->stacks, weight);
}

void cleanup_profile(struct profile *profile)
{
	struct actor *actor;

	if (profile->model && wants(profile, WEIGHT_WALL))
		LIST_FOREACH(actor, &profile->model->actors, link)
			free(((struct account *)actor_data(actor, profile->place))->samples);
	profile->model = NULL;
	cleanup_stacks(&profile->stacks);
}

bool trace_has_samples(const struct rubato_trace *trace)
{
	for (u32 i = 0; i < trace->type_count; i++)
		if (!strcmp(trace->types[i]->class->name, PROFILE_SAMPLE))
			return true;
	return false;
}

static bool has_address_fields(const struct rubato_trace *trace)
{
	for (u32 i = 0; i < trace->type_count; i++) {
		const struct schema_class *class = trace->types[i]->class;

		for (u32 at = 0; at < class->field_count; at++)
			if (class->fields[at].display == SCHEMA_SYMBOL)
				return true;
	}
	return false;
}

/* A trace has symbols for its stacks, but also for fields such as a timer's function. */
static bool may_have_stacks(const struct rubato_trace *trace, const struct recording *recording)
{
	const char *options = schema_description(recording->schema)->options;

	if (!recording->symbols)
		return false;
	return trace_has_samples(trace) || !has_address_fields(trace) ||
	       (options && strstr(options, "--stacks"));
}

bool profile_may_name_time(const struct model *model)
{
	for (size_t i = 0; model->has.switches && i < model->trace->recording_count; i++)
		if (may_have_stacks(model->trace, model->trace->recordings[i]))
			return true;
	return false;
}
