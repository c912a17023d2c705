// SPDX-License-Identifier: MIT
/*
 * The kernel's record of a syscall has only the address of a path. Its text comes from a probe on
 * the return of getname_flags(), which has just copied it, and so has had it paged in.
 *
 * A call is OPEN until it has all its paths, or ends. Its entry is HELD for them until its CPU has
 * another event. A path that comes after that is stored as a late one, as the module stores those
 * that were not in memory.
 */
#include <fcntl.h>

#include "daemon/recorder/ftrace/parts.h"

#define MAX_ERRNO 4095
/* How many calls may be in getname_flags() at once. */
#define RETURN_PROBE "r1024"

struct open_call {
	const struct call_entry *entry;
	struct lane *held_on; /* or NULL */
	u64 time;
	struct packed_task task;
	s32 number;
	u8 unread; /* a bit for each argument */
	unsigned long values[RUBATO_SYSCALL_ARGUMENTS];
	char *texts[RUBATO_SYSCALL_ARGUMENTS];
	u32 tickets[RUBATO_SYSCALL_ARGUMENTS];
};

struct copied_path {
	u64 address;
	s64 result;
	char text[];
} __packed;

static bool awaits(const struct open_call *call, u32 argument)
{
	return call->unread & 1U << argument && call->values[argument];
}

static bool awaits_any(const struct open_call *call)
{
	for (u32 i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++)
		if (awaits(call, i))
			return true;
	return false;
}

static u8 *put_argument(u8 *at, const struct open_call *call, u32 argument)
{
	const char *text = call->texts[argument] ?: "";
	u64 value = call->values[argument];

	switch (call->entry->arguments[argument]) {
	case RUBATO_ARGUMENT_32:
		return mempcpy(at, &value, sizeof(u32));
	case RUBATO_ARGUMENT_64:
		return mempcpy(at, &value, sizeof(u64));
	case RUBATO_ARGUMENT_PATH:
		return mempcpy(at, text, strlen(text) + 1);
	default:
		return at;
	}
}

static u32 next_ticket(struct ftrace *ftrace)
{
	return ++ftrace->ledger->tickets ?: ++ftrace->ledger->tickets;
}

static void write_entry(struct lane *lane, struct open_call *call, bool may_follow)
{
	u8 payload[RUBATO_SYSCALL_PATHS * RUBATO_PATH_MAX + sizeof(call->values) * 2];
	struct rubato_unread_path_record unread[RUBATO_SYSCALL_PATHS];
	struct attachment attachments[RUBATO_SYSCALL_PATHS];
	struct packed_event event = { call->time, &call->task, .id = call->entry->id,
				      .payload = payload, .attachments = attachments };
	u8 *at = payload;

	if (call->entry->numbered)
		at = mempcpy(at, &call->number, sizeof(call->number));
	for (u32 i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++) {
		u32 count = event.attachment_count;

		at = put_argument(at, call, i);
		free(TAKE(call->texts[i]));
		if (!(call->unread & 1U << i))
			continue;
		if (may_follow && awaits(call, i))
			call->tickets[i] = next_ticket(lane->ftrace);
		unread[count] = (struct rubato_unread_path_record){ i, call->tickets[i],
								    call->values[i] };
		attachments[count] = (struct attachment){ RUBATO_ID_UNREAD_PATH, sizeof(*unread),
							  &unread[count] };
		event.attachment_count++;
	}
	event.size = at - payload;
	lane_emit(lane, &event, RUBATO_WAKER_TASK);
}

static void let_go(struct open_call *call, bool may_follow)
{
	struct lane *lane = TAKE(call->held_on);

	if (!lane)
		return;
	lane->held = NULL;
	write_entry(lane, call, may_follow);
}

static void close_call(struct ftrace *ftrace, struct open_call *call)
{
	let_go(call, false);
	map_remove(&ftrace->open_calls, map_entry_of(call));
}

static struct open_call *find_call(const struct ftrace *ftrace, s32 tid, u64 time)
{
	struct open_call *call = map_value(map_find(&ftrace->open_calls, MAP_KEY(tid)));

	return call && call->time <= time ? call : NULL;
}

static void write_late(struct lane *lane, const struct open_call *call, u32 argument,
		       const char *text, u64 time)
{
	u8 payload[sizeof(struct rubato_late_path_record) + RUBATO_PATH_MAX];
	struct packed_event event = { time, &call->task, .id = RUBATO_ID_LATE_PATH,
				      .payload = payload };
	u8 *at = mempcpy(payload, &call->tickets[argument], sizeof(*call->tickets));

	if (!lane->ring)
		return;
	if (lane->held)
		let_go(lane->held, true);
	at = mempcpy(at, text, strlen(text) + 1);
	event.size = at - payload;
	lane_emit(lane, &event, RUBATO_WAKER_TASK);
}

static void give_path(struct lane *lane, struct open_call *call, u32 argument, const char *text,
		      u64 time)
{
	if (call->held_on) {
		call->texts[argument] = strdup(text);
		if (!call->texts[argument])
			return;
	} else {
		write_late(lane, call, argument, text, time);
	}
	call->unread &= ~(1U << argument);
}

