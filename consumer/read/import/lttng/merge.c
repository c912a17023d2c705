// SPDX-License-Identifier: MIT
/* Takes the streams' events in time order, and works out which task each is of. */
#include "consumer/read/import/lttng/merge.h"

#include "consumer/read/import/lttng/dump.h"
#include "consumer/read/import/lttng/stream.h"

/* A syscall that has begun, in a trace whose exits do not say which they end. */
struct open_call {
	const struct plan *entry;
	u64 number; /* if it has no name */
	u64 losses; /* as they were then */
};

/* A stream in the heap. */
struct turn {
	u64 time;
	struct stream *stream;
};

struct merge {
	struct import *import;
	struct streams streams;
	struct dump dump;
	struct map open_calls; /* by tid */
	u64 losses;
	u64 too_large;
	struct named_event event;
	struct plan_room room;
	s32 running[IMPORT_CPUS_MAX]; /* -1 if that is not known */
};

static const bt_field *member_of(const bt_field *structure, int index)
{
	return bt.field_structure_borrow_member_field_by_index_const(structure, index);
}

static s32 number_at(const struct merge *merge, const struct plan *plan, const char *name)
{
	int index = schema_field_index(plan->named.class, name);

	return index < 0 ? -1 : (s32)merge->event.values[index].number;
}

/* Returns the tid that a switch leaves. Its name there will do, if it has none so far. */
static s32 name_previous(struct merge *merge, const struct plan *plan, u64 now)
{
	int index = schema_field_index(plan->named.class, "prev_comm");
	const struct named_value *comm = &merge->event.values[MAX(index, 0)];
	s32 tid = number_at(merge, plan, "prev_pid");
	struct roster *roster = merge->import->roster;

	if (tid > 0 && index >= 0 && comm->data && !roster_find(roster, tid))
		roster_name(roster, roster_get(roster, tid, now), now, comm->data, comm->size);
	return tid;
}

/* Until a CPU's first switch, and after a loss, the next switch tells who has been running. */
static s32 look_ahead(struct merge *merge, struct stream *stream, u64 now)
{
	for (; stream->searched < STREAM_AHEAD_MAX; stream->searched++) {
		const struct entry *entry = stream_peek(stream, stream->searched);

		if (!entry || !entry->message)
			break;
		if (entry->plan->named.role != NAMED_SWITCH)
			continue;
		plan_follow(entry->plan, &merge->streams.channels.origin, entry->event,
			    merge->event.values, &merge->room);
		return name_previous(merge, entry->plan, now);
	}
	return -1;
}

static s32 take_context(struct merge *merge, const struct channel *channel,
			const struct entry *entry, s32 tid)
{
	const bt_field *context = bt.event_borrow_common_context_field_const(entry->event);
	struct roster *roster = merge->import->roster;
	const struct rubato_task_record *known;
	struct roster_entry *task;
	const char *comm;
	s32 pid;

	if (channel->tid_member >= 0)
		tid = (s32)bt.field_integer_signed_get_value(
			member_of(context, channel->tid_member));
	if (tid <= 0)
		return tid;
	task = roster_get(roster, tid, entry->time);
	known = &roster_at(task, entry->time)->record;
	if (channel->pid_member >= 0) {
		pid = (s32)bt.field_integer_signed_get_value(
			member_of(context, channel->pid_member));
		if (pid != known->pid)
			roster_set_pid(roster, task, entry->time, pid);
	}
	if (channel->comm_member >= 0) {
		comm = library_string(member_of(context, channel->comm_member));
		if (strncmp(comm, known->comm, RUBATO_COMM_SIZE) != 0)
			roster_name(roster, task, entry->time, comm, strlen(comm));
	}
	return tid;
}

static void note_entry(struct merge *merge, const struct plan *plan)
{
	const struct named_event *event = &merge->event;
	const char *name = plan->named.class->short_name;
	struct open_call *call;

	if (event->tid <= 0 || !strncmp(name, "sys_enter_exit", strlen("sys_enter_exit")))
		return;
	call = map_value(map_add(&merge->open_calls, MAP_KEY(event->tid)));
	if (call)
		*call = (struct open_call){ plan,
					    plan->exit.class ? 0 : number_at(merge, plan, "id"),
					    merge->losses };
	else
		error_no_memory(&merge->streams.failure);
}

/* One whose entry is not known stays a raw exit, with the number -1. */
static const struct named_class *name_exit(struct merge *merge, const struct plan *plan)
{
	struct map_entry *found = map_find(&merge->open_calls, MAP_KEY(merge->event.tid));
	struct named_value *values = merge->event.values;
	struct open_call call;

	if (!found)
		return &plan->named;
	call = *(struct open_call *)map_value(found);
	map_remove(&merge->open_calls, found);
	if (call.losses != merge->losses)
		return &plan->named;
	if (!call.entry->exit.class) {
		values[0].number = call.number;
		return &plan->named;
	}
	values[0] = values[1];
	return &call.entry->exit;
}

