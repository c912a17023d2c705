/* SPDX-License-Identifier: MIT */
/*
 * The registers of the frame that is being unwound. A value is fetched only when it is needed, and
 * that is noted: so the stack's basis is just what it follows from, and no variable of the program's.
 */
#ifndef RUBATO_UNWIND_STATE_H
#define RUBATO_UNWIND_STATE_H

#include "consumer/read/unwind/unwind.h"

struct lazy_value {
	enum {
		LAZY_KNOWN,
		LAZY_FIRST, /* `number` is that of a register of the copy */
		LAZY_SAVED /* it is an address */
	} kind;
	u64 number;
};

struct unwind_state {
	const struct rubato_stack_copy *copy;
	struct stack_basis *basis;
	u8 word;
	bool lacks_bytes; /* a value was sought outside the copy */
	struct lazy_value registers[RULE_REGISTERS];
};

/* These return false if the value cannot be had. */
bool state_register(struct unwind_state *state, unsigned int number, u64 *value);
bool state_memory(struct unwind_state *state, u64 address, u64 *value);
/* For a register, or with no `base` for the base itself. */
bool state_follow(struct unwind_state *state, const struct value_rule *rule, const u64 *base,
		  struct lazy_value *value);

#endif
