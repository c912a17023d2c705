/* SPDX-License-Identifier: MIT */
/* From a copy of a task's registers and stack to the addresses of its frames. */
#ifndef RUBATO_UNWIND_UNWIND_H
#define RUBATO_UNWIND_UNWIND_H

#include "consumer/read/unwind/rule.h"

/* What lies at an address of the task's. */
struct code_rule {
	enum {
		CODE_NONE,
		CODE_UNREADABLE,
		CODE_TRAMPOLINE, /* of uretprobes */
		CODE_FOUND
	} kind;
	const struct frame_rule *rule; /* NULL for code that is in no file */
};

typedef struct code_rule code_finder(void *context, u64 address);

/* While these hold what they did, and the task stands where it did, its stack is the same. */
struct stack_basis {
	bool is_partial; /* there is more to it than this */
	u32 registers; /* a bit for each of the copy's */
	u32 word_count;
	struct rubato_known_word words[RUBATO_KNOWN_WORDS];
};

struct unwound {
	enum rubato_stack_end end;
	u32 count; /* 0 if the task stands in a trampoline that it cannot be led out of */
	u64 frames[RUBATO_USER_STACK_DEPTH];
	struct stack_basis basis;
};

/* The copy's sizes must agree with each other. */
void unwind(const struct rubato_stack_copy *copy, code_finder *find, void *context,
	    struct unwound *stack);

/* Describes the stack to the module, in memory that is the stack's. False if that cannot be done. */
bool unwind_describe(const struct rubato_stack_copy *copy, const struct unwound *stack,
		     struct rubato_know_stack *known);

#endif
