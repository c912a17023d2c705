/* SPDX-License-Identifier: MIT */
/* From perf's samples to the records and the copies that the module makes: see common/unwind.h. */
#ifndef RUBATO_FTRACE_STACKS_H
#define RUBATO_FTRACE_STACKS_H

#include "common/unwind.h"
#include "consumer/base/map.h"
#include "daemon/recorder/ftrace/ftrace.h"
#include "daemon/recorder/ftrace/rules/tap.h"

#define STACK_RECORDS 3

/* Both stacks of one moment, apart from perf's ring. */
struct stacks {
	u64 time;
	size_t size; /* of it all */
	s32 local_pid;
	struct rubato_stack_record *kernel;
	struct rubato_stack_record *user; /* by frame pointers; empty if the task is no program */
	struct rubato_stack_copy *copy; /* or NULL */
};

/* Starts zeroed, but for `ftrace` and `queue`. */
struct stack_maker {
	struct ftrace *ftrace;
	bool has_origins;
	int queue; /* to the unwinder, or -1 */
	bool is_choked; /* that had no room for the last copy */
	u32 *tickets; /* by CPU */
	size_t bytes; /* in all the stacks that have not been freed */
	struct map tracer_code; /* by address: whether it is perf's own */
	struct rubato_stack_origin origin;
};

/* Returns the descriptor that the unwinder reads. */
int stack_maker_open_queue(struct stack_maker *maker, u32 size);
void stack_maker_release(struct stack_maker *maker);

/* NULL if memory is short. */
struct stacks *stacks_new(struct stack_maker *maker, const struct sample *sample, bool with_user);
void stacks_free(struct stack_maker *maker, struct stacks *stacks);

/*
 * For an event that is about to be written. NULL stands for stacks that perf has dropped, and says
 * so. Returns the number of records, which hold until the next call.
 */
u32 stacks_attach(struct stack_maker *maker, struct stacks *stacks, u32 cpu, s32 pid,
		  struct attachment records[STACK_RECORDS]);

#endif
