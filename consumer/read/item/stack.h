/* SPDX-License-Identifier: MIT */
/*
 * An event's stacks, named by the symbols that its trace holds. The texts live as long as the
 * trace, and are bytes that others chose: escape them. Any thread may call these.
 */
#ifndef RUBATO_ITEM_STACK_H
#define RUBATO_ITEM_STACK_H

#include "consumer/read/item/item.h"

#define STACK_FRAMES_MAX (RUBATO_STACK_DEPTH + RUBATO_USER_STACK_DEPTH)
#define STACK_NAME_SIZE 260

struct stack_frame {
	u64 address;
	const char *symbol; /* NULL if it is unknown */
	u64 offset; /* in the symbol, or else in the object */
	const char *object; /* "kernel", a module's name, a file's path, or NULL */
	bool user;
	const char *build_id; /* of the file, or NULL */
	u64 file_offset; /* of a program's frame, if it has an object */
};

/* The kernel's frames and then the program's, the innermost first. Returns how many. */
size_t item_stack(const struct rubato_item *item, struct stack_frame frames[STACK_FRAMES_MAX]);

/* Why the program's stack lacks its outer frames, as a phrase; or NULL if that is not known to be so. */
const char *item_stack_cut(const struct rubato_item *item);

/* Names an address in the kernel from a field of the item that has the display SCHEMA_SYMBOL. */
struct stack_frame item_kernel_address(const struct rubato_item *item, u64 address);

/* The symbol; or else "[libc.so.6]", made in the buffer; or else "[unknown]". */
const char *stack_frame_name(const struct stack_frame *frame, char buffer[STACK_NAME_SIZE]);

static inline bool record_is_stack(u32 id)
{
	return id == RUBATO_ID_KERNEL_STACK || id == RUBATO_ID_USER_STACK;
}

/* Frame `index` of a stack record's payload. Returns false past the last. */
bool stack_record_frame(const u8 *payload, size_t index, u64 *address);

/*
 * A return address lies after its call, which may be the last instruction of a function. A kernel
 * address has all of its upper bits set, or none.
 */
static inline u64 stack_call_site(u64 address, size_t index)
{
	if (address >> 62 == RUBATO_FRAME_EXACT >> 62)
		return address & ~RUBATO_FRAME_EXACT;
	return address - !!index;
}

#endif
