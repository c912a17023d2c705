// SPDX-License-Identifier: MIT
/*
 * Least squares, for every set of terms in turn. There are few, and this keeps prices from being
 * negative and leaves out the terms that would only follow the noise.
 */
#include "consumer/analysis/energy/fit.h"

#define STRETCHES_MIN 8
#define EXPLAINED_MIN 0.9
/* Of the CPUs' energy: the standard error that the steady draw may leave in it. */
#define DOUBT_MAX 0.05
/* One more term must lower the squared error by this many times the mean square. */
#define TERM_PENALTY 6
/* Terms that are more alike than this cannot be told apart. */
#define INDEPENDENCE_MIN 1e-9

/* The sums of products of the terms with each other, and in the last column with the joules. */
struct products {
	double sums[TERMS][TERMS + 1];
};

struct solution {
	double prices[TERMS];
	double squared_error;
	double time_spread; /* the variance of time's price, over that of a stretch's error */
};

static void join(struct metered *to, const struct metered *more)
{
	work_add(&to->work, &more->work, 1);
	to->joules += more->joules;
}

static void halve(struct meter_log *log)
{
	for (size_t i = 0; i < log->count; i++) {
		if (i % 2)
			join(&log->stretches[i / 2], &log->stretches[i]);
		else
			log->stretches[i / 2] = log->stretches[i];
	}
	log->count = (log->count + 1) / 2;
	log->halvings++;
}

void meter_log_add(struct meter_log *log, const struct metered *stretch)
{
	if (log->count && log->in_last < 1ULL << log->halvings) {
		join(&log->stretches[log->count - 1], stretch);
		log->in_last++;
		return;
	}
	if (log->count == STRETCHES_MAX)
		halve(log);
	log->stretches[log->count++] = *stretch;
	log->in_last = 1;
}

static struct products multiply(const struct meter_log *log)
{
	struct products products = { 0 };

	for (const struct metered *each = log->stretches; each < log->stretches + log->count;
	     each++) {
		for (int row = 0; row < TERMS; row++) {
			for (int column = 0; column < TERMS; column++)
				products.sums[row][column] += each->work.terms[row] *
							      each->work.terms[column];
			products.sums[row][TERMS] += each->work.terms[row] * each->joules;
		}
	}
	return products;
}

static void eliminate(struct products *system, int pivot)
{
	for (int row = 0; row < TERMS; row++) {
		double factor = system->sums[row][pivot] / system->sums[pivot][pivot];

		for (int column = 0; row != pivot && column <= TERMS; column++)
			system->sums[row][column] -= factor * system->sums[pivot][column];
	}
}

/* Time is eliminated last, so what is left of its pivot is what no other term can stand in for. */
static bool solve(const struct meter_log *log, const struct products *products, unsigned int terms,
		  struct solution *solution)
{
	struct products system = *products;

	*solution = (struct solution){ 0 };
	for (int term = TERMS - 1; term >= 0; term--) {
		if (!(terms & 1U << term))
			continue;
		if (!(system.sums[term][term] > products->sums[term][term] * INDEPENDENCE_MIN))
			return false;
		eliminate(&system, term);
	}
	for (int term = 0; term < TERMS; term++) {
		if (terms & 1U << term)
			solution->prices[term] = system.sums[term][TERMS] / system.sums[term][term];
		if (solution->prices[term] < 0)
			return false;
	}
	solution->time_spread = 1 / system.sums[TERM_TIME][TERM_TIME];
	for (const struct metered *each = log->stretches; each < log->stretches + log->count;
	     each++) {
		double error = each->joules - work_cost(&each->work, solution->prices);

		/* No meter is exact, and rounding must not choose among perfect fits. */
		solution->squared_error += error * error + each->joules * each->joules * 1e-8;
	}
	return true;
}

static bool is_certain(const struct meter_log *log, const struct solution *solution, int count)
{
	double variance = solution->squared_error / (double)(log->count - count);
	struct metered all = { 0 };
	double seconds, doubt;

	for (size_t i = 0; i < log->count; i++)
		join(&all, &log->stretches[i]);
	seconds = all.work.terms[TERM_TIME];
	doubt = DOUBT_MAX * (all.joules - solution->prices[TERM_TIME] * seconds);
	return doubt > 0 && variance * solution->time_spread * seconds * seconds <= doubt * doubt;
}

static double fit_as_it_is(const struct meter_log *log, unsigned int allowed, enum term likely_term,
			   double prices[TERMS])
{
	const unsigned int free_terms = 1U << TERM_TIME | 1U << likely_term;
	const struct products products = multiply(log);
	struct solution steady, best, tried;
	double best_score, explained;
	int best_count = 1;

	if (!solve(log, &products, 1U << TERM_TIME, &steady) || !(steady.squared_error > 0))
		return 0;
	best = steady;
	best_score = steady.squared_error;
	for (unsigned int terms = 1; terms < 1U << TERMS; terms++) {
		int count = __builtin_popcount(terms);
		double score;

		if (!(terms & 1U << TERM_TIME) || terms & ~allowed || 2UL * count > log->count ||
		    !solve(log, &products, terms, &tried))
			continue;
		score = tried.squared_error;
		for (int i = __builtin_popcount(terms & ~free_terms); i; i--)
			score *= 1 + TERM_PENALTY / (double)(log->count - count);
		if (score < best_score) {
			best = tried;
			best_score = score;
			best_count = count;
		}
	}
	explained = 1 - best.squared_error / steady.squared_error;
	if (explained < EXPLAINED_MIN || !is_certain(log, &best, best_count))
		return 0;
	memcpy(prices, best.prices, sizeof(best.prices));
	return explained;
}

/* A battery's gauge lags behind the work, which matters less over longer stretches. */
double fit_prices(struct meter_log *log, unsigned int terms, enum term likely_term,
		  double prices[TERMS])
{
	for (; log->count >= STRETCHES_MIN; halve(log)) {
		double explained = fit_as_it_is(log, terms, likely_term, prices);

		if (explained > 0)
			return explained;
	}
	return 0;
}
