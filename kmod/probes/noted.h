/* SPDX-License-Identifier: GPL-2.0-only */
/* A number for each call in progress that will have lost it by its exit, such as its own. */
#ifndef RUBATO_KMOD_NOTED_H
#define RUBATO_KMOD_NOTED_H

#include <linux/hash.h>
#include <linux/sched.h>

#define RUBATO_NOTED_BITS 10
#define RUBATO_NOTED_CALLS (1U << RUBATO_NOTED_BITS)
#define RUBATO_NOTED_REACH 16 /* entries that a task may use, from the one that it hashes to */

struct rubato_noted_call {
	const struct task_struct *task; /* NULL if free; only that task uses the rest */
	u16 number;
	bool compat;
};

static inline struct rubato_noted_call *rubato_noted_entry(struct rubato_noted_call *table,
							   unsigned int i)
{
	return &table[(hash_ptr(current, RUBATO_NOTED_BITS) + i) % RUBATO_NOTED_CALLS];
}

/* If there is no room, the exit will have the number that the kernel gives it. */
static inline void rubato_call_note(struct rubato_noted_call *table, long number, bool compat)
{
	for (unsigned int i = 0; i < RUBATO_NOTED_REACH; i++) {
		struct rubato_noted_call *call = rubato_noted_entry(table, i);

		if (READ_ONCE(call->task) || cmpxchg(&call->task, NULL, current))
			continue;
		call->number = number;
		call->compat = compat;
		return;
	}
}

/* Leaves both as they are if this task has noted nothing. */
static inline void rubato_call_recall(struct rubato_noted_call *table, long *number, bool *compat)
{
	for (unsigned int i = 0; i < RUBATO_NOTED_REACH; i++) {
		struct rubato_noted_call *call = rubato_noted_entry(table, i);

		if (READ_ONCE(call->task) != current)
			continue;
		*number = call->number;
		*compat = call->compat;
		/* We are done with the entry. Pairs with the cmpxchg() in rubato_call_note(). */
		smp_store_release(&call->task, NULL);
		return;
	}
}

#endif
