/* SPDX-License-Identifier: MIT */
/*
 * An event's stacks, named by the symbols that its trace holds. The texts live as long as the
 * trace, and are bytes that others chose: escape them. Any thread may call these.
 */
#ifndef RUBATO_ITEM_STACK_H
#define RUBATO_ITEM_STACK_H

#include "consumer/read/item/item.h"
#include "consumer/read/symbols/symbols.h"

#define STACK_FRAMES_MAX (RUBATO_STACK_DEPTH + RUBATO_USER_STACK_DEPTH)
#define STACK_NAME_SIZE 260

struct stack_frame {
	u64 address;
	const char *symbol; /* NULL if it is unknown */
	u64 offset; /* in the symbol, or else in the object */
	const char *object; /* "kernel", a module's name, a file's path, or NULL */
	bool user;
	/* `symbol` only labels a function that has no name, and `offset` is in the object. */
	bool unnamed;
	bool inlined; /* into the next frame, which has the same address */
	u32 line; /* or 0 */
	const char *file; /* of the source, or NULL */
	const char *build_id; /* of the object, or NULL */
	u64 number; /* the same for frames of one stored symbol; 0 if the name is not such a one's */
	u64 file_offset; /* of a program's frame, if it has an object */
};

/* What a program adds to the names that traces hold. Either may be NULL. */
struct stack_naming {
	symbol_demangler *demangle;
	/* The functions at this offset of a mapped file, the innermost first, or NULL. */
	const struct source_place *(*find_source)(const struct symbol_mapping *mapping, u64 offset);
};

/* For all traces, before any is read. So the libraries that it takes are not librubato's. */
void stack_set_naming(const struct stack_naming *naming);

/* The kernel's frames and then the program's, the innermost first. Returns how many. */
size_t item_stack(const struct rubato_item *item, struct stack_frame frames[STACK_FRAMES_MAX]);

/* Does now what could make item_stack() slow, such as fetching a debug file. */
void item_stack_prepare(const struct rubato_item *item);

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
