// SPDX-License-Identifier: MIT
#include "consumer/model/kept_stack.h"

#include "consumer/read/item/stack.h"

static int make_room(struct kept_stack **kept, u32 size)
{
	struct kept_stack *grown;

	if (*kept && (*kept)->capacity >= size)
		return 0;
	grown = realloc(*kept, sizeof(*grown) + size);
	if (!grown)
		return -ENOMEM;
	grown->capacity = size;
	*kept = grown;
	return 0;
}

int kept_stack_take(struct kept_stack **kept, const struct rubato_item *event,
		    const struct task *task)
{
	const u8 *records = event->payload + event->size;
	struct rubato_item attached;
	struct kept_stack *stack;

	kept_stack_empty(*kept);
	if (!event->attached_size)
		return 0;
	if (make_room(kept, event->attached_size))
		return -ENOMEM;
	stack = *kept;
	stack->stream = event->stream;
	stack->time = event->stamp.time;
	stack->task = *task;
	stack->size = 0;
	for (u32 from = 0, to = 0; item_next_attached(event, &to, &attached); from = to) {
		u32 id = attached.type->class->id;

		if (!record_is_stack(id) && id != RUBATO_ID_STACK_ORIGIN)
			continue;
		memcpy(stack->records + stack->size, records + from, to - from);
		stack->size += to - from;
	}
	return 0;
}
