// SPDX-License-Identifier: MIT
/* Syscalls, and what a task's call says about why it sleeps. */
#include <linux/futex.h>

#include "consumer/model/parts.h"

#define CHOICES                                                                                   \
	" accept accept4 clock_nanosleep clock_nanosleep_time64 epoll_pwait epoll_pwait2"         \
	" epoll_wait nanosleep pause poll ppoll ppoll_time64 pselect6 pselect6_time64"            \
	" restart_syscall rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 select _newselect" \
	" sigsuspend "
#define NAPS " clock_nanosleep clock_nanosleep_time64 nanosleep "
#define CHILDREN " wait4 waitid waitpid "
#define LOCKS " flock "
#define NUMBERED "syscall "

/* As in the kernel, whatever the C library calls them. */
#define FCNTL_SETLKW 7
#define FCNTL_SETLKW64 14
#define FCNTL_OFD_SETLKW 38
#define FUTEX_OP_LOCK_PI2 13

enum syscall_role {
	ROLE_PLAIN,
	ROLE_FUTEX,
	ROLE_FCNTL,
	ROLE_EXIT,
	ROLE_EXEC, /* if its exits are recorded */
	ROLE_FORK, /* or only a number, so that it may be one */
	ROLE_WIPED /* the exit of a call whose number is gone, as after a signal handler */
};

struct call_fields {
	s64 ret;
	s64 id; /* of a call that the recorder had no name for */
};

static const struct event_field exit_fields[] = { NUMBER_FIELD(call_fields, ret), { 0 } };
static const struct event_field raw_entry_fields[] = { NUMBER_FIELD(call_fields, id), { 0 } };
static const struct event_field raw_exit_fields[] = { NUMBER_FIELD(call_fields, ret),
						      NUMBER_FIELD(call_fields, id),
						      { 0 } };

static bool is_recorded(const struct model *model, const char *end, const char *name)
{
	char event[SCHEMA_NAME_MAX + 32];

	snprintf(event, sizeof(event), "syscalls:sys_%s_%s", end, name);
	return model_has(model, event, NULL);
}

static struct syscall *syscall_get(struct model *model, const char *name)
{
	struct syscall *syscall = model_row(model, &model->syscalls, name, strlen(name));

	if (!syscall || syscall->name)
		return syscall;
	syscall->name = model_string(model, name);
	syscall->has_entry = model->has.all_calls || is_recorded(model, "enter", name);
	if (model->on_files && model->has.call_entries)
		syscall->on_files = model->on_files->find_call(name);
	syscall->is_nap = name_is_among(name, NAPS);
	syscall->on_sockets = sockets_find_call(model, name);
	if (name_is_among(name, CHOICES))
		syscall->intent = INTENT_CHOICE;
	else if (name_is_among(name, CHILDREN))
		syscall->intent = INTENT_CHILD;
	else if (name_is_among(name, LOCKS))
		syscall->intent = INTENT_LOCK;
	else if (name_is_among(name, " futex futex_time64 "))
		syscall->role = ROLE_FUTEX;
	else if (name_is_among(name, " fcntl fcntl64 "))
		syscall->role = ROLE_FCNTL;
	else if (name_is_among(name, " exit exit_group "))
		syscall->role = ROLE_EXIT;
	else if (name_is_among(name, " execve execveat ") && is_recorded(model, "exit", name))
		syscall->role = ROLE_EXEC;
	else if (!strcmp(name, NUMBERED "-1"))
		syscall->role = ROLE_WIPED;
	else if (name_is_among(name, " clone clone3 fork vfork ") || strstr(name, NUMBERED))
		syscall->role = ROLE_FORK;
	return syscall;
}

static inline const struct syscall *syscall_named(struct model *model, const struct event *event,
						  size_t prefix_length)
{
	if (unlikely(!*event->memo))
		*event->memo = syscall_get(model, event->item->type->class->name + prefix_length);
	return *event->memo;
}

static const struct syscall *syscall_numbered(struct model *model, const struct call_fields *fields)
{
	char name[32];

	snprintf(name, sizeof(name), NUMBERED "%d", (int)fields->id);
	return syscall_get(model, name);
}

/* A C library's mutex waits on the value 2, or on one with the top bit. Its conditions do not. */
static bool futex_locks(u32 flagged_operation, u32 value)
{
	u32 operation = flagged_operation & FUTEX_CMD_MASK;

	if (operation == FUTEX_WAIT)
		return value == MUTEX_CONTENDED || value & FUTEX_WAITERS;
	return operation == FUTEX_LOCK_PI || operation == FUTEX_OP_LOCK_PI2;
}

u64 call_futex(const struct actor *actor)
{
	const struct syscall *syscall = actor->call.syscall;

	return syscall && syscall->role == ROLE_FUTEX ? actor->arguments[0] : 0;
}

