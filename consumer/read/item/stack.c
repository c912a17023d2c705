// SPDX-License-Identifier: MIT
#include "consumer/read/item/stack.h"

#include <sys/param.h>

#include "consumer/read/trace/packet.h"

/* One event's stack while it is named. */
struct walk {
	const struct symbols *symbols;
	const struct symbol_process *process;
	u64 time;
	struct stack_frame *next;
	size_t spare; /* room for inlined frames, which never push out real ones */
};

static struct stack_naming naming;

void stack_set_naming(const struct stack_naming *chosen)
{
	naming = *chosen;
}

static size_t count_frames(const u8 *payload)
{
	u16 count = 0;

	if (payload)
		memcpy(&count, payload, sizeof(count));
	return count;
}

bool stack_record_frame(const u8 *payload, size_t index, u64 *address)
{
	if (index >= count_frames(payload))
		return false;
	memcpy(address, payload + sizeof(u16) + index * sizeof(*address), sizeof(*address));
	return true;
}

/* The payloads of those that an event has. */
struct stack_records {
	const u8 *kernel;
	const u8 *user;
	const struct rubato_stack_origin *origin;
};

static struct stack_records find_records(const struct rubato_item *item)
{
	struct stack_records found = { 0 };
	struct record record;
	const u8 *at, *end;
	u64 counter = 0;
	long size;

	if (item->kind != RUBATO_ITEM_EVENT || !item->attached_size)
		return found;
	at = item->payload + item->size;
	for (end = at + item->attached_size; at < end; at += size) {
		size = record_parse(item->stream->recording, at, end, &counter, &record);
		if (size <= 0)
			break;
		if (record.id == RUBATO_ID_KERNEL_STACK)
			found.kernel = record.payload;
		else if (record.id == RUBATO_ID_USER_STACK)
			found.user = record.payload;
		else if (record.id == RUBATO_ID_STACK_ORIGIN)
			found.origin = (const void *)record.payload;
	}
	return found;
}

static const struct symbols *symbols_of(const struct rubato_item *item)
{
	return item->stream ? item->stream->recording->symbols : NULL;
}

static void name_kernel_frame(const struct symbols *symbols, u64 address, size_t index,
			      struct stack_frame *frame)
{
	const struct symbol *symbol = symbols_find(symbols, NULL, stack_call_site(address, index));

	*frame = (struct stack_frame){ address };
	if (!symbol)
		return;
	frame->symbol = symbol_shown(symbol, naming.demangle);
	frame->number = symbol_number(symbol);
	frame->offset = address - symbol->start;
	frame->object = symbol->object->name;
}

/* Makes the last frame into one for each place. Its address lies `past` bytes after theirs. */
static void add_source(struct walk *walk, const struct source_place *place, u64 past)
{
	struct stack_frame real = *--walk->next;

	for (; place->inlined; place++) {
		struct stack_frame *frame = walk->next;

		if (!walk->spare || !place->function)
			continue;
		walk->spare--;
		walk->next++;
		*frame = real;
		frame->symbol = place->function;
		frame->number = 0;
		frame->offset = 0;
		frame->unnamed = false;
		frame->inlined = true;
		frame->file = place->file;
		frame->line = place->line;
	}
	if (place->function && (!real.symbol || real.unnamed)) {
		real.symbol = place->function;
		real.number = 0;
		real.offset = place->offset + past;
		real.unnamed = false;
	}
	real.file = place->file;
	real.line = place->line;
	*walk->next++ = real;
}

/* A stack that was only walked by its frame pointers may hold the trampoline of uretprobes. */
static bool is_trampoline(const struct symbol_mapping *mapping)
{
	return mapping && *mapping->object->name == '[' &&
	       !strcmp(mapping->object->name, "[uprobes]");
}

static void add_user_frame(struct walk *walk, u64 address, size_t index)
{
	struct stack_frame *frame = walk->next++;
	u64 site = stack_call_site(address, index), offset;
	const struct symbol_mapping *mapping;
	const struct source_place *place;
	const struct symbol *symbol;

	*frame = (struct stack_frame){ address & ~RUBATO_FRAME_EXACT, .user = true };
	mapping = symbols_find_mapping(walk->process, walk->time, site);
	/* A return to it is to the very start of its page. */
	if (is_trampoline(
		    mapping ?: symbols_find_mapping(walk->process, walk->time, frame->address))) {
		walk->next--;
		return;
	}
	if (!mapping)
		return;
	offset = site - mapping->start + mapping->offset;
	frame->object = mapping->object->name;
	frame->build_id = mapping->object->build_id;
	frame->file_offset = offset + (frame->address - site);
	frame->offset = frame->file_offset;
	symbol = symbols_find(walk->symbols, mapping->object, offset);
	if (symbol) {
		frame->symbol = symbol_shown(symbol, naming.demangle);
		frame->number = symbol_number(symbol);
		frame->unnamed = !symbol->name;
		if (symbol->name)
			frame->offset -= symbol->start;
	}
	place = naming.find_source ? naming.find_source(mapping, offset) : NULL;
	if (place)
		add_source(walk, place, frame->address - site);
}

size_t item_stack(const struct rubato_item *item, struct stack_frame frames[STACK_FRAMES_MAX])
{
	struct walk walk = { symbols_of(item), .time = item->stamp.time, .next = frames };
	const struct stack_records records = find_records(item);
	const u8 *kernel = records.kernel, *user = records.user;
	s32 pid = item->task->pid;
	size_t depth;
	u64 address;

	if (item->stack_time) {
		walk.time = item->stack_time;
		pid = item->stack_pid;
	}
	if (records.origin)
		pid = records.origin->pid;
	depth = MIN(count_frames(kernel), STACK_FRAMES_MAX);
	for (size_t i = 0; i < depth && stack_record_frame(kernel, i, &address); i++)
		name_kernel_frame(walk.symbols, address, i, walk.next++);
	walk.spare = STACK_FRAMES_MAX - depth;

	depth = MIN(count_frames(user), walk.spare);
	walk.spare -= depth;
	if (depth)
		walk.process = symbols_find_process(walk.symbols, pid);
	for (size_t i = 0; i < depth && stack_record_frame(user, i, &address); i++)
		add_user_frame(&walk, address, i);
	return walk.next - frames;
}

void item_stack_prepare(const struct rubato_item *item)
{
	struct stack_frame frames[STACK_FRAMES_MAX];

	if (naming.find_source && item->kind == RUBATO_ITEM_EVENT && item->attached_size)
		item_stack(item, frames);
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
	const struct rubato_stack_origin *origin = find_records(item).origin;

	if (!origin)
		return NULL;
	return origin->end < RUBATO_STACK_ENDS ? reasons[origin->end] : "for an unknown reason";
}

struct stack_frame item_kernel_address(const struct rubato_item *item, u64 address)
{
	struct stack_frame frame;

	name_kernel_frame(symbols_of(item), address, 0, &frame);
	return frame;
}

const char *stack_frame_name(const struct stack_frame *frame, char buffer[STACK_NAME_SIZE])
{
	const char *file = frame->object ? basename(frame->object) : "unknown";

	if (frame->symbol)
		return frame->symbol;
	snprintf(buffer, STACK_NAME_SIZE, *file == '[' ? "%.255s" : "[%.255s]", file);
	return buffer;
}
