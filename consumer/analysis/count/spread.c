// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/spread.h"

#include "consumer/base/array.h"

#define UNEVEN_SIZE (HISTOGRAM_BUCKETS / NBBY)

static inline int add_to_histogram(struct spread_side *side, u64 size)
{
	u32 bucket = histogram_bucket(size);

	if (size != histogram_floor(bucket))
		setbit(side->uneven, bucket);
	return histogram_add(&side->histogram, size, 1);
}

static int make_histogram(struct spread_side *side)
{
	CLEANUP(free) u64 *few = NULL;

	side->uneven = calloc(1, UNEVEN_SIZE);
	if (!side->uneven)
		return -ENOMEM;
	few = TAKE(side->few);
	for (u64 i = 0; i < side->count; i++)
		if (add_to_histogram(side, few[i]))
			return -ENOMEM;
	return 0;
}

/* They stay in order, so that nothing needs sorting later. */
static int add_to_few(struct spread_side *side, u64 size)
{
	u64 at = side->count;

	if (array_grow(&side->few, side->count, sizeof(*side->few)))
		return -ENOMEM;
	for (; at && side->few[at - 1] > size; at--)
		side->few[at] = side->few[at - 1];
	side->few[at] = size;
	return 0;
}

static inline void add_totals(struct spread_side *side, u64 count, u64 sum, u64 least, u64 most)
{
	side->least = side->count ? MIN(side->least, least) : least;
	side->most = MAX(side->most, most);
	side->carry += __builtin_add_overflow(side->sum, sum, &side->sum);
	side->count += count;
}

static inline int side_add(struct spread_side *side, u64 size)
{
	if (unlikely(side->count == SPREAD_EXACT) && !side->uneven && make_histogram(side))
		return -ENOMEM;
	if (likely(side->uneven) ? add_to_histogram(side, size) : add_to_few(side, size))
		return -ENOMEM;
	add_totals(side, 1, size, size, size);
	return 0;
}

static struct spread_side *get_below(struct spread *spread)
{
	if (!spread->below)
		spread->below = calloc(1, sizeof(*spread->below));
	return spread->below;
}

int spread_add(struct spread *spread, struct amount value)
{
	struct spread_side *side = unlikely(value.negative) ? get_below(spread) : &spread->above;

	return side ? side_add(side, value.size) : -ENOMEM;
}

static int side_merge(struct spread_side *side, const struct spread_side *more)
{
	const struct histogram *histogram = &more->histogram;

	if (!more->uneven) {
		for (u64 i = 0; i < more->count; i++)
			if (side_add(side, more->few[i]))
				return -ENOMEM;
		return 0;
	}
	if (!side->uneven && make_histogram(side))
		return -ENOMEM;
	for (u32 i = 0; i < histogram->size; i++) {
		u64 floor = histogram_floor(histogram->first + i);

		if (histogram->counts[i] &&
		    histogram_add(&side->histogram, floor, histogram->counts[i]))
			return -ENOMEM;
	}
	for (size_t i = 0; i < UNEVEN_SIZE; i++)
		side->uneven[i] |= more->uneven[i];
	add_totals(side, more->count, more->sum, more->least, more->most);
	side->carry += more->carry;
	return 0;
}

int spread_merge(struct spread *spread, const struct spread *more)
{
	if (more->below && (!get_below(spread) || side_merge(spread->below, more->below)))
		return -ENOMEM;
	return side_merge(&spread->above, &more->above);
}

static void side_release(struct spread_side *side)
{
	free(side->few);
	free(side->uneven);
	histogram_release(&side->histogram);
}

void spread_release(struct spread *spread)
{
	side_release(&spread->above);
	if (spread->below)
		side_release(spread->below);
	free(spread->below);
}

static size_t side_memory(const struct spread_side *side)
{
	if (side->uneven)
		return UNEVEN_SIZE + side->histogram.size * sizeof(u64);
	return 2 * side->count * sizeof(u64);
}

size_t spread_memory(const struct spread *spread)
{
	return side_memory(&spread->above) + (spread->below ? side_memory(spread->below) : 0);
}

/* Figures */

static const struct spread_side *below_of(const struct spread *spread)
{
	static const struct spread_side none;

	return spread->below ? spread->below : &none;
}

u64 spread_count(const struct spread *spread)
{
	return spread->above.count + below_of(spread)->count;
}

bool spread_sum(const struct spread *spread, struct amount *exact, double *nearly)
{
	const struct spread_side *above = &spread->above, *below = below_of(spread);
	bool negative = above->carry != below->carry ? above->carry < below->carry :
						       above->sum < below->sum;
	const struct spread_side *larger = negative ? below : above;
	const struct spread_side *smaller = negative ? above : below;
	u64 carry = larger->carry - smaller->carry - (larger->sum < smaller->sum);

	*exact = (struct amount){ larger->sum - smaller->sum, negative };
	*nearly = ((double)carry * 0x1p64 + (double)exact->size) * (negative ? -1 : 1);
	return !carry && (!negative || exact->size <= 1ULL << 63);
}

/* The size at this place in rising order, from 1. */
static u64 side_at(const struct spread_side *side, u64 place)
{
	u32 bucket;

	if (!side->uneven)
		return side->few[place - 1];
	if (place == 1)
		return side->least;
	if (place == side->count)
		return side->most;
	bucket = histogram_find(&side->histogram, place);
	/* So the usual sizes, such as 4,096, come out as they are. */
	if (isclr(side->uneven, bucket))
		return histogram_floor(bucket);
	return MAX(MIN(histogram_middle(bucket), side->most), side->least);
}

struct amount spread_percentile(const struct spread *spread, u64 per_mille)
{
	u64 place = MAX(histogram_place(spread_count(spread), per_mille), 1);
	const struct spread_side *below = below_of(spread);

	if (place <= below->count)
		return (struct amount){ side_at(below, below->count + 1 - place), true };
	return (struct amount){ side_at(&spread->above, place - below->count) };
}

static ptrdiff_t rank_of(u64 size)
{
	return size ? 64 - __builtin_clzll(size) : 0;
}

static void side_ranks(const struct spread_side *side, int sign, u64 *zero)
{
	const struct histogram *histogram = &side->histogram;

	for (u64 i = 0; !side->uneven && i < side->count; i++)
		zero[sign * rank_of(side->few[i])]++;
	for (u32 i = 0; i < histogram->size; i++)
		zero[sign * rank_of(histogram_floor(histogram->first + i))] += histogram->counts[i];
}

void spread_ranks(const struct spread *spread, u64 counts[2 * SPREAD_RANKS + 1])
{
	memset(counts, 0, (2 * SPREAD_RANKS + 1) * sizeof(*counts));
	side_ranks(&spread->above, 1, counts + SPREAD_RANKS);
	side_ranks(below_of(spread), -1, counts + SPREAD_RANKS);
}