static void take_path(struct lane *lane, const struct packed_event *event)
{
	struct open_call *call = find_call(lane->ftrace, event->task->record.tid, event->time);
	const struct copied_path *path = event->payload;
	bool failed = path->result < 0 && path->result >= -MAX_ERRNO;

	if (!call || failed || event->size - sizeof(*path) > RUBATO_PATH_MAX)
		return;
	for (u32 i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++) {
		if (!awaits(call, i) || call->values[i] != path->address)
			continue;
		give_path(lane, call, i, path->text, event->time);
		break;
	}
	if (!awaits_any(call))
		close_call(lane->ftrace, call);
}

/* With AT_EMPTY_PATH, newer kernels copy the path only if it is not empty. */
static void end_call(struct lane *lane, s32 tid, u64 time)
{
	struct ftrace *ftrace = lane->ftrace;
	struct open_call *call = find_call(ftrace, tid, time);
	const u32 path = 1;

	if (!call)
		return;
	if (call->entry->flags_at && call->values[call->entry->flags_at] & AT_EMPTY_PATH &&
	    awaits(call, path) && call->time > ftrace->side_whole_since)
		give_path(lane, call, path, "", time);
	close_call(ftrace, call);
}

static void take_exit(struct lane *lane, const struct packed_event *event)
{
	end_call(lane, event->task->record.tid, event->time);
}

void paths_make_way(struct lane *lane, const struct kernel_record *record, bool is_syscall)
{
	if (is_syscall)
		end_call(lane, ((const struct kernel_common *)record->data)->pid, record->time);
	if (lane->held)
		let_go(lane->held, true);
}

void paths_take_entry(struct lane *lane, const struct special *special,
		      const struct kernel_record *record)
{
	struct ftrace *ftrace = lane->ftrace;
	s32 tid = ((const struct kernel_common *)record->data)->pid;
	struct open_call call = { (const struct call_entry *)special, lane, record->time,
				  *ftrace_task(ftrace, lane->cpu, tid, record->time) };
	struct open_call *kept = NULL;

	memcpy(&call.number, record->data + ftrace->calls.number, sizeof(call.number));
	memcpy(call.values, record->data + ftrace->calls.first,
	       call.entry->recorded * sizeof(long));
	for (u32 i = 0; i < RUBATO_SYSCALL_ARGUMENTS; i++)
		call.unread |= (call.entry->arguments[i] == RUBATO_ARGUMENT_PATH) << i;
	if (ftrace->calls.reads_paths && awaits_any(&call))
		kept = map_value(map_add(&ftrace->open_calls, MAP_KEY(tid)));
	/* If the task has a later call open already, on another CPU, this one is long over. */
	if (!kept || kept->entry) {
		write_entry(lane, &call, false);
		return;
	}
	*kept = call;
	lane->held = kept;
}

void paths_flush(struct ftrace *ftrace, bool forget)
{
	struct open_call *call;

	map_for_each_back(call, &ftrace->open_calls) {
		if (forget)
			close_call(ftrace, call);
		else
			let_go(call, true);
	}
}

static const struct schema_field path_fields[] = {
	LAYOUT_INTEGER(copied_path, address),
	LAYOUT_INTEGER(copied_path, result),
	LAYOUT_STRING(copied_path, text),
};

static bool probe_return(struct ftrace *ftrace, const struct side_event *event,
			 const char *function)
{
	char address[32] = "$arg1", definition[160];

	/* The result's second word. Were it anything else, it would be no call's argument. */
	if (!ftrace->keeps_arguments)
		snprintf(address, sizeof(address), "+%zu($retval)", sizeof(long));
	snprintf(definition, sizeof(definition), "%s address=%s result=$retval text=+0(%s):ustring",
		 function, address, address);
	return !side_probe(ftrace, event, RETURN_PROBE, definition);
}

/* GCC splits the function's body off, and has its neighbours call that. Others may inline it. */
void paths_watch(struct ftrace *ftrace)
{
	static const struct side_event body = { "path", take_path, SIDE_FIELDS(path_fields) };
	static const struct side_event neighbour = { "name", take_path, SIDE_FIELDS(path_fields) };
	struct ftrace_calls *calls = &ftrace->calls;

	if (calls->tried_paths)
		return;
	calls->tried_paths = true;
	ftrace->open_calls.value_size = sizeof(struct open_call);
	calls->reads_paths = probe_return(ftrace, &body, "getname_flags.part.0");
	if (calls->reads_paths)
		return;
	calls->reads_paths = probe_return(ftrace, &body, "getname_flags");
	probe_return(ftrace, &neighbour, "getname");
}

int paths_watch_exit(struct ftrace *ftrace, const char *name)
{
	static const struct side_event exit = { .take = take_exit };

	return ftrace->calls.reads_paths ? side_watch(ftrace, &exit, name) : 0;
}
