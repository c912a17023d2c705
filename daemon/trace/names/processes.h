/* SPDX-License-Identifier: MIT */
/*
 * Follows what every process maps, since many have ended before their stacks are stored. It has
 * threads of its own, and any other may ask. Times are the machine's own CLOCK_BOOTTIME.
 */
#ifndef RUBATO_NAMES_PROCESSES_H
#define RUBATO_NAMES_PROCESSES_H

#include "consumer/base/error.h"
#include "daemon/trace/names/kernel_code.h"
#include "daemon/trace/names/visit.h"

/* Stands for a file that cannot be reached. */
#define CODE_FILE_LOST (~0ULL)

struct processes;

/* A range of a process's addresses that holds code. */
struct code {
	u64 start;
	u64 size;
	u64 offset; /* of `start` in the file */
	u64 file; /* stands for one file's contents, and never for another's; 0 if it has none */
	bool trampoline; /* the kernel's page for uprobes */
};

/* An address in a stack. */
struct user_address {
	s32 pid;
	s32 local_pid; /* in the recorder's PID namespace, or 0 */
	u64 address;
};

/* The caller frees it even after a failure. */
int processes_new(u32 cpus, struct processes **processes, struct error *error);
void processes_free(struct processes *processes);

/* Why it knows only the processes that still run when it is asked: a negative errno, or 0. */
int processes_handicap(const struct processes *processes);

/* Before asking about addresses that were recorded up to now. */
void processes_update(struct processes *processes);

struct kernel_code *processes_kernel_code(const struct processes *processes);

/* For the unwinder, one thread at a time */

/* What the process had at that address and time. */
bool processes_code(struct processes *processes, s32 local_pid, u64 time, u64 address,
		    struct code *code);
int processes_read_file(struct processes *processes, u64 file, const struct file_reader *reader,
			void **result);
/* A stack has this offset of a code's file. Its name is read now, while the file is still there. */
void processes_want_name(struct processes *processes, u64 file, u64 offset);

/* Whether the process is known to have had code there, at any time. */
bool processes_had_code(struct processes *processes, s32 local_pid, u64 address);

/* For storing names: want some addresses, catch up, and then describe each */

int processes_want(struct processes *processes, const struct user_address *at);
void processes_catch_up(struct processes *processes);
/*
 * Adds every mapping that has held the address, and the function there. Returns 1 if it is in code
 * that was made at run time and has no name yet, or else 0 or -ENOMEM.
 */
int processes_describe(struct processes *processes, const struct user_address *at,
		       struct symbols *symbols);

#endif
