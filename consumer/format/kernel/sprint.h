/* SPDX-License-Identifier: MIT */
/*
 * A sprint converts a run of the commonest records, which tell the roster nothing new and need no
 * record before them. It keeps its place in registers, and gives the ring all its events at once.
 */
#ifndef RUBATO_KERNEL_SPRINT_H
#define RUBATO_KERNEL_SPRINT_H

#include "consumer/format/kernel/converter.h"

/* Lets a sprint take the records of this recipe, which is complete, if it is simple enough. */
void sprint_admit(struct recipe *recipe);

/*
 * Takes records of a little-endian page up to the time `until`, and returns how many. It stops
 * before one that needs converter_take(), or that a task of the process `shunned` has written. The
 * converter must have no `see`, and await no stacks.
 */
u32 sprint_run(struct converter *converter, struct kernel_page *page, u64 until, s32 shunned);

#endif
