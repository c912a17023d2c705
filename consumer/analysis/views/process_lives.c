// SPDX-License-Identifier: MIT
#include "consumer/analysis/views/process_lives.h"

/* In each actor. */
struct thread {
	struct process_node *process; /* or NULL */
	u64 last_seen;
};

static bool is_leader(const struct actor *actor)
{
	return actor->who.tid == actor->who.pid;
}

/* A leader that finds its pid taken by another begins a new process, and so does a fork. */
static struct process_node *join(struct process_lives *lives, const struct actor *actor,
				 struct process_node *parent)
{
	struct process_node **latest = model_row(lives->model, &lives->by_pid,
						 MAP_KEY(actor->who.pid));
	struct thread *thread = actor_data(actor, lives->place);
	struct process_node *process = latest ? *latest : NULL;

	if (!latest)
		return NULL;
	if (!process || (is_leader(actor) && (parent || process->has_leader)))
		process = *latest = process_tree_add(&lives->tree, actor->who.pid, parent);
	if (!process) {
		model_fail(lives->model, -ENOMEM);
		return NULL;
	}
	process->has_leader |= is_leader(actor);
	process->threads++;
	process->actors++;
	thread->process = process;
	return process;
}

/* The actor, which may be NULL, was there at that time. Returns its process, if that is known. */
static inline struct process_node *see(struct process_lives *lives, const struct actor *actor,
				       u64 time, u64 error)
{
	struct process_node *process;
	struct thread *thread;

	if (!actor || actor_is_idle(actor) || actor->who.pid <= 0)
		return NULL;
	thread = actor_data(actor, lives->place);
	process = thread->process ?: join(lives, actor, NULL);
	if (!process)
		return NULL;
	thread->last_seen = MAX(thread->last_seen, time);
	if (!process->first_seen)
		process->first_seen = time;
	if (time >= process->last_seen) {
		process->last_seen = time;
		process->last_error = error;
	}
	if (unlikely(actor->is_command))
		process->is_command = process->of_command = true;
	return process;
}

static struct process_node *see_context(struct process_lives *lives, const struct event *event)
{
	return see(lives, event->actor, event->time, event->error);
}

static void on_run(void *self, const struct run *run)
{
	struct process_lives *lives = self;
	struct process_node *process = see(lives, run->actor, run->when.end, run->when.error);
	u64 ns = within_window(lives->model, run->when.start, run->when.end);

	if (!process)
		return;
	process->first_seen = MIN(process->first_seen, run->when.start);
	if (ns && run->cpu->selected)
		length_add(&process->busy, (struct length){ ns, run->when.error });
}

static void on_fork(void *self, const struct event *event, const void *fields)
{
	struct process_lives *lives = self;
	const struct actor *actor = actor_latest(lives->model, *(const s64 *)fields);
	const struct thread *thread = actor ? actor_data(actor, lives->place) : NULL;
	bool is_new_process = thread && !thread->process && is_leader(actor);
	struct process_node *parent = see_context(lives, event), *child;

	if (is_new_process)
		join(lives, actor, parent);
	child = see(lives, actor, event->time, event->error);
	if (!child || !is_new_process)
		return;
	child->start = event->time;
	child->error = event->error;
	child->changed = true;
	child->of_command |= parent && parent->of_command;
}

static void on_exec(void *self, const struct event *event, const void *fields)
{
	const struct field_value *text = fields;
	struct process_lives *lives = self;
	struct process_node *process = see_context(lives, event);

	if (!process)
		return;
	process->changed = true;
	/* Other threads have had to exit for it. */
	process->exit_code = EXIT_CODE_UNKNOWN;
	if (!text->data || !text->length)
		return;
	free(process->command);
	process->command = strndup((const char *)text->data, text->length);
	if (!process->command)
		model_fail(lives->model, -ENOMEM);
}

struct exit {
	s64 exit_code;
};

/* The last thread's status is the process's. */
static void on_thread_exit(void *self, const struct event *event, const void *fields)
{
	struct process_node *process = see_context(self, event);
	const struct exit *exit = fields;

	if (process && exit->exit_code != FIELD_ABSENT)
		process->exit_code = exit->exit_code & 0xffff;
}

