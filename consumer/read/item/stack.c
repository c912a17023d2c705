// SPDX-License-Identifier: MIT
#include "consumer/read/item/stack.h"

#include "consumer/read/symbols/symbols.h"

bool stack_record_frame(const u8 *payload, size_t index, u64 *address)
{
	u16 count;

	memcpy(&count, payload, sizeof(count));
	if (index >= count)
		return false;
	memcpy(address, payload + sizeof(count) + index * sizeof(*address), sizeof(*address));
	return true;
}

static struct stack_frame name_frame(const struct rubato_item *item, u64 address, size_t index,
				     bool user)
{
	const struct symbols *symbols = item->stream ? item->stream->recording->symbols : NULL;
	struct stack_frame frame = { .address = address, .user = user };
	const struct symbol_object *file = NULL;
	const struct symbol *symbol;
	u64 place = address;

	if (user) {
		const struct symbol_mapping *mapping =
			symbols_find_mapping(symbols, item->task->pid, item->stamp.time,
					     stack_call_site(address, index));

		if (!mapping)
			return frame;
		file = mapping->object;
		frame.object = file->name;
		frame.offset = place = address - mapping->start + mapping->offset;
	}
	symbol = symbols_find(symbols, file, stack_call_site(place, index));
	if (symbol)
		frame = (struct stack_frame){ address, symbol->name, place - symbol->start,
					      symbol->object->name, user };
	return frame;
}

size_t item_stack(const struct rubato_item *item, struct stack_frame frames[STACK_FRAMES_MAX])
{
	struct rubato_item attached;
	size_t count = 0;
	u64 address;

	for (u32 offset = 0; item_next_attached(item, &offset, &attached);) {
		u32 id = attached.type->class->id;

		for (size_t i = 0; record_is_stack(id) && count < STACK_FRAMES_MAX &&
				   stack_record_frame(attached.payload, i, &address);
		     i++)
			frames[count++] = name_frame(item, address, i, id == RUBATO_ID_USER_STACK);
	}
	return count;
}

struct stack_frame item_kernel_address(const struct rubato_item *item, u64 address)
{
	return name_frame(item, address, 0, false);
}

const char *stack_frame_name(const struct stack_frame *frame, char buffer[STACK_NAME_SIZE])
{
	const char *file = frame->object ? basename(frame->object) : "unknown";

	if (frame->symbol)
		return frame->symbol;
	snprintf(buffer, STACK_NAME_SIZE, *file == '[' ? "%.255s" : "[%.255s]", file);
	return buffer;
}
