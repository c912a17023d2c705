// SPDX-License-Identifier: MIT
/*
 * An event's stacks follow it, unless an interrupt comes in between with events and stacks of its
 * own. So a stack belongs to the last event of its own context, and events wait in their order
 * until one comes that has not interrupted the first of them.
 */
#include "consumer/format/kernel/held.h"

#include <sys/param.h>

#include "consumer/format/kernel/steps.h"

#define EVENTS_MAX 64
#define ATTACHMENTS_MAX (RUBATO_SYSCALL_PATHS + 2)
#define STACK_SIZE_MAX (sizeof(struct rubato_stack_record) + RUBATO_STACK_DEPTH * sizeof(u64))
#define BYTES_MAX (2 * RUBATO_BRIDGE_PAYLOAD_MAX)
/* Beside its payload. */
#define EVENT_BYTES_MAX \
	(2 * STACK_SIZE_MAX + RUBATO_SYSCALL_PATHS * sizeof(struct rubato_unread_path_record))

struct held_event {
	struct packed_event event;
	const struct recipe *recipe;
	struct packed_task task;
	struct packed_task other;
	struct attachment attachments[ATTACHMENTS_MAX];
	u8 context;
	u32 last_stack; /* the id of the last that it got, or 0 */
};

struct held {
	u32 count;
	u32 used;
	struct held_event events[EVENTS_MAX];
	u8 bytes[BYTES_MAX];
};

void held_free(struct held *held)
{
	free(held);
}

void held_flush(struct converter *converter)
{
	struct held *held = converter->held;

	for (struct held_event *at = held->events; at < held->events + held->count; at++)
		if ((!converter->see || converter->see(converter, &at->event, at->recipe, NULL)) &&
		    at->event.id)
			packer_put(converter->packer, &at->event);
	held->count = held->used = 0;
}

static const void *keep(struct held *held, const void *bytes, u32 size)
{
	u8 *copy = held->bytes + held->used;

	if (size)
		memcpy(copy, bytes, size);
	held->used += size;
	return copy;
}

static void attach(struct held *held, struct held_event *to, const struct attachment *attachment)
{
	to->attachments[to->event.attachment_count++] = (struct attachment){
		attachment->id, attachment->size, keep(held, attachment->payload, attachment->size)
	};
}

/* NULL if memory is short. Then the event counts as lost. */
static struct held_event *hold(struct converter *converter, const struct packed_event *event,
			       const struct recipe *recipe, u8 context)
{
	struct held *held = converter->held ?: calloc(1, sizeof(*held));
	struct held_event *copy;

	if (!held) {
		packer_lose(converter->packer, 1);
		return NULL;
	}
	converter->held = held;
	if (context <= held->events->context || held->count == EVENTS_MAX ||
	    held->used + event->size + EVENT_BYTES_MAX > BYTES_MAX)
		held_flush(converter);
	copy = &held->events[held->count++];
	*copy = (struct held_event){ *event, recipe, *event->task, .context = context };
	copy->event.task = &copy->task;
	if (event->other) {
		copy->other = *event->other;
		copy->event.other = &copy->other;
	}
	copy->event.payload = keep(held, event->payload, event->size);
	copy->event.attachments = copy->attachments;
	copy->event.attachment_count = 0;
	for (u32 i = 0; i < event->attachment_count; i++)
		attach(held, copy, &event->attachments[i]);
	return copy;
}

void held_add(struct converter *converter, const struct packed_event *event,
	      const struct recipe *recipe, const struct kernel_record *record)
{
	hold(converter, event, recipe, record_context(record));
}

static struct held_event *find_owner(struct held *held, u32 id, u8 context, s32 tid)
{
	if (!held || held->used + STACK_SIZE_MAX > BYTES_MAX)
		return NULL;
	for (struct held_event *at = held->events + held->count; at-- > held->events;)
		if (at->context <= context)
			return at->context == context && at->task.record.tid == tid &&
					       at->last_stack < id ?
				       at :
				       NULL;
	return NULL;
}

/* Kernels end the frames with zero or with all ones, if there is room. Returns the record's size. */
static u32 read_frames(const struct recipe *recipe, const struct kernel_record *record,
		       struct rubato_stack_record *stack)
{
	struct step frame = recipe->detail;
	u32 count = MIN((record->size - frame.offset) / frame.size, RUBATO_STACK_DEPTH);
	u64 all_ones = ~0ULL >> (64 - 8 * frame.size);

	if (recipe->depth)
		count = MIN(count, page_u32(record->data + recipe->depth, false));
	for (stack->count = 0; stack->count < count; frame.offset += frame.size) {
		u64 address = step_integer(&frame, record->data);

		if (!address || address == all_ones)
			break;
		stack->frames[stack->count++] = address;
	}
	return sizeof(*stack) + stack->count * sizeof(u64);
}

void held_add_stack(struct converter *converter, const struct recipe *recipe,
		    const struct kernel_record *record, const struct packed_task *task)
{
	u8 room[STACK_SIZE_MAX], context = record_context(record);
	struct rubato_stack_record *stack = (void *)room;
	const struct attachment attachment = {
		recipe->role == ROLE_KERNEL_STACK ? RUBATO_ID_KERNEL_STACK : RUBATO_ID_USER_STACK,
		read_frames(recipe, record, stack),
		stack,
	};
	const struct packed_event alone = { record->time, task, .id = recipe->id };
	struct held_event *owner =
		find_owner(converter->held, attachment.id, context, task->record.tid) ?:
			hold(converter, &alone, recipe, context);

	if (!owner)
		return;
	owner->last_stack = attachment.id;
	if (stack->count)
		attach(converter->held, owner, &attachment);
	if (!converter->awaits_stacks)
		held_flush(converter);
}
