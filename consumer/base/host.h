/* SPDX-License-Identifier: MIT */
/* What Rubato asks of the system that it runs on. */
#ifndef RUBATO_BASE_HOST_H
#define RUBATO_BASE_HOST_H

#include <pthread.h>

#include "consumer/base/cpu_list.h"

#define HOST_BOOT_ID_SIZE 37

/* Empty if /proc does not say. */
void host_boot_id(char id[HOST_BOOT_ID_SIZE]);

/* Whether execvp() would find something to run: -ENOENT or -EACCES if not. */
int host_check_program(const char *name, struct error *error);

/*
 * Starts a program with these as its standard input, -1 for none, and output. It has a session of
 * its own, so the Ctrl-C that ends a recording does not cut its work short.
 */
int host_spawn(char *const *argv, int in, int out, pid_t *pid);

/*
 * Keeps the calling thread, and those that it starts, off isolated CPUs and then to the `wanted`
 * ones, which may be NULL. It only narrows the thread's affinity, and skips a step that would
 * leave no CPU. `before` gets what host_restore_cpus() needs.
 */
void host_narrow_cpus(const struct cpu_list *wanted, struct cpu_list *before);
void host_restore_cpus(const struct cpu_list *before);

/* With a small stack and every signal blocked, and off isolated CPUs. */
int host_start_thread(pthread_t *thread, void *(*run)(void *), void *argument, struct error *error);

#endif
