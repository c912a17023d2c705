/* SPDX-License-Identifier: MIT */
/* What each term of work costs, by the best source that the trace has. */
#ifndef RUBATO_ENERGY_PRICES_H
#define RUBATO_ENERGY_PRICES_H

#include "consumer/analysis/energy/meters.h"

enum pricing {
	PRICED_IN_SHARES, /* there are no joules */
	PRICED_BY_MODEL, /* the kernel's, with no meter */
	PRICED_BY_MODEL_IN_METER, /* and what the meter shows beyond it is the rest of the machine */
	PRICED_BY_SPREADING, /* all that the meter shows goes to the work */
	PRICED_BY_FIT
};

struct prices {
	enum pricing pricing;
	double of[TERMS];
	enum term weight; /* the term that says most about a task's energy */
	const struct meter *meter; /* or NULL */
	bool is_measured; /* the meter covers the whole window, and the costs add up to its joules */
	double explained; /* by a fit */
};

/* The meter may be NULL. */
struct prices prices_find(const struct work *all, const struct energy_model *energy_model,
			  struct meter *meter);

#endif