static bool fcntl_locks(u32 command)
{
	return command == FCNTL_SETLKW || command == FCNTL_SETLKW64 || command == FCNTL_OFD_SETLKW;
}

/* A syscall's arguments go by their places, which are its ABI. Kernels rename them. */
static void read_arguments(u64 *arguments, const struct rubato_item *item)
{
	const struct schema_class *class = item->type->class;

	for (u32 i = 0; i < CALL_ARGUMENTS; i++) {
		bool is_number = i < class->field_count && class->fields[i].type == SCHEMA_INTEGER;

		arguments[i] = is_number ? field_number(item, i) : 0;
	}
}

static void tell_call(struct model *model, struct actor *actor)
{
	model_tell(model, call, &actor->call);
	actor->call.syscall = NULL;
}

void call_give_up(struct model *model, struct actor *actor, u64 time)
{
	if (!actor->call.syscall)
		return;
	when_give_up(model, &actor->call.when, time);
	/* That one never returns. */
	if (actor->call.syscall->role == ROLE_EXIT)
		actor->call.when.extent = EXTENT_UNFINISHED;
	tell_call(model, actor);
}

static inline void begin_call(struct actor *actor, const struct event *event,
			      const struct syscall *syscall)
{
	struct call *call = &actor->call;

	/* Field by field: gcc would clear a copy with a slow string instruction. */
	call->when.start = call->when.end = event->time;
	call->when.error = event->error;
	call->when.extent = EXTENT_WHOLE;
	call->when.counts = event->counts && actor->selected;
	call->actor = actor;
	call->syscall = syscall;
	call->entry = NULL;
	call->result = 0;
	call->is_echo = false;
	call->file = call->copied_to = NULL;
	call->use = USE_OTHER;
}

/* If it succeeds, the thread returns as the leader. */
static void note_successor(struct model *model, const struct event *event)
{
	const struct who *thread = &event->actor->who;
	struct actor *leader;

	if (thread->pid == thread->tid)
		return;
	leader = actor_by_tid(model, event, thread->pid);
	if (leader)
		leader->successor = *thread;
}

static inline void enter(struct model *model, const struct event *event,
			 const struct syscall *syscall)
{
	struct actor *actor = event->actor;
	const u64 *arguments;

	if (!syscall || !actor)
		return;
	if (unlikely(actor->call.syscall))
		call_give_up(model, actor, event->time);
	begin_call(actor, event, syscall);
	span_begin(model, 1U << SPAN_SYSCALL, &actor->call_entry, event, actor);
	actor->call.entry = actor->call_entry;
	actor->intent = syscall->intent;
	if (!syscall->on_files && !syscall->role && !syscall->on_sockets)
		return;
	read_arguments(actor->arguments, event->item);
	arguments = actor->arguments;
	if (syscall->on_files)
		model->on_files->enter(model, event);
	if ((syscall->role == ROLE_FUTEX && futex_locks(arguments[1], arguments[2])) ||
	    (syscall->role == ROLE_FCNTL && fcntl_locks(arguments[1])))
		actor->intent = INTENT_LOCK;
	else if (syscall->role == ROLE_EXIT)
		actor_begins_exit(model, actor, event->time);
	else if (syscall->role == ROLE_EXEC)
		note_successor(model, event);
}

static inline void end_call(struct model *model, const struct event *event, s64 result)
{
	struct actor *actor = event->actor;
	struct call *call = &actor->call;
	bool counted = call->when.counts;

	when_end(model, &call->when, event);
	span_end(model, SPAN_SYSCALL, call->entry, &call->when, actor);
	call->when.counts = counted || (call->when.counts && actor->selected);
	call->result = result;
	if (call->syscall->on_files)
		model->on_files->exit(model, call);
	tell_call(model, actor);
}

/* Exits that do not match an entry */

static bool is_in_exec(const struct actor *actor)
{
	return actor && actor->call.syscall && actor->call.syscall->role == ROLE_EXEC;
}

static void take_over_exec(struct model *model, struct actor *leader)
{
	struct actor *thread = actor_find(model, &leader->successor);

	if (!is_in_exec(thread))
		return;
	call_give_up(model, leader, model->now);
	kept_event_free(leader->call_entry);
	leader->call_entry = TAKE(thread->call_entry);
	leader->call = thread->call;
	leader->call.actor = leader;
	thread->call.syscall = NULL;
	actor_end(model, thread);
}