static void on_exit_group(void *self, const struct event *event, const void *fields)
{
	const struct schema_class *class = event->item->type->class;
	struct process_node *process = see_context(self, event);

	if (process && process->exit_code == EXIT_CODE_UNKNOWN && class->field_count &&
	    class->fields[0].type == SCHEMA_INTEGER)
		process->exit_code = (s32)(field_number(event->item, 0) & 0xff) << 8;
}

static void measure(const struct model *model, struct process_node *process)
{
	u64 end = model->end;

	/* The recorder forks it before the trace begins, and holds it back until then. */
	if (process->is_command && !process->start &&
	    !crosses_gap(model, model->trace->start, process->first_seen))
		process->start = process->first_seen;
	if (process->has_leader && !process->goes_on) {
		process->end = process->last_seen;
		process->error = error_sum(process->error, process->last_error);
		process->changed = true;
	} else {
		process->exit_code = EXIT_CODE_UNKNOWN;
		process->lost |= crosses_gap(model, process->last_seen, model->end);
	}
	if (process->end || process->lost)
		end = process->last_seen;
	process->length_ns = within_window(model, process->start, end);
}

/* The machine's steady processes would bury the rest, so they must be asked for. */
static bool is_wanted(const struct model *model, const struct process_node *process)
{
	if (process->last_seen < model->start && (process->end || process->lost))
		return false;
	if (model->selector.by_task)
		return process->selected;
	return process->of_command || (process->changed && !process->is_background);
}

static void retire(struct process_lives *lives, struct process_node *process)
{
	struct map_entry *latest = map_find(&lives->by_pid, MAP_KEY(process->pid));
	struct model *model = lives->model;

	if (latest && *(struct process_node **)map_value(latest) == process)
		map_remove(&lives->by_pid, latest);
	measure(model, process);
	model_fail(model, process_tree_retire(&lives->tree, process, is_wanted(model, process)));
}

static void on_forget(void *self, struct actor *actor)
{
	struct process_lives *lives = self;
	const struct thread *thread = actor_data(actor, lives->place);
	struct process_node *process = thread->process;
	/* The model also ends a task whose tid has passed to another, which may be much later. */
	bool end_was_seen = actor->exit_time ||
			    (actor->ended && actor->end_time == thread->last_seen);

	if (!process)
		return;
	if (is_leader(actor) || !process->comm) {
		process->comm = actor->who.comm;
		process->is_background = actor->of_kernel || actor->of_rubato;
	}
	process->selected |= actor->selected;
	if (!end_was_seen && (is_leader(actor) || !actor->ended)) {
		process->goes_on = true;
		process->lost |= actor->ended;
	}
	if (!--process->actors)
		retire(lives, process);
}

bool process_lives_listen(struct process_lives *lives, struct model *model, size_t limit)
{
	static const struct event_field child[] = { { "child_pid", 0, NEED_NUMBER }, { 0 } };
	static const struct event_field args[] = { { "args", 0, NEED_TEXT }, { 0 } };
	static const struct event_field filename[] = { { "filename", 0, NEED_TEXT }, { 0 } };
	static const struct event_field exit_fields[] = { OPTIONAL_FIELD(exit, exit_code), { 0 } };

	if (!model->has.forks ||
	    (!model->has.switches && !model_has(model, "sched:sched_process_exit", NULL)))
		return false;
	lives->model = model;
	lives->tree.limit = limit;
	lives->by_pid.value_size = sizeof(struct process_node *);
	lives->place = model_reserve(model, sizeof(struct thread), 0);
	model_listen(model, run, on_run, lives);
	model_listen(model, forget, on_forget, lives);
	model_on(model, "sched:sched_process_fork", child, on_fork, lives);
	/* The later subscription is told first, so the arguments replace the file's name. */
	model_on(model, "sched:sched_process_exec", args, on_exec, lives);
	model_on(model, "sched:sched_process_exec", filename, on_exec, lives);
	model_on(model, "sched:sched_process_exit", exit_fields, on_thread_exit, lives);
	model_on(model, "syscalls:sys_enter_exit_group", NULL, on_exit_group, lives);
	return true;
}

void process_lives_release(struct process_lives *lives)
{
	process_tree_release(&lives->tree);
	map_release(&lives->by_pid);
}