static bool put_by_purpose(struct merge *merge, const struct plan *plan)
{
	const struct named_class *named = &plan->named;
	struct named_event *event = &merge->event;

	if (named->role == NAMED_SWITCH) {
		event->tid = number_at(merge, plan, "prev_pid");
		merge->running[event->cpu] = number_at(merge, plan, "next_pid");
	} else if (named->role == NAMED_FORK) {
		event->tid = number_at(merge, plan, "parent_pid");
	} else if (plan->purpose == PLAN_ENTRY) {
		note_entry(merge, plan);
	} else if (plan->purpose == PLAN_NAMELESS_EXIT) {
		named = name_exit(merge, plan);
	} else if (plan->purpose == PLAN_DUMP) {
		dump_take(&merge->dump, merge->import, named->class, event);
	}
	return named_put(merge->import, named, event);
}

/* The entry is a copy, since looking ahead may move the stream's own. */
static void take_event(struct merge *merge, struct stream *stream, const struct entry *entry)
{
	const struct channel *channel = stream->channel;
	struct named_event *event = &merge->event;
	s32 *running = &merge->running[stream->cpu];
	const struct plan *plan = entry->plan;

	if (unlikely(*running < 0) && channel->has_switches && channel->tid_member < 0)
		*running = look_ahead(merge, stream, entry->time);
	event->time = entry->time;
	event->cpu = stream->cpu;
	event->tid = *running;
	if (channel->tid_member >= 0 || channel->pid_member >= 0 || channel->comm_member >= 0)
		event->tid = take_context(merge, channel, entry, *running);
	plan_follow(plan, &merge->streams.channels.origin, entry->event, event->values,
		    &merge->room);
	if (likely(plan->purpose == PLAN_PLAIN))
		merge->too_large += !named_put(merge->import, &plan->named, event);
	else
		merge->too_large += !put_by_purpose(merge, plan);
}

static void take_loss(struct merge *merge, const struct stream *stream, const struct entry *loss)
{
	const struct packer *packer = import_packer(merge->import, stream->cpu);

	if (!packer)
		return;
	if (loss->lost == LOST_TO_DAMAGE)
		import_doubt(
			merge->import,
			&(struct rubato_stretch){ packer->now, MAX(loss->time, packer->now + 1),
						  (s32)stream->cpu, .cause = RUBATO_CAUSE_DAMAGE });
	else
		import_lose(merge->import, stream->cpu, loss->lost, loss->time);
	merge->losses++;
	if (stream->channel->has_switches)
		merge->running[stream->cpu] = -1;
}

/* Returns the time of the stream's next turn. A loss has its turn at once, as it begins. */
static u64 take_until(struct merge *merge, struct stream *stream, u64 until)
{
	const struct entry *next;

	while ((next = stream_peek(stream, 0))) {
		const struct entry entry = *next;

		if (unlikely(!entry.message))
			take_loss(merge, stream, &entry);
		else if (entry.time <= until)
			take_event(merge, stream, &entry);
		else
			return entry.time;
		stream_pop(stream);
	}
	return UINT64_MAX;
}

static void sift_down(struct turn *heap, size_t count)
{
	const struct turn moved = heap[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].time < heap[child].time;
		if (heap[child].time >= moved.time)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static int take_all(struct merge *merge, struct error *error)
{
	size_t count = merge->streams.count;
	/* Two more, so that the root always has children. */
	CLEANUP(free) struct turn *heap = calloc(count + 2, sizeof(*heap));

	if (!heap)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++)
		heap[i].stream = merge->streams.list[i];
	heap[count].time = heap[count + 1].time = UINT64_MAX;
	while (heap->time != UINT64_MAX && !import_has_failed(merge->import)) {
		heap->time = take_until(merge, heap->stream, MIN(heap[1].time, heap[2].time));
		sift_down(heap, count);
	}
	if (!merge->streams.failure.code)
		return 0;
	*error = merge->streams.failure;
	return error_code(error);
}

static void tell_leftovers(const struct merge *merge, const char *folder)
{
	if (merge->streams.unknown_events)
		import_damage(merge->import,
			      "%s has %llu events that cannot be converted, which count as lost",
			      folder, merge->streams.unknown_events);
	if (merge->too_large)
		import_damage(merge->import,
			      "%s has %llu events of over %d bytes, which count as lost", folder,
			      merge->too_large, NAMED_PAYLOAD_MAX);
}

int lttng_merge(struct import *import, const char *folder, struct error *error)
{
	CLEANUP(free) struct merge *merge = calloc(1, sizeof(*merge));
	int ret = merge ? library_load(error) : error_no_memory(error);

	if (ret)
		return ret;
	merge->import = import;
	merge->streams = (struct streams){ { import, folder }, { import } };
	merge->open_calls.value_size = sizeof(struct open_call);
	memset(merge->running, -1, sizeof(merge->running));
	ret = streams_open(&merge->streams, error);
	if (!ret)
		ret = take_all(merge, error);
	if (dump_finish(&merge->dump, import) && !ret)
		ret = error_no_memory(error);
	tell_leftovers(merge, folder);
	streams_release(&merge->streams);
	map_release(&merge->open_calls);
	return ret ? error_prefix(error, "cannot read LTTng's trace %s", folder) : 0;
}
