/* SPDX-License-Identifier: MIT */
/* What RAPL and the batteries measured, beside the work that the machine did meanwhile. */
#ifndef RUBATO_ENERGY_METERS_H
#define RUBATO_ENERGY_METERS_H

#include "consumer/analysis/energy/fit.h"

/* The better first. */
enum meter_kind {
	METER_RAPL,
	METER_ENERGY,
	METER_CHARGE,
	METER_POWER,
	METER_CURRENT,
	METER_KINDS
};

struct meter {
	enum meter_kind kind;
	const char *name; /* of its zone or battery */
	u32 id;
	bool is_package;
	struct metered measured; /* the sum of the stretches that count */
	double suspended_joules; /* in those that hold a suspend */
	double other_packages; /* their joules, which the first package's log has too */
	struct meter_log *log; /* or NULL, for one that is not about all the CPUs */

	/* The reading that began the stretch in progress. */
	u64 time; /* or 0 */
	double value;
	bool is_sharp; /* the value was that at just that time */
	bool has_stepped; /* it is not the first */
	u64 suspends;
	struct work work;
};

struct meters {
	struct model *model;
	/* Gives all the work from the window's start up to then. */
	struct work (*work_until)(void *self, u64 time);
	void *self;

	struct map all; /* of struct meter */
	struct map batteries;
	struct meter *first_package;
	bool package_counted; /* its last stretch */
	u64 suspends;
};

/* The caller has set the first three fields. Returns false if the trace has no meter's events. */
bool meters_follow(struct meters *meters);
void meters_release(struct meters *meters);

/* The one to divide among the tasks, or NULL. */
struct meter *meters_best(const struct meters *meters);
/* As in "RAPL" or "battery charge". */
const char *meter_kind_name(enum meter_kind kind);

#endif
