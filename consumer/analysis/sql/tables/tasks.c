// SPDX-License-Identifier: MIT
/* The table `tasks`: a row for each thread that the trace shows. */
#include "consumer/analysis/sql/tables/backlog.h"

/* In each actor. */
struct life {
	s32 parent_tid; /* or 0 */
	s32 parent_pid;
	const char *command; /* or NULL */
	u64 running_ns;
};

static const struct sql_column columns[] = {
	{ "tid", SQL_INTEGER },	       { "pid", SQL_INTEGER },	      { "comm", SQL_TEXT },
	{ "cgroup", SQL_TEXT },	       { "start_time", SQL_INTEGER }, { "end_time", SQL_INTEGER },
	{ "parent_tid", SQL_INTEGER }, { "parent_pid", SQL_INTEGER }, { "cpu_time", SQL_INTEGER },
	{ "command", SQL_TEXT },
};

static struct life *life_of(const struct backlog_scan *backlog, const struct actor *actor)
{
	return actor_data(actor, backlog->place);
}

static void on_run(void *self, const struct run *run)
{
	struct backlog_scan *backlog = self;

	if (run->cpu->selected)
		life_of(backlog, run->actor)->running_ns +=
			within_window(backlog->model, run->when.start, run->when.end);
}

/* After the model's own handler, which has met the child. */
static void on_fork(void *self, const struct event *event, const void *fields)
{
	struct backlog_scan *backlog = self;
	const struct actor *child = actor_latest(backlog->model, *(const s64 *)fields);
	struct life *life;

	if (!child || !event->actor)
		return;
	life = life_of(backlog, child);
	life->parent_tid = event->actor->who.tid;
	life->parent_pid = event->actor->who.pid;
}

static void on_exec(void *self, const struct event *event, const void *fields)
{
	const struct field_value *text = fields;
	struct backlog_scan *backlog = self;

	if (event->actor && text->data && text->length)
		life_of(backlog, event->actor)->command = model_text(backlog->model, text->data,
								     text->length);
}

static void on_forget(void *self, struct actor *actor)
{
	struct backlog_scan *backlog = self;
	const struct life *life = life_of(backlog, actor);
	const struct task *task = &actor->task;
	/* The model also ends a task whose tid has passed to another, which may be much later. */
	bool end_was_seen = actor->ended && (actor->exit_time || actor->state == ACTOR_UNKNOWN);
	const struct sql_cell cells[ARRAY_SIZE(columns)] = {
		sql_id(task->tid),
		sql_id(task->pid),
		sql_comm(task),
		sql_cgroup(backlog->scan.input, task),
		sql_integer_if(task->start_ns, (s64)task->start_ns),
		sql_integer_if(end_was_seen, (s64)actor->end_time),
		sql_integer_if(life->parent_tid > 0, life->parent_tid),
		sql_integer_if(life->parent_pid > 0, life->parent_pid),
		sql_integer_if(backlog->model->has.switches, (s64)life->running_ns),
		sql_string(life->command),
	};

	if (actor_is_idle(actor) || !actor->selected)
		return;
	if (!actor->ended || actor->end_time >= backlog->model->start)
		backlog_put(backlog, cells);
}

static int start(struct sql_scan *scan)
{
	static const struct event_field child[] = { { "child_pid", 0, NEED_NUMBER }, { 0 } };
	static const struct event_field args[] = { { "args", 0, NEED_TEXT }, { 0 } };
	static const struct event_field filename[] = { { "filename", 0, NEED_TEXT }, { 0 } };
	struct backlog_scan *backlog = (struct backlog_scan *)scan;
	int ret = backlog_make_model(backlog);

	if (ret)
		return ret;
	backlog->place = model_reserve(backlog->model, sizeof(struct life), 0);
	model_listen(backlog->model, run, on_run, backlog);
	model_listen(backlog->model, forget, on_forget, backlog);
	model_on(backlog->model, "sched:sched_process_fork", child, on_fork, backlog);
	/* The later subscription is told first, so the arguments replace the file's name. */
	model_on(backlog->model, "sched:sched_process_exec", args, on_exec, backlog);
	model_on(backlog->model, "sched:sched_process_exec", filename, on_exec, backlog);
	return backlog_start_model(backlog);
}

BACKLOG_TABLE(tasks, columns, start, .is_small = true);
