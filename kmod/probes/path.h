/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_PATH_H
#define RUBATO_KMOD_PATH_H

#include "kmod/core/event.h"

struct linux_binprm;

#define RUBATO_LATE_PATH_BITS 8
#define RUBATO_LATE_PATHS (1U << RUBATO_LATE_PATH_BITS)

/* The paths of calls in progress that could not be read at entry. */
struct rubato_late_paths {
	atomic_t waiting;
	atomic_t last_ticket;
	struct rubato_late_path {
		const struct task_struct *task; /* NULL if free; only that task uses the rest */
		unsigned long address;
		u32 ticket;
	} table[RUBATO_LATE_PATHS];
};

/* All of these run in a syscall's own task, with preemption off. */

/* Copies a string into RUBATO_PATH_MAX bytes. Returns its size with the NUL, or 0 on a fault. */
u32 rubato_path_read(char *path, unsigned long address);

/* Returns a ticket for reading it when the call ends, or 0 if too many are waiting. */
u32 rubato_path_defer(struct rubato_late_paths *paths, unsigned long address);

/* Writes what this task deferred to `ring`, or forgets it if there is none. */
void rubato_paths_deliver(struct rubato_late_paths *paths, struct rubato_cpu_ring *ring,
			  char *scratch, const struct linux_binprm *exec);

#endif
