// SPDX-License-Identifier: MIT
/* The lives of tasks: their first sight, their names, their ends, and forgetting them. */
#include "common/own_task.h"
#include "consumer/model/absences.h"
#include "consumer/model/parts.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (**prefixes == *text && !strncmp(text, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

/* Events do not tell a kernel thread from a program's, so its name has to. */
static bool is_kernel_name(const char *comm)
{
	static const char *const prefixes[] = {
		"kworker/",   "ksoftirqd/", "migration/",    "cpuhp/",	  "idle_inject/",
		"irq/",	      "irq_work/",  "ktimers/",	     "rcu_",	  "rcuc/",
		"rcub/",      "rcuo",	    "kthreadd",	     "kswapd",	  "kcompactd",
		"khugepaged", "khungtaskd", "kauditd",	     "kdevtmpfs", "ksmd",
		"jbd2/",      "xfsaild/",   "btrfs-",	     "scsi_eh_",  "oom_reaper",
		"sugov:",     "napi/",	    "dmcrypt_write", "watchdogd", NULL
	};

	return starts_with_any(comm, prefixes);
}

void actor_name(struct model *model, struct actor *actor, const struct task *task)
{
	const char *comm = task->comm_length ? task->comm : "?";

	actor->is_command = system_finds_command(model, actor, task);
	actor->task = *task;
	actor->who.comm = model_string(model, comm);
	actor->who.tid = task->tid;
	actor->who.pid = task->pid;
	actor->selected = !model->selector.by_task || selector_takes_task(&model->selector, task);
	model->saw_selected |= actor->selected && task->tid;
	actor->of_kernel = is_kernel_name(comm);
	actor->of_rubato = rubato_is_own_task(comm);
}

/* Its one hold is that of being alive. */
static struct actor *actor_new(struct model *model, const struct task *task)
{
	struct actor *actor = model_alloc(model, sizeof(*actor) + model->actor_data_size);

	if (!actor)
		return NULL;
	actor->who.serial = ++model->serials;
	actor->prio = PRIO_NORMAL;
	actor->holds = 1;
	actor_name(model, actor, task);
	LIST_INSERT_HEAD(&model->actors, actor, link);
	return actor;
}

struct actor *actor_new_idle(struct model *model, u32 cpu)
{
	struct task task = { .used = true };

	task.comm_length = snprintf(task.comm, sizeof(task.comm), "swapper/%u", (u16)cpu);
	return actor_new(model, &task);
}

struct actor *actor_get(struct model *model, const struct task *task)
{
	struct actor **latest, *actor, *before;

	if (task->tid <= 0)
		return NULL;
	latest = model_row(model, &model->tids, MAP_KEY(task->tid));
	if (!latest)
		return NULL;
	before = *latest;
	if (before && (!task_is_named(task) || actor_matches(before, task)))
		return before;
	if (before && (!task_is_named(&before->task) || before->task.start_ns == task->start_ns)) {
		actor_name(model, before, task);
		return before;
	}
	/* A tid that has another start time is another task. */
	actor = *latest = actor_new(model, task);
	if (before)
		actor_end(model, before);
	return actor;
}

struct actor *actor_by_tid(struct model *model, const struct event *event, s64 tid)
{
	const struct task_table *tasks = event->item->tasks;
	const struct task *task = tasks ? task_table_find(tasks, (s32)tid) : NULL;

	return actor_get(model, task ?: &(struct task){ .tid = (s32)tid, .pid = -1 });
}

struct actor *actor_latest(const struct model *model, s64 tid)
{
	struct actor **latest = map_value(map_find(&model->tids, MAP_KEY(tid)));

	return latest ? *latest : NULL;
}

struct actor *actor_find(const struct model *model, const struct who *who)
{
	struct actor *actor = actor_latest(model, who->tid);

	return actor && actor->who.serial == who->serial ? actor : NULL;
}

void actor_lose_track(struct actor *actor, u64 time)
{
	actor->known_since = time;
	actor->track_losses++;
	actor->reclaim_depth = 0;
}

