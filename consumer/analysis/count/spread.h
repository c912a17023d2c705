/* SPDX-License-Identifier: MIT */
/*
 * The values of one field in one group: their sum, ends and percentiles. A few are kept as they
 * are, and more in the report's histogram. The result does not depend on their order.
 */
#ifndef RUBATO_COUNT_SPREAD_H
#define RUBATO_COUNT_SPREAD_H

#include "consumer/analysis/report/histogram.h"

#define SPREAD_EXACT 128 /* values of each sign */

/* Any integer of 64 bits, signed or not. */
struct amount {
	u64 size;
	bool negative;
};

/* The sizes of the values of one sign. */
struct spread_side {
	u64 count;
	u64 sum;
	u64 carry; /* the sum's upper half */
	u64 least;
	u64 most;
	u64 *few; /* all of them, until there is a histogram */
	struct histogram histogram;
	u8 *uneven; /* a bit for each bucket with a value above its floor; NULL with no histogram */
};

/* Starts zeroed. */
struct spread {
	struct spread_side above; /* and 0 */
	struct spread_side *below; /* or NULL */
};

int spread_add(struct spread *spread, struct amount value);
int spread_merge(struct spread *spread, const struct spread *more);
void spread_release(struct spread *spread);
size_t spread_memory(const struct spread *spread);

u64 spread_count(const struct spread *spread);

/* The rest need a value or more. */

/* Returns whether it fits in *exact. */
bool spread_sum(const struct spread *spread, struct amount *exact, double *nearly);
/* The least value that so large a part of all do not exceed. 0 and 1,000 give the exact ends. */
struct amount spread_percentile(const struct spread *spread, u64 per_mille);

/* Rank 0 holds zero, rank N the values from 2^(N-1) to 2^N - 1, and rank -N their negatives. */
#define SPREAD_RANKS 64
/* `counts` is by rank + SPREAD_RANKS. */
void spread_ranks(const struct spread *spread, u64 counts[2 * SPREAD_RANKS + 1]);

#endif
