/* SPDX-License-Identifier: MIT */
/* What an instruction does to the flow of control, on x86-64 and arm64. */
#ifndef RUBATO_CODE_INSTRUCTION_H
#define RUBATO_CODE_INSTRUCTION_H

#include "common/types.h"

#define CASES_MAX 65536 /* of a switch */

enum flow {
	FLOW_ON, /* to the next instruction */
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* a jump with a condition */
	FLOW_RETURN,
	FLOW_TRAP,
};

struct instruction {
	u64 address;
	u64 target; /* of a direct call, jump or branch; else 0 */
	u64 slot; /* the fixed address at which an indirect one finds its target; else 0 */
	u64 data; /* a fixed address that it reads or computes; else 0 */
	struct jump_table {
		u64 address; /* 0 if that is not known */
		u32 count; /* likewise */
		u8 entry_size; /* 4: a distance from the table; 8: an address */
	} table;
	enum flow flow;
	u8 size;
	bool is_switch; /* an indirect jump whose target is a sum, as no function's is */
	bool frees_stack;
	bool takes_no_probe; /* the kernel cannot step over it */

	/* The decoders leave these to body.c. */
	bool leaves; /* a jump or branch that may go out of the function */
	bool is_reached;
};

/* What earlier instructions of a run have left in the registers. Starts zeroed. */
struct decoder {
	u64 addresses[32]; /* the last fixed one that each was given */
	u32 sums; /* a bit for each that holds a sum */
	u32 compared, bound; /* the cases that a check of an index allows */
	u64 slot;
	struct jump_table table;
};

/* `instruction` is zeroed but for its address. Returns false if the bytes are none. */
typedef bool decode_fn(struct decoder *decoder, const u8 *bytes, size_t size,
		       struct instruction *instruction);
decode_fn x86_decode, arm64_decode;

#endif
