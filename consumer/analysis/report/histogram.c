// SPDX-License-Identifier: MIT
#include "consumer/analysis/report/histogram.h"

#define STEPS (1U << HISTOGRAM_STEP_BITS)

int histogram_widen(struct histogram *histogram, u32 bucket)
{
	u32 first = bucket - bucket % STEPS, end = first + STEPS;
	u64 *counts;

	if (histogram->size) {
		first = MIN(first, histogram->first);
		end = MAX(end, histogram->first + histogram->size);
	}
	counts = calloc(end - first, sizeof(*counts));
	if (!counts)
		return -ENOMEM;
	if (histogram->size)
		memcpy(counts + (histogram->first - first), histogram->counts,
		       histogram->size * sizeof(*counts));
	free(histogram->counts);
	*histogram = (struct histogram){ counts, first, end - first };
	return 0;
}

void histogram_release(struct histogram *histogram)
{
	free(histogram->counts);
}

static u64 bucket_middle(u32 bucket)
{
	u32 shift = MAX(bucket / STEPS, 1) - 1;

	return ((u64)(bucket - shift * STEPS) << shift) + (1ULL << shift) / 2;
}

struct report_cell cell_percentile(const struct histogram *histogram, const struct tally *tally,
				   u64 per_mille)
{
	u64 rank = (tally->count * per_mille + 999) / 1000, seen = 0;

	if (rank == tally->count)
		return cell_if(tally->count, cell_length(tally->max));
	for (u32 i = 0; i < histogram->size; i++) {
		seen += histogram->counts[i];
		if (seen >= rank)
			return cell_ns(MIN(bucket_middle(histogram->first + i), tally->max.ns),
				       cell_mean(tally).error_ns);
	}
	return (struct report_cell){ 0 };
}
