/* SPDX-License-Identifier: MIT */
/*
 * Lengths of time, counted finely enough for percentiles to within 0.4%. It takes 1 KiB for each
 * power of two between its shortest length and its longest.
 */
#ifndef RUBATO_REPORT_HISTOGRAM_H
#define RUBATO_REPORT_HISTOGRAM_H

#include "consumer/analysis/report/tally.h"

#define HISTOGRAM_STEP_BITS 7 /* buckets from one power of two to the next */
#define HISTOGRAM_BUCKETS ((65 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS)

/* Starts zeroed. */
struct histogram {
	u64 *counts; /* of the buckets from `first` on */
	u32 first;
	u32 size;
};

/* For histogram_add() alone. */
int histogram_widen(struct histogram *histogram, u32 bucket);
void histogram_release(struct histogram *histogram);

static inline u32 histogram_bucket(u64 ns)
{
	int shift = MAX(63 - __builtin_clzll(ns | 1) - HISTOGRAM_STEP_BITS, 0);

	return (shift << HISTOGRAM_STEP_BITS) + (ns >> shift);
}

/* A bucket is 2 to the power of this wide. */
static inline u32 histogram_shift(u32 bucket)
{
	return MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
}

static inline u64 histogram_floor(u32 bucket)
{
	u32 shift = histogram_shift(bucket);

	return (u64)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift;
}

static inline u64 histogram_middle(u32 bucket)
{
	return histogram_floor(bucket) + (1ULL << histogram_shift(bucket)) / 2;
}

static inline int histogram_add(struct histogram *histogram, u64 ns, u64 count)
{
	u32 bucket = histogram_bucket(ns);

	if (unlikely(bucket - histogram->first >= histogram->size) &&
	    histogram_widen(histogram, bucket))
		return -ENOMEM;
	histogram->counts[bucket - histogram->first] += count;
	return 0;
}

/* Where a percentile is among so many values in rising order, from 1. */
static inline u64 histogram_place(u64 count, u64 per_mille)
{
	return (count * per_mille + 999) / 1000;
}

/* The bucket of the value at such a place. */
u32 histogram_find(const struct histogram *histogram, u64 place);

/* `tally` has had the same lengths. */
struct report_cell cell_percentile(const struct histogram *histogram, const struct tally *tally,
				   u64 per_mille);

/* clang-format off */
#define PERCENTILE_COLUMNS \
	{ "p50_ns", "Median", REPORT_NS }, \
	{ "p90_ns", "90%", REPORT_NS }, \
	{ "p99_ns", "99%", REPORT_NS }
#define PERCENTILE_CELLS(histogram, tally) \
	cell_percentile(histogram, tally, 500), \
	cell_percentile(histogram, tally, 900), \
	cell_percentile(histogram, tally, 990)

/* A tally's, with the percentiles among them. */
#define SPREAD_COLUMNS TOTAL_COLUMNS, PERCENTILE_COLUMNS, LONGEST_COLUMNS
#define SPREAD_CELLS(histogram, tally) \
	TOTAL_CELLS(tally), PERCENTILE_CELLS(histogram, tally), LONGEST_CELLS(tally)
/* clang-format on */

#endif
