/* SPDX-License-Identifier: MIT */
/* How to get from the registers at one address of a program to those of its caller. */
#ifndef RUBATO_UNWIND_RULE_H
#define RUBATO_UNWIND_RULE_H

#include <elfutils/libdw.h>

#include "common/unwind.h"

/* Registers have their numbers in DWARF. The last is for an interrupted address that has none. */
#define RULE_REGISTERS (RUBATO_COPY_REGISTERS + 1)
#define RULE_INTERRUPTED_AT RUBATO_COPY_REGISTERS

/* `base` is the frame's: the caller's stack pointer, unless a rule gives that. */
enum value_source {
	VALUE_IN_REGISTER, /* `from`, plus the offset */
	VALUE_NEAR_BASE, /* the base plus the offset */
	VALUE_SAVED_NEAR_BASE, /* in memory there */
	VALUE_COMPUTED, /* by the operations */
	VALUE_SAVED_AT_COMPUTED
};

struct value_rule {
	u8 number; /* of the caller's register that it gives */
	u8 source;
	u8 from;
	u8 operation_count;
	s32 offset;
	const Dwarf_Op *operations;
};

enum frame_kind {
	FRAME_UNKNOWN,
	FRAME_CALLED,
	FRAME_SIGNAL, /* the caller was interrupted */
	FRAME_OUTERMOST
};

/* A register that has no rule keeps its value. */
struct frame_rule {
	u8 kind;
	u8 return_register;
	u8 count;
	struct value_rule base;
	struct value_rule saved[RULE_REGISTERS]; /* a stored rule has only `count` of them */
};

static inline void frame_rule_add_saved(struct frame_rule *rule, u8 number, s32 offset)
{
	rule->saved[rule->count++] = (struct value_rule){ number, VALUE_SAVED_NEAR_BASE,
							  .offset = offset };
}

#endif
