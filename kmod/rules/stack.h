/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_STACK_H
#define RUBATO_KMOD_STACK_H

#include "common/bridge.h"
#include "kmod/core/event.h"

#define RUBATO_STACK_RECORDS 2

/* With trace->lock held. */
int rubato_stacks_prepare(struct rubato_trace *trace);

/*
 * Adds a record for each stack that `flags` asks for and that is not empty; returns how many.
 * `regs` says where the event really happened, if that is known. Preemption must be off from here
 * to rubato_stacks_done(), which is due once the records are written.
 */
unsigned int rubato_stacks_take(struct rubato_trace *trace, u32 flags, struct pt_regs *regs,
				struct rubato_record *records);
void rubato_stacks_done(struct rubato_trace *trace);

int rubato_stack_name_address(const struct rubato_name_address *request);

#endif
