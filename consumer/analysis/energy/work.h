/* SPDX-License-Identifier: MIT */
/*
 * Work is what the machine did, in the terms that its energy may depend on. A price for each term
 * turns it into joules, and is known only at the end.
 */
#ifndef RUBATO_ENERGY_WORK_H
#define RUBATO_ENERGY_WORK_H

#include "consumer/model/model.h"

enum term {
	TERM_TIME, /* seconds, whatever the CPUs did */
	TERM_BUSY, /* seconds in which a CPU ran */
	TERM_CYCLES, /* those, times its frequency in GHz */
	TERM_CUBED, /* times the cube of that, since the voltage rises with it */
	TERM_MODEL, /* times its power in the kernel's energy model, in millions of its unit */
	TERM_WAKE_UPS,
	TERM_SHALLOW, /* seconds in an idle state that is not the CPU's deepest */
	TERMS
};

struct work {
	double terms[TERMS];
	double unclocked; /* of the busy seconds, those at a frequency that is not known */
	double unmodelled; /* and those that the energy model has no power for */
};

static inline void work_add(struct work *sum, const struct work *more, double times)
{
	for (int i = 0; i < TERMS; i++)
		sum->terms[i] += more->terms[i] * times;
	sum->unclocked += more->unclocked * times;
	sum->unmodelled += more->unmodelled * times;
}

static inline double work_cost(const struct work *work, const double prices[TERMS])
{
	double cost = 0;

	for (int i = 0; i < TERMS; i++)
		cost += work->terms[i] * prices[i];
	return cost;
}

/* Whether that term covers nearly all of the busy time. */
static inline bool work_has(const struct work *work, enum term term)
{
	double missing = term == TERM_MODEL ? work->unmodelled : work->unclocked;

	return missing <= work->terms[TERM_BUSY] / 50;
}

/* The kernel's energy model, as the trace has stored it. It starts zeroed. */
struct energy_model {
	struct map states; /* by their domain's first CPU and their frequency */
	struct place cpus;
	bool is_read;
	bool is_in_microwatts; /* else it only compares */
};

/* Before the model starts. */
void energy_model_reserve(struct energy_model *energy_model, struct model *model);
void energy_model_release(struct energy_model *energy_model);
/* The work of one second in which the CPU runs at its present speed. */
const struct work *work_per_second(struct energy_model *energy_model, struct model *model,
				   const struct cpu *cpu);

#endif
