/* SPDX-License-Identifier: MIT */
/*
 * Follows what every process maps, by perf's records of mmap, fork, exec and exit: many have ended
 * before their stacks are stored. It has a thread of its own, and any other may ask.
 */
#ifndef RUBATO_NAMES_PROCESSES_H
#define RUBATO_NAMES_PROCESSES_H

#include "consumer/base/error.h"
#include "consumer/read/symbols/symbols.h"

#define PROCESSES_FOUND_MAX 8

struct processes;

/* A range of a process's addresses that holds code. */
struct code {
	u64 start;
	u64 size;
	u64 offset; /* of `start` in the file */
	u64 file; /* stands for one file's contents, and never for another's; 0 if it has none */
	bool trampoline; /* the kernel's page for uprobes */
};

/* Opens the perf event that tells of one CPU's mappings. It counts nothing, and takes no sample. */
int processes_open_event(u32 cpu);
/* Before the first trace: a function that does the same, for where the kernel refuses us. */
void processes_set_opener(int (*opener)(u32 cpu));

int processes_new(u32 cpus, struct processes **processes, struct error *error);
void processes_free(struct processes *processes);

/* Why it knows only the processes that still run when it is asked: a negative errno, or 0. */
int processes_handicap(const struct processes *processes);

/* Before asking about addresses that were recorded up to now. */
void processes_update(struct processes *processes);

/* What the process had at that address and time, which is the machine's own CLOCK_BOOTTIME. */
bool processes_code(struct processes *processes, s32 local_pid, u64 boot_ns, u64 address,
		    struct code *code);

/* A new descriptor of a code's file, or a negative errno. Its names will be wanted later. */
int processes_open_file(struct processes *processes, u64 file);

/*
 * Adds the mappings that have held the address to `symbols`, and gives them with the objects of
 * that. With `look_again` it reads /proc if it knows none. Returns how many.
 */
int processes_find(struct processes *processes, s32 pid, u64 address, bool look_again,
		   struct symbols *symbols, struct symbol_mapping found[PROCESSES_FOUND_MAX]);

#endif
