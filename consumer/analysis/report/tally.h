/* SPDX-License-Identifier: MIT */
/* Lengths of time added up, each with how far it can be wrong. All of these start zeroed. */
#ifndef RUBATO_REPORT_TALLY_H
#define RUBATO_REPORT_TALLY_H

#include "consumer/analysis/report/table.h"
#include "consumer/model/intervals.h"

struct length {
	u64 ns;
	u64 error;
};

static inline void length_add(struct length *sum, struct length more)
{
	sum->ns += more.ns;
	sum->error = error_sum(sum->error, more.error);
}

static inline struct report_cell cell_length(struct length length)
{
	return cell_ns(length.ns, length.error);
}

struct tally {
	u64 count;
	struct length total;
	struct length max;
	u64 max_time; /* when the longest ended */
};

static inline void tally_add(struct tally *tally, struct length length, u64 time)
{
	length_add(&tally->total, length);
	if (!tally->count++ || length.ns > tally->max.ns) {
		tally->max = length;
		tally->max_time = time;
	}
}

static inline void tally_merge(struct tally *tally, const struct tally *more)
{
	length_add(&tally->total, more->total);
	if (!tally->count || more->max.ns > tally->max.ns) {
		tally->max = more->max;
		tally->max_time = more->max_time;
	}
	tally->count += more->count;
}

static inline struct report_cell cell_mean(const struct tally *tally)
{
	u64 count = tally->count ?: 1, error = tally->total.error;

	return cell_if(tally->count, cell_ns(tally->total.ns / count,
					     error == UINT64_MAX ? error : error / count));
}

/* clang-format off */
#define TOTAL_COLUMNS { "total_ns", "Total", REPORT_NS }, { "mean_ns", "Mean", REPORT_NS }
#define TOTAL_CELLS(tally) cell_if((tally)->count, cell_length((tally)->total)), cell_mean(tally)
#define LONGEST_COLUMNS { "max_ns", "Longest", REPORT_NS }, { "max_time", "Ended at", REPORT_TIME }
#define LONGEST_CELLS(tally) \
	cell_if((tally)->count, cell_length((tally)->max)), \
	cell_if((tally)->count, cell_number((tally)->max_time))
#define TALLY_COLUMNS TOTAL_COLUMNS, LONGEST_COLUMNS
#define TALLY_CELLS(tally) TOTAL_CELLS(tally), LONGEST_CELLS(tally)
/* clang-format on */

#endif
