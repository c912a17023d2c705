/* SPDX-License-Identifier: MIT */
/* The stacks of a task that has slept since before the trace, and so has had no sample, from /proc. */
#ifndef RUBATO_FTRACE_SLEEPERS_H
#define RUBATO_FTRACE_SLEEPERS_H

#include "common/stack.h"
#include "daemon/base/errand.h"
#include "daemon/recorder/ftrace/kallsyms.h"
#include "daemon/recorder/ftrace/rules/tap.h"

#define SLEEPER_STACK_SIZE (16 << 10)

struct thread_id {
	s32 tid;
	s32 pid;
};

struct sleeper {
	struct errand errand;
	struct thread_id id;
	bool is_asleep;
	bool is_blocked;
	struct sample sample; /* as perf would have taken it */

	char kernel_text[4096];
	u64 chain[RUBATO_STACK_DEPTH + 3];
	u64 registers[64];
	u8 stack[SLEEPER_STACK_SIZE];
};

/* Every thread from that tid on, in order. The caller frees them. Returns how many, or -ENOMEM. */
int sleepers_list(s32 first, struct thread_id **threads);

/* NULL unless it is asleep, and is no kernel thread that awaits work. The caller frees it. */
struct sleeper *sleeper_read(struct thread_id id, struct kallsyms *kallsyms);

#endif
