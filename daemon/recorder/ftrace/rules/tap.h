/* SPDX-License-Identifier: MIT */
/*
 * A tap is a ring of perf's on each CPU, and the events that put samples into it. Unlike ftrace,
 * perf copies the top of a user stack, so programs need no frame pointers.
 */
#ifndef RUBATO_FTRACE_TAP_H
#define RUBATO_FTRACE_TAP_H

#include "consumer/base/cpu_list.h"
#include "consumer/format/kernel/page.h"
#include "daemon/base/perf.h"

/* It points into the tap, until the next call. */
struct sample {
	u32 cpu;
	u64 time; /* CLOCK_BOOTTIME */
	u64 lost; /* if not 0, so many samples are missing here, and the rest is unset */

	u64 ip;
	s32 local_pid; /* in the recorder's namespace */
	s32 tid;
	const u64 *chain; /* with perf's PERF_CONTEXT_* among the addresses */
	u32 chain_count;
	const u8 *record; /* of a tracepoint, as ftrace has it */
	u32 record_size;
	u64 abi; /* PERF_SAMPLE_REGS_ABI_* */
	const u64 *registers; /* those of PERF_REGISTERS, unless it has no ABI */
	const u8 *stack;
	u32 stack_size;
};

/* The number of its tracepoint in tracefs. */
static inline u16 sample_type(const struct sample *sample)
{
	return ((const struct kernel_common *)sample->record)->type;
}

struct tap;

struct tap_config {
	enum perf_kind kind;
	u32 stack_size;
	u32 cpus; /* the highest possible number, plus one */
	const struct cpu_list *only; /* NULL or empty for all */
	int epoll; /* gets the rings' descriptors */
};

/* NULL if memory is short. */
struct tap *tap_new(const struct tap_config *config);
void tap_free(struct tap *tap);

/* `value` is that of a perf_request. The filter, in ftrace's syntax, may be NULL and is kept. */
int tap_add(struct tap *tap, u32 value, const char *filter);
/* It takes samples only between these two. */
void tap_start(struct tap *tap);
void tap_stop(struct tap *tap);
/* Follows CPUs that have come or gone, and the clocks after a suspend. */
void tap_tend(struct tap *tap);

/* Takes the earliest sample of all CPUs, if it is no later than `until`. */
const struct sample *tap_next(struct tap *tap, u64 until);
/* Finds one of a tracepoint and a task among a CPU's next few, and leaves it there. Or NULL. */
const struct sample *tap_peek(struct tap *tap, u32 cpu, u16 type, s32 tid);
/* Once it is stopped and empty: the lost samples that a CPU's ring has had no room to tell of. */
u64 tap_take_untold(struct tap *tap, u32 cpu);

#endif
