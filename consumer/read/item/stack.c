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

static const struct rubato_stack_origin *find_origin(const struct rubato_item *item)
{
	struct rubato_item attached;

	for (u32 offset = 0; item_next_attached(item, &offset, &attached);)
		if (attached.type->class->id == RUBATO_ID_STACK_ORIGIN)
			return (const void *)attached.payload;
	return NULL;
}

static struct stack_frame name_frame(const struct rubato_item *item, s32 pid, u64 address,
				     size_t index, bool user)
{
	const struct symbols *symbols = item->stream ? item->stream->recording->symbols : NULL;
	u64 site = stack_call_site(address, index);
	const struct symbol_object *file = NULL;
	struct stack_frame frame = { .user = user };
	const struct symbol *symbol;
	u64 place;

	if (user)
		address &= ~RUBATO_FRAME_EXACT;
	frame.address = place = address;
	if (user) {
		u64 time = item->stack_time ? item->stack_time : item->stamp.time;
		const struct symbol_mapping *mapping =
			symbols_find_mapping(symbols, pid, time, site);

		if (!mapping)
			return frame;
		file = mapping->object;
		frame.object = file->name;
		frame.offset = place = address - mapping->start + mapping->offset;
		frame.build_id = file->build_id;
		frame.file_offset = place;
	}
	symbol = symbols_find(symbols, file, place - (address - site));
	if (symbol) {
		frame.symbol = symbol->name;
		frame.offset = place - symbol->start;
		frame.object = symbol->object->name;
	}
	return frame;
}

size_t item_stack(const struct rubato_item *item, struct stack_frame frames[STACK_FRAMES_MAX])
{
	const struct rubato_stack_origin *origin = find_origin(item);
	s32 pid = item->stack_time ? item->stack_pid : item->task->pid;
	struct rubato_item attached;
	size_t count = 0;
	u64 address;

	if (origin)
		pid = origin->pid;
	for (u32 offset = 0; item_next_attached(item, &offset, &attached);) {
		u32 id = attached.type->class->id;

		for (size_t i = 0; record_is_stack(id) && count < STACK_FRAMES_MAX &&
				   stack_record_frame(attached.payload, i, &address);
		     i++)
			frames[count++] = name_frame(item, pid, address, i,
						     id == RUBATO_ID_USER_STACK);
	}
	return count;
}

const char *item_stack_cut(const struct rubato_item *item)
{
	static const char *const reasons[RUBATO_STACK_ENDS] = {
		[RUBATO_STACK_TOO_DEEP] = "too many frames",
		[RUBATO_STACK_NO_BYTES] = "the rest was not copied",
		[RUBATO_STACK_NO_RULE] = "no unwind information",
		[RUBATO_STACK_NO_FILE] = "its file could not be read",
		[RUBATO_STACK_NO_CODE] = "unknown code",
		[RUBATO_STACK_NOT_UNWOUND] = "frame pointers only",
	};
	const struct rubato_stack_origin *origin = find_origin(item);

	if (!origin)
		return NULL;
	return origin->end < RUBATO_STACK_ENDS ? reasons[origin->end] : "for an unknown reason";
}

struct stack_frame item_kernel_address(const struct rubato_item *item, u64 address)
{
	return name_frame(item, 0, address, 0, false);
}

const char *stack_frame_name(const struct stack_frame *frame, char buffer[STACK_NAME_SIZE])
{
	const char *file = frame->object ? basename(frame->object) : "unknown";

	if (frame->symbol)
		return frame->symbol;
	snprintf(buffer, STACK_NAME_SIZE, *file == '[' ? "%.255s" : "[%.255s]", file);
	return buffer;
}
