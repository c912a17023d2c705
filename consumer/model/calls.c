// SPDX-License-Identifier: MIT
/* Syscalls, and what a task's call says about why it sleeps. */
#include <linux/futex.h>

#include "consumer/model/files/files.h"
#include "consumer/model/parts.h"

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

enum syscall_role {
	ROLE_PLAIN,
	ROLE_FUTEX,
	ROLE_FCNTL,
	ROLE_EXIT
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

static struct syscall *syscall_get(struct model *model, const char *name)
{
	struct syscall *syscall = model_row(model, &model->syscalls, name, strlen(name));
	char entry[SCHEMA_NAME_MAX + 32];

	if (!syscall || syscall->name)
		return syscall;
	snprintf(entry, sizeof(entry), "syscalls:sys_enter_%s", name);
	syscall->name = model_string(model, name);
	syscall->has_entry = model->has.all_calls || model_has(model, entry, NULL);
	if (model->parts & PART_FILES)
		syscall->on_files = file_call_find(name);
	if (name_is_among(name, CHOICES))
		syscall->intent = INTENT_CHOICE;
	else if (name_is_among(name, LOCKS))
		syscall->intent = INTENT_LOCK;
	else if (name_is_among(name, " futex futex_time64 "))
		syscall->role = ROLE_FUTEX;
	else if (name_is_among(name, " fcntl fcntl64 "))
		syscall->role = ROLE_FCNTL;
	else if (name_is_among(name, " exit exit_group "))
		syscall->role = ROLE_EXIT;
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

	snprintf(name, sizeof(name), "syscall %d", (int)fields->id);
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
	actor->call = (struct call){ when_from(event), actor, syscall };
	actor->call.when.counts &= actor->selected;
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
	if (!syscall->on_files && !syscall->role)
		return;
	read_arguments(actor->arguments, event->item);
	arguments = actor->arguments;
	if (syscall->on_files)
		files_enter(model, event);
	if ((syscall->role == ROLE_FUTEX && futex_locks(arguments[1], arguments[2])) ||
	    (syscall->role == ROLE_FCNTL && fcntl_locks(arguments[1])))
		actor->intent = INTENT_LOCK;
	else if (syscall->role == ROLE_EXIT)
		actor_begins_exit(model, actor, event->time);
}

static void leave_alone(struct model *model, const struct event *event,
			const struct syscall *syscall, s64 result)
{
	struct actor *actor = event->actor;

	call_give_up(model, actor, event->time);
	if (syscall->on_files)
		files_exit_alone(model, event, syscall, result);
	begin_call(actor, event, syscall);
	actor->call.when.extent = EXTENT_HEADLESS;
	actor->call.result = result;
	tell_call(model, actor);
}

static inline void leave(struct model *model, const struct event *event,
			 const struct syscall *syscall, s64 result)
{
	struct actor *actor = event->actor;
	struct call *call;
	bool counted;

	if (!syscall || !actor)
		return;
	call = &actor->call;
	if (unlikely(call->syscall != syscall ||
		     crosses_gap(model, call->when.start, event->time))) {
		leave_alone(model, event, syscall, result);
		return;
	}
	counted = call->when.counts;
	when_end(model, &call->when, event);
	span_end(model, SPAN_SYSCALL, call->entry, &call->when, actor);
	call->when.counts = counted || (call->when.counts && actor->selected);
	call->result = result;
	if (syscall->on_files)
		files_exit(model, event, result);
	tell_call(model, actor);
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
