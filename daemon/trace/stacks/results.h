/* SPDX-License-Identifier: MIT */
/*
 * Unwound stacks by their tickets, until the packets that hold those are stored. In a flight
 * recorder that may be never, so the oldest make way. For one thread at a time.
 */
#ifndef RUBATO_STACKS_RESULTS_H
#define RUBATO_STACKS_RESULTS_H

#include "consumer/read/unwind/unwind.h"
#include "daemon/trace/stacks/unwinder.h"

struct results;

/* It keeps up to `count_max` for each CPU, whose frames take up to `bytes_max` in all. */
struct results *results_new(u32 cpus, u32 count_max, size_t bytes_max);
void results_free(struct results *results);

/* Each CPU's come in order. */
void results_add(struct results *results, u32 cpu, u32 ticket, const struct unwound *stack);
/* Whether this ticket's turn has yet to come. */
bool results_await(const struct results *results, u32 cpu, u32 ticket);
bool results_get(const struct results *results, u32 cpu, u32 ticket, struct user_stack *stack);
void results_drop_before(struct results *results, u32 cpu, u32 ticket);

#endif
