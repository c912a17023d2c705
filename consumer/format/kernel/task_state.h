/* SPDX-License-Identifier: MIT */
/* sched_switch's prev_state as Rubato stores it, which is as Linux has reported it since 4.14. */
#ifndef RUBATO_KERNEL_TASK_STATE_H
#define RUBATO_KERNEL_TASK_STATE_H

#include "common/types.h"

#define TASK_STATE_PREEMPTED 0x100
#define TASK_STATE_GONE 0x30 /* X or Z */
/* By bit, until then. Linux 3.9 added the P, 4.2 the N, and 4.8 the n. */
#define TASK_STATE_OLD_LETTERS "SDTtXZxKWPNn"

/* Whether a kernel can report this number since then. */
static inline bool task_state_is_reported(u64 number)
{
	return number <= TASK_STATE_PREEMPTED && !(number & (number - 1));
}

/* From what any kernel prints, such as "S", "R+" or "D|K". */
u16 task_state_of_letters(const char *letters, size_t length);

/* `letters` has the kernel's letter for each bit from the lowest. A higher bit means preempted. */
u16 task_state_of_bits(u64 bits, const char *letters);

#endif