static void actor_free(struct actor *actor)
{
	LIST_REMOVE(actor, link);
	if (actor->put_aside)
		kept_event_free(actor->put_aside->entry);
	free(actor->put_aside);
	kept_event_free(actor->wait_begin);
	kept_event_free(actor->call_entry);
	absence_release(actor);
	free(actor->unsettled);
	free(actor);
}

void actor_drop(struct model *model, struct actor *actor)
{
	if (!actor || --actor->holds || actor->is_unheld)
		return;
	actor->is_unheld = true;
	actor->next_unheld = model->unheld;
	model->unheld = actor;
}

void actors_forget_unheld(struct model *model)
{
	while (model->unheld) {
		struct actor *actor = model->unheld;

		model->unheld = actor->next_unheld;
		actor->is_unheld = false;
		if (actor->holds)
			continue;
		call_give_up(model, actor, model->now);
		if (follows_absences(model))
			absence_miss(model, actor, model->now);
		model_tell(model, forget, actor);
		if (actor_find(model, &actor->who))
			map_remove(&model->tids, map_find(&model->tids, MAP_KEY(actor->who.tid)));
		actor_free(actor);
	}
}

void actor_end(struct model *model, struct actor *actor)
{
	struct actor **place = &model->lingering[model->ended_count % LINGERING], *oldest = *place;

	if (actor->ended || actor_is_idle(actor))
		return;
	actor->ended = true;
	actor->end_time = model->now;
	model->ended_count++;
	*place = actor;
	actor_drop(model, oldest);
}

void actor_begins_exit(struct model *model, struct actor *actor, u64 time)
{
	if (!actor->exit_time)
		actor->exit_time = time;
	/* Or else its last switch tells better. */
	if (!model->has.switches)
		actor_end(model, actor);
}

void model_forget_all(struct model *model)
{
	struct actor *actor;

	LIST_FOREACH(actor, &model->actors, link)
		model_tell(model, forget, actor);
}

void actors_release(struct model *model)
{
	for (struct actor *actor = LIST_FIRST(&model->actors), *next; actor; actor = next) {
		next = LIST_NEXT(actor, link);
		actor_free(actor);
	}
	map_release(&model->tids);
}

struct fork {
	s64 child_pid;
};

static const struct event_field fork_fields[] = { NUMBER_FIELD(fork, child_pid), { 0 } };

static void on_fork(void *self, const struct event *event, const void *fields)
{
	const struct fork *fork = fields;
	struct actor *child = actor_by_tid(self, event, fork->child_pid);

	if (!child || !event->actor)
		return;
	child->creator = event->actor->who.serial;
	event->actor->last_child = child->who.serial;
}

static void on_process_exit(void *self, const struct event *event, const void *fields)
{
	if (event->actor)
		actor_begins_exit(self, event->actor, event->time);
}

struct exec {
	s64 old_pid;
};

/* A thread that calls exec ends, and goes on as the leader, which has had to exit for that. */
static void on_exec(void *self, const struct event *event, const void *fields)
{
	const struct exec *exec = fields;
	struct actor *leader = event->actor, *thread;

	if (!leader || exec->old_pid == leader->who.tid)
		return;
	if (leader->ended)
		actor_hold(leader);
	leader->ended = false;
	leader->exit_time = 0;
	thread = actor_by_tid(self, event, exec->old_pid);
	if (thread)
		actor_end(self, thread);
}

void actors_probe(struct model *model)
{
	model->has.forks = model_has(model, "sched:sched_process_fork", fork_fields);
}

void actors_bind(struct model *model)
{
	static const struct event_field exec_fields[] = { NUMBER_FIELD(exec, old_pid), { 0 } };

	model->tids.value_size = sizeof(struct actor *);
	model_on(model, "sched:sched_process_fork", fork_fields, on_fork, model);
	model_on(model, "sched:sched_process_exit", NULL, on_process_exit, model);
	model_on(model, "sched:sched_process_exec", exec_fields, on_exec, model);
}
