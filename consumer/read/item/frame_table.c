// SPDX-License-Identifier: MIT
#include "consumer/read/item/frame_table.h"

#include "consumer/read/trace/packet.h"

#define STACKS_SIZE_MAX                                                     \
	(3 * RUBATO_SHORT_HEADER + 2 * sizeof(struct rubato_stack_record) + \
	 (RUBATO_STACK_DEPTH + RUBATO_USER_STACK_DEPTH) * sizeof(u64) +     \
	 sizeof(struct rubato_stack_origin))

/* A number that is never given. */
#define UNKNOWN_CALLER UINT32_MAX

struct numbered_frame {
	u64 address;
	u32 caller;
} __packed;

int frame_table_add(struct frame_table *table, const u8 *payload)
{
	const struct rubato_frames_record *record = (const void *)payload;
	u32 caller = record->caller;

	if (caller > table->count)
		caller = UNKNOWN_CALLER;
	if (table->count + record->count > table->capacity) {
		u32 capacity = 2 * (table->count + record->count);
		void *frames = reallocarray(table->frames, capacity, sizeof(*table->frames));

		if (!frames)
			return -ENOMEM;
		table->frames = frames;
		table->capacity = capacity;
	}
	for (u32 i = record->count; i--;) {
		table->frames[table->count++] = (struct numbered_frame){ record->frames[i],
									 caller };
		caller = table->count;
	}
	return 0;
}

/* Leaves in *number the first frame that it has not put, which is 0 if the stack is whole. */
static u8 *put_stack(const struct frame_table *table, u8 *at, u32 id, u32 *number, u32 depth)
{
	struct rubato_stack_record *record;
	u32 count = 0, next = *number;

	if (!next || next > table->count)
		return at;
	record = (void *)rubato_record_put_short(at, id, 0);
	for (; next && next <= table->count && count < depth; next = table->frames[next - 1].caller)
		record->frames[count++] = table->frames[next - 1].address;
	record->count = count;
	*number = next;
	return (u8 *)record + sizeof(*record) + count * sizeof(u64);
}

static u8 *put_stacks(const struct frame_table *table, u8 *at,
		      const struct rubato_shared_stack *shared)
{
	struct rubato_stack_origin origin = { shared->end, shared->pid };
	u32 kernel = shared->kernel, user = shared->user;

	at = put_stack(table, at, RUBATO_ID_KERNEL_STACK, &kernel, RUBATO_STACK_DEPTH);
	if (!user)
		return at;
	at = put_stack(table, at, RUBATO_ID_USER_STACK, &user, RUBATO_USER_STACK_DEPTH);
	if (user > table->count)
		origin.end = RUBATO_STACK_ENDS;
	else if (user)
		origin.end = RUBATO_STACK_TOO_DEEP;
	at = rubato_record_put_short(at, RUBATO_ID_STACK_ORIGIN, 0);
	return mempcpy(at, &origin, sizeof(origin));
}

/* Whole stacks are read by the trace's schema, which may lack their classes or give them more fields. */
static bool can_read_whole(const struct record_type *types)
{
	return types[RUBATO_ID_KERNEL_STACK].size == sizeof(struct rubato_stack_record) &&
	       types[RUBATO_ID_USER_STACK].size == sizeof(struct rubato_stack_record) &&
	       types[RUBATO_ID_STACK_ORIGIN].size == sizeof(struct rubato_stack_origin);
}

/* Replaces the bytes from `from` to `to`, which are the shared stack's record. */
static int replace(struct frame_table *table, struct rubato_item *event, const u8 *from,
		   const u8 *to, const struct rubato_shared_stack *shared)
{
	size_t size = (size_t)event->size + event->attached_size;
	u8 *at;

	if (size + STACKS_SIZE_MAX > table->event_capacity) {
		at = realloc(table->event, size + STACKS_SIZE_MAX);
		if (!at)
			return -ENOMEM;
		table->event = at;
		table->event_capacity = size + STACKS_SIZE_MAX;
	}
	at = mempcpy(table->event, event->payload, from - event->payload);
	at = put_stacks(table, at, shared);
	at = mempcpy(at, to, event->payload + size - to);
	event->payload = table->event;
	event->attached_size = at - table->event - event->size;
	return 0;
}

int frame_table_expand(struct frame_table *table, struct rubato_item *event)
{
	const u8 *at = event->payload + event->size, *end = at + event->attached_size;
	const struct recording *recording = event->stream->recording;
	struct record record;
	u64 counter = 0;
	long size;

	while ((size = record_parse(recording, at, end, &counter, &record)) > 0) {
		if (record.id == RUBATO_ID_SHARED_STACK && can_read_whole(recording->types))
			return replace(table, event, at, at + size, (const void *)record.payload);
		at += size;
	}
	return 0;
}

void frame_table_release(struct frame_table *table)
{
	free(table->frames);
	free(table->event);
	*table = (struct frame_table){ 0 };
}
