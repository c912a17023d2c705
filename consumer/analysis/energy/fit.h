/* SPDX-License-Identifier: MIT */
/* Finding the prices of work from how a meter's readings rise and fall with it. */
#ifndef RUBATO_ENERGY_FIT_H
#define RUBATO_ENERGY_FIT_H

#include "consumer/analysis/energy/work.h"

#define STRETCHES_MAX 512

/* From one reading of a meter to a later one. */
struct metered {
	struct work work;
	double joules;
};

/* When it is full, neighbours are joined. It starts zeroed. */
struct meter_log {
	struct metered stretches[STRETCHES_MAX];
	size_t count;
	unsigned int halvings;
	u64 in_last; /* how many of those that were added */
};

void meter_log_add(struct meter_log *log, const struct metered *stretch);

/*
 * `terms` has a bit for each that may have a price. `likely_term` is preferred where the readings
 * do not decide. Returns the share of their variance that the prices explain; or 0, if the readings
 * do not tell the CPUs' energy from the rest. It may join stretches.
 */
double fit_prices(struct meter_log *log, unsigned int terms, enum term likely_term,
		  double prices[TERMS]);

#endif
