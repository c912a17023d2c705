/* SPDX-License-Identifier: MIT */
/* A run is the instructions of one symbol or unwind range, decoded one after the other. */
#ifndef RUBATO_CODE_RUN_H
#define RUBATO_CODE_RUN_H

#include "daemon/events/places/code/instruction.h"
#include "daemon/events/places/code/program.h"

struct run {
	char *name; /* empty if it has none */
	u64 start, size;
	struct instruction *instructions;
	size_t count;
};

/* Whether this build knows the instructions of its CPU. */
bool run_can_decode(const struct program *program);

/*
 * Reads the run that holds the address. EOPNOTSUPP: there is no decoder for this CPU. ENOENT: no
 * run holds it. EILSEQ: not all of it is instructions. E2BIG. The caller clears it in any case.
 */
int run_read(struct program *program, u64 address, struct run *run);
void run_clear(struct run *run);

static inline void cleanup_run(struct run *run)
{
	run_clear(run);
}

static inline bool run_holds(const struct run *run, u64 address)
{
	return address - run->start < run->size;
}

/* The instruction that starts there, or NULL. */
struct instruction *run_at(const struct run *run, u64 address);

/* Whether a call or jump goes through a slot, itself or by a linker's stub. */
bool instruction_slot(struct program *program, const struct instruction *instruction,
		      struct program_slot *slot);

#define run_for_each(at, run) \
	for (struct instruction *at = (run)->instructions; at != run_end(run); (at)++)

static inline struct instruction *run_end(const struct run *run)
{
	return run->count ? run->instructions + run->count : run->instructions;
}

#endif
