// SPDX-License-Identifier: MIT
/* The view `syscalls`, and what a task's call says about why it sleeps. */
#include <linux/futex.h>

#include "consumer/model/descriptors.h"

#define CHOICES                                                                                   \
	" accept accept4 clock_nanosleep clock_nanosleep_time64 epoll_pwait epoll_pwait2"         \
	" epoll_wait nanosleep pause poll ppoll ppoll_time64 pselect6 pselect6_time64"            \
	" restart_syscall rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 select _newselect" \
	" sigsuspend wait4 waitid waitpid "
#define LOCKS " flock "

/* As in the kernel, whatever the C library calls them. */
#define FCNTL_SETLKW 7
#define FCNTL_SETLKW64 14
#define FCNTL_OFD_SETLKW 38
#define FUTEX_OP_LOCK_PI2 13
#define MUTEX_CONTENDED 2

bool call_is_among(const char *name, const char *names)
{
	size_t length = strlen(name);

	for (const char *at = names; length && (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

static struct call *call_get(struct analysis *analysis, const char *spelled)
{
	const char *name = analysis_text(analysis, spelled);
	char entry[SCHEMA_NAME_MAX + 32];
	struct call *call;

	if (!ROW(analysis, calls, call, KEY_OF(name)) || call->name)
		return call;
	snprintf(entry, sizeof(entry), "syscalls:sys_enter_%s", name);
	call->name = name;
	call->has_entry = events_include(analysis, entry) || analysis->has_all_calls;
	call->on_files = file_call_find(name);
	call->intent = call_is_among(name, CHOICES) ? INTENT_CHOICE :
		       call_is_among(name, LOCKS)   ? INTENT_LOCK :
						      INTENT_UNSURE;
	if (call_is_among(name, " futex futex_time64 "))
		call->kind = CALL_FUTEX;
	else if (call_is_among(name, " fcntl fcntl64 "))
		call->kind = CALL_FCNTL;
	else if (call_is_among(name, " exit exit_group "))
		call->kind = CALL_EXIT;
	return call;
}

static inline struct call *call_of(struct analysis *analysis, const struct event *event, bool exits)
{
	struct binding *binding = event->binding;
	char name[32];

	if (likely(binding->memo))
		return binding->memo;
	if (binding->variant != CALL_NUMBERED) {
		binding->memo = call_get(analysis, event->item->type->class->name +
							   strlen(exits ? "syscalls:sys_exit_" :
									  "syscalls:sys_enter_"));
		return binding->memo;
	}
	snprintf(name, sizeof(name), "syscall %d", (int)event_number(event, exits));
	return call_get(analysis, name);
}

/* A C library's mutex waits on the value 2, or on one with the top bit. Its conditions do not. */
static enum intent futex_intent(const u64 *arguments)
{
	u32 operation = arguments[1] & FUTEX_CMD_MASK, value = arguments[2];

	if (operation == FUTEX_LOCK_PI || operation == FUTEX_OP_LOCK_PI2 ||
	    (operation == FUTEX_WAIT && (value == MUTEX_CONTENDED || value & FUTEX_WAITERS)))
		return INTENT_LOCK;
	return INTENT_UNSURE;
}

static void read_arguments(struct call_state *state, const struct rubato_item *item)
{
	const struct schema_class *class = item->type->class;

	for (u32 i = 0; i < CALL_ARGUMENTS; i++)
		state->arguments[i] = i < class->field_count &&
						      class->fields[i].type == SCHEMA_INTEGER ?
					      field_number(item, i) :
					      0;
}

static void count_call(struct actor *actor, struct call *call)
{
	call->count++;
	actor->calls++;
}

void on_call_entry(struct analysis *analysis, const struct event *event)
{
	struct call *call = call_of(analysis, event, false);
	struct actor *actor = event->actor;
	struct call_state *state;
	u32 command;

	if (!call || !actor)
		return;
	state = &actor->call;
	if (unlikely(state->call) && state->counted &&
	    crosses_gap(analysis, state->start, event->time))
		analysis->left_out[VIEW_syscalls]++;
	*state = (struct call_state){ call, event->time, event->error,
				      event_counts_for_task(analysis, event), call->intent };
	if (state->counted)
		count_call(actor, call);
	if (call->on_files || call->kind)
		read_arguments(state, event->item);
	if (call->on_files)
		files_enter(analysis, event);
	command = state->arguments[1];
	if (call->kind == CALL_FUTEX)
		state->intent = futex_intent(state->arguments);
	else if (call->kind == CALL_FCNTL &&
		 (command == FCNTL_SETLKW || command == FCNTL_SETLKW64 ||
		  command == FCNTL_OFD_SETLKW))
		state->intent = INTENT_LOCK;
	else if (call->kind == CALL_EXIT)
		actor->exit_time = event->time;
}

static void count_result(struct actor *actor, struct call *call, s64 result)
{
	call->errors += call_failed(result);
	actor->call_errors += call_failed(result);
}

void on_call_exit(struct analysis *analysis, const struct event *event)
{
	struct call *call = call_of(analysis, event, true);
	s64 result = (s64)event_number(event, 0);
	bool counts = event_counts_for_task(analysis, event);
	struct actor *actor = event->actor;
	struct call_state *state;
	struct length length;

	if (!call || !actor)
		return;
	state = &actor->call;
	if (actor->stalls && unlikely(actor->stalls->requests.rounds))
		stall_end_call(analysis, actor);
	if (unlikely(state->call != call || crosses_gap(analysis, state->start, event->time))) {
		if (state->call && state->counted &&
		    crosses_gap(analysis, state->start, event->time)) {
			analysis->left_out[VIEW_syscalls]++;
			analysis->left_out[VIEW_files] += !!state->call->on_files;
		}
		if (counts && !call->has_entry) {
			count_call(actor, call);
			count_result(actor, call, result);
		}
		state->call = NULL;
		if (call->on_files)
			files_exit_alone(analysis, event, call, result);
		return;
	}
	length = (struct length){ event->time - state->start,
				  error_sum(event->error, state->error) };
	if (counts && !state->counted)
		count_call(actor, call);
	counts |= state->counted;
	if (counts) {
		count_result(actor, call, result);
		tally_add(&call->time, length, event->time);
		tally_add(&actor->call_time, length, event->time);
	}
	if (call->on_files)
		files_exit(analysis, event, result, counts ? &length : NULL);
	state->call = NULL;
}

/* clang-format off */
#define CALL_COLUMNS \
	{ "count", "Calls", REPORT_COUNT }, { "errors", "Errors", REPORT_COUNT }, TALLY_COLUMNS
/* clang-format on */

void view_syscalls(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column by_name[] = { { "name", "Syscall", REPORT_TEXT },
							CALL_COLUMNS };
	static const struct report_column by_task[] = { ACTOR_COLUMNS, CALL_COLUMNS };
	bool has_exits = analysis->has[EVENT_CALL_EXIT];
	struct report *report = analysis->report;
	struct report_table *table;
	const struct actor *actor;
	const struct call *call;

	if (!analysis->has[EVENT_CALL_ENTRY] && !has_exits) {
		view->needs = "-e syscalls";
		return;
	}
	table = TABLE_NEW(view, "syscalls", "Syscalls", by_name);
	map_for_each(call, &analysis->calls)
		if (call->count)
			TABLE_ADD(report, table, cell_text(call->name), cell_number(call->count),
				  cell_if(has_exits, cell_number(call->errors)),
				  TALLY_CELLS(&call->time));
	table_sort(table, has_exits && analysis->has[EVENT_CALL_ENTRY] ? "total_ns" : "count");

	table = TABLE_NEW(view, "syscalls.tasks", "Syscalls by task", by_task);
	table->detail = true;
	map_for_each(actor, &analysis->actors)
		if (actor->calls)
			TABLE_ADD(report, table, ACTOR_CELLS(actor), cell_number(actor->calls),
				  cell_if(has_exits, cell_number(actor->call_errors)),
				  TALLY_CELLS(&actor->call_time));
	table_sort(table, "count");
	if (!has_exits || !analysis->has[EVENT_CALL_ENTRY])
		report_note(
			report, &view->notes,
			"Times need both the entry and the exit of a call: record with -e syscalls.");
}
