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

u32 histogram_find(const struct histogram *histogram, u64 place)
{
	u32 i = 0;

	for (u64 seen = 0; i + 1 < histogram->size; i++) {
		seen += histogram->counts[i];
		if (seen >= place)
			break;
	}
	return histogram->first + i;
}

struct report_cell cell_percentile(const struct histogram *histogram, const struct tally *tally,
				   u64 per_mille)
{
	u64 place = histogram_place(tally->count, per_mille);

	if (place == tally->count)
		return cell_if(tally->count, cell_length(tally->max));
	if (!histogram->size)
		return (struct report_cell){ 0 };
	return cell_ns(MIN(histogram_middle(histogram_find(histogram, place)), tally->max.ns),
		       cell_mean(tally).error_ns);
}
