/* SPDX-License-Identifier: MIT */
/* What rota.c keeps, for hindrance.c. */
#ifndef RUBATO_PATH_SLICES_H
#define RUBATO_PATH_SLICES_H

#include "consumer/analysis/path/rota.h"

/* A task, for as long as a slice or the model knows it. */
struct runner {
	struct who who;
	u64 cgroup_id;
	bool of_kernel;
	u32 users;

	/* For one examination. */
	u32 round;
	u64 ns;
	u64 longest_ns;
	const struct slice *longest;
};

/* A stretch in which one task had the CPU, less `stolen`. */
struct slice {
	u64 start;
	u64 end;
	u64 stolen;
	const struct interrupt *interrupt; /* the last that stole from it */
	const struct spot *spot; /* of its one sample, or NULL */
	struct runner *runner; /* NULL for the idle task */
	const char *comm;
	s16 prio;
};

/* The slices that end after that time, in order. */
const struct slice *rota_since(const struct rota *rota, const struct cpu *cpu, u64 time,
			       const struct slice **end);
/* Whether there are at most so many of them. */
bool rota_is_within(const struct rota *rota, const struct cpu *cpu, u64 time, size_t slices);
bool rota_has_idled(const struct rota *rota, const struct cpu *cpu, u64 since);

#endif