/* Ends the call as if the event were its own exit, which is what its span is made from. */
static void end_misnamed(struct model *model, const struct event *event, s64 result)
{
	const struct recording *recording = event->item->stream->recording;
	const struct kept_event *entry = event->actor->call.entry;
	struct rubato_item item = *event->item;
	struct event mended = *event;

	item.size = result == (s32)result ? sizeof(s32) : sizeof(s64);
	item.payload = (const u8 *)&result;
	item.attached_size = 0;
	for (size_t i = 0; entry && i < recording->spans.count; i++) {
		const struct span_shape *shape = &recording->spans.shapes[i];
		const struct record_type *type;

		if (shape->kind != SPAN_SYSCALL)
			continue;
		type = &recording->types[shape->end->id];
		if (shape->begin->id == entry->class_id && !type->varies &&
		    type->size == item.size) {
			item.type = type;
			mended.item = &item;
			break;
		}
	}
	model->event = &mended;
	end_call(model, &mended, result);
	model->event = event;
}

/*
 * A call that seccomp refuses has no entry. Its span takes no time, within an error that reaches
 * back to when the task was last known to be in no call.
 */
static void make_refused_span(struct model *model, const struct event *event, u64 outside)
{
	struct actor *actor = event->actor;
	struct when when = actor->call.when;

	if (crosses_gap(model, outside, event->time) || outside > event->time)
		return;
	when.error = error_sum(when.error, event->time - outside);
	span_begin(model, 1U << SPAN_SYSCALL, &actor->call_entry, event, actor);
	span_end(model, SPAN_SYSCALL, actor->call_entry, &when, actor);
	actor->call.when.counts = when.counts && actor->selected;
}

static void end_headless(struct model *model, const struct event *event,
			 const struct syscall *syscall, s64 result)
{
	struct actor *actor = event->actor;
	struct call *call = &actor->call;
	bool is_echo = call->syscall == syscall || (syscall->role == ROLE_FORK && !result);
	u64 outside = MAX(call->when.end, actor->task.start_ns);

	call_give_up(model, actor, event->time);
	begin_call(actor, event, syscall);
	call->when.extent = EXTENT_HEADLESS;
	call->result = result;
	call->is_echo = is_echo;
	if (syscall->has_entry && call_failed(result))
		make_refused_span(model, event, outside);
	if (syscall->on_files)
		model->on_files->exit_alone(model, call);
	tell_call(model, actor);
}

static void leave_oddly(struct model *model, const struct event *event,
			const struct syscall *syscall, s64 result)
{
	struct actor *actor = event->actor;
	const struct call *call = &actor->call;

	if (syscall->role == ROLE_EXEC && !result)
		take_over_exec(model, actor);
	/* The kernel's number for a successful exec may be another call's. */
	if (call->syscall && (syscall->role == ROLE_WIPED || (is_in_exec(actor) && !result)))
		syscall = call->syscall;
	if (call->syscall == syscall && !crosses_gap(model, call->when.start, event->time))
		end_misnamed(model, event, result);
	else
		end_headless(model, event, syscall, result);
}

static inline void leave(struct model *model, const struct event *event,
			 const struct syscall *syscall, s64 result)
{
	const struct actor *actor = event->actor;

	if (!syscall || !actor)
		return;
	if (likely(actor->call.syscall == syscall &&
		   !crosses_gap(model, actor->call.when.start, event->time)))
		end_call(model, event, result);
	else
		leave_oddly(model, event, syscall, result);
}

static void on_entry(void *self, const struct event *event, const void *fields)
{
	enter(self, event, syscall_named(self, event, strlen("syscalls:sys_enter_")));
}

static void on_return(void *self, const struct event *event, const void *fields)
{
	const struct call_fields *call = fields;

	leave(self, event, syscall_named(self, event, strlen("syscalls:sys_exit_")), call->ret);
}

static void on_raw_entry(void *self, const struct event *event, const void *fields)
{
	enter(self, event, syscall_numbered(self, fields));
}

static void on_raw_return(void *self, const struct event *event, const void *fields)
{
	const struct call_fields *call = fields;

	leave(self, event, syscall_numbered(self, call), call->ret);
}

void calls_probe(struct model *model)
{
	struct recorded *has = &model->has;

	has->all_calls = model_has(model, "raw_syscalls:sys_enter", raw_entry_fields);
	has->call_entries = has->all_calls || model_has(model, "syscalls:sys_enter_*", NULL);
	has->call_exits = model_has(model, "raw_syscalls:sys_exit", raw_exit_fields) ||
			  model_has(model, "syscalls:sys_exit_*", exit_fields);
	has->descriptor_calls = model_has(model, "syscalls:sys_exit_dup3", NULL) &&
				model_has(model, "syscalls:sys_enter_close", NULL);
}

void calls_bind(struct model *model)
{
	model->syscalls.value_size = sizeof(struct syscall);
	model_on(model, "syscalls:sys_enter_*", NULL, on_entry, model);
	model_on(model, "syscalls:sys_exit_*", exit_fields, on_return, model);
	model_on(model, "raw_syscalls:sys_enter", raw_entry_fields, on_raw_entry, model);
	model_on(model, "raw_syscalls:sys_exit", raw_exit_fields, on_raw_return, model);
}
