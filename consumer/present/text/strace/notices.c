// SPDX-License-Identifier: MIT
/* The lines of signals and exits, for tasks whose calls are shown. */
#include <signal.h>
#include <sys/wait.h>

#include "consumer/present/text/strace/lines.h"

/* What the kernel's signal_generate says became of a signal */
#define SIGNAL_QUEUED 0
#define SIGNAL_IGNORED 1

struct signal {
	s64 sig, code, pid, result;
};

struct exit {
	s64 exit_code;
};

struct exec {
	struct field_value args;
};

static bool is_shown(const struct strace *strace, const struct event *event,
		     const struct actor *actor)
{
	return event->counts && actor && actor->selected && caller_of(strace, actor)->has_called;
}

/* NULL on failure. */
static char *begin_line(struct strace *strace, const struct event *event, const struct actor *actor)
{
	char *to = outbuf_reserve(strace->output, LINE_SIZE);
	struct rubato_item item = *event->item;

	item.task = &actor->task;
	return to ? printer_put_head(to, strace->printer, &item) : NULL;
}

static char *put_code(char *to, const struct schema *schema, const char *signal, s64 code)
{
	const char *name = table_name_of(schema_table_by_name(schema, "signal_code"), code);

	if (!name)
		name = table_name_of(schema_table_by_name(schema, signal), code);
	return name ? escape_text(to, name, strlen(name)) : put_signed(to, code);
}

static void tell_signal(struct strace *strace, const struct event *event, const struct actor *actor,
			const struct signal *signal, const char *remark)
{
	char *to = is_shown(strace, event, actor) ? begin_line(strace, event, actor) : NULL;
	char name[2 * OUTBUF_NUMBER_MAX];

	if (!to)
		return;
	*put_signal_name(name, signal->sig) = '\0';
	to += sprintf(to, "--- %s {si_signo=%s, si_code=", name, name);
	to = put_code(to, event->item->stream->recording->schema, name, signal->code);
	outbuf_commit(strace->output, to + sprintf(to, "}%s ---\n", remark));
}

/* The kernel ends a process by a SIGKILL for each thread, whichever signal it was sent. */
static void on_deliver(void *self, const struct event *event, const void *fields)
{
	const struct signal *signal = fields;

	if (signal->sig != SIGKILL)
		tell_signal(self, event, event->actor, signal, "");
}

static void on_generate(void *self, const struct event *event, const void *fields)
{
	const struct signal *signal = fields;
	struct strace *strace = self;
	const struct actor *target = actor_latest(strace->model, signal->pid);

	if (!target || target->exit_time || target->ended)
		return;
	if (signal->result == SIGNAL_IGNORED)
		tell_signal(strace, event, target, signal, " ignored");
	else if (signal->result == SIGNAL_QUEUED && !strace->has_deliveries)
		tell_signal(strace, event, target, signal, " sent");
}

void notices_tell_exit(struct strace *strace, const struct event *event, s64 status)
{
	const struct actor *actor = event->actor;
	char *to = is_shown(strace, event, actor) ? begin_line(strace, event, actor) : NULL;

	if (!to)
		return;
	if (status == FIELD_ABSENT)
		to = put_literal(to, "+++ exited");
	else if (WIFEXITED(status))
		to = put_unsigned(put_literal(to, "+++ exited with "), WEXITSTATUS(status));
	else
		to = put_signal_name(put_literal(to, "+++ killed by "), WTERMSIG(status));
	if (status != FIELD_ABSENT && WCOREDUMP(status))
		to = put_literal(to, " (core dumped)");
	outbuf_commit(strace->output, put_literal(to, " +++\n"));
}

static void on_task_exit(void *self, const struct event *event, const void *fields)
{
	s64 status = ((const struct exit *)fields)->exit_code;
	const struct caller *caller = event->actor ? caller_of(self, event->actor) : NULL;

	if (status == FIELD_ABSENT && caller && caller->result == RESULT_NEVER)
		status = caller->status;
	notices_tell_exit(self, event, status);
}

/* For a script these are its interpreter's, so they do not stand in for the argument. */
static void on_exec(void *self, const struct event *event, const void *fields)
{
	const struct field_value *line = &((const struct exec *)fields)->args;
	struct caller *caller = event->actor ? caller_of(self, event->actor) : NULL;
	char *to;

	if (!caller || !caller->lacks_command_line || !line->length)
		return;
	caller->lacks_command_line = false;
	to = outbuf_reserve(&caller->text, LINE_SIZE + ESCAPE_GROWTH * (size_t)line->length);
	if (!to)
		return;
	to = escape_text(put_literal(to, " (runs "), line->data, line->length);
	outbuf_commit(&caller->text, put_literal(to, ")"));
}

void notices_bind(struct strace *strace)
{
	static const struct event_field delivered[] = { NUMBER_FIELD(signal, sig),
							NUMBER_FIELD(signal, code),
							{ 0 } };
	static const struct event_field generated[] = { NUMBER_FIELD(signal, sig),
							NUMBER_FIELD(signal, code),
							NUMBER_FIELD(signal, pid),
							NUMBER_FIELD(signal, result),
							{ 0 } };
	static const struct event_field exited[] = { OPTIONAL_FIELD(exit, exit_code), { 0 } };
	static const struct event_field run[] = { TEXT_FIELD(exec, args), { 0 } };
	struct model *model = strace->model;

	strace->has_deliveries = model_on(model, "signal:signal_deliver", delivered, on_deliver,
					  strace);
	strace->has_exits = model_on(model, "sched:sched_process_exit", exited, on_task_exit,
				     strace);
	model_on(model, "signal:signal_generate", generated, on_generate, strace);
	model_on(model, "sched:sched_process_exec", run, on_exec, strace);
}
