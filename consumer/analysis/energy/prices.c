// SPDX-License-Identifier: MIT
#include "consumer/analysis/energy/prices.h"

#define COVERED_MIN 0.98

static enum term best_weight(const struct work *all)
{
	if (all->terms[TERM_MODEL] > 0 && work_has(all, TERM_MODEL))
		return TERM_MODEL;
	if (all->terms[TERM_CYCLES] > 0 && work_has(all, TERM_CYCLES))
		return TERM_CYCLES;
	return TERM_BUSY;
}

static unsigned int known_terms(enum term weight)
{
	unsigned int terms = (1U << TERMS) - 1;

	if (weight != TERM_MODEL)
		terms &= ~(1U << TERM_MODEL);
	if (weight == TERM_BUSY)
		terms &= ~(1U << TERM_CYCLES | 1U << TERM_CUBED);
	return terms;
}

/* With no fit: `joules` were measured for that work. */
static void price_by_total(struct prices *prices, const struct work *work, double joules)
{
	double left = joules - work->terms[TERM_MODEL];

	if (prices->pricing == PRICED_BY_MODEL && left > 0 && work->terms[TERM_TIME] > 0) {
		prices->pricing = PRICED_BY_MODEL_IN_METER;
		prices->of[TERM_TIME] = left / work->terms[TERM_TIME];
		return;
	}
	prices->pricing = PRICED_BY_SPREADING;
}

struct prices prices_find(const struct work *all, const struct energy_model *energy_model,
			  struct meter *meter)
{
	struct prices unmetered = { .weight = best_weight(all) }, prices;
	const struct work *work;
	double joules, cost;

	unmetered.of[unmetered.weight] = 1;
	if (unmetered.weight == TERM_MODEL && energy_model->is_in_microwatts)
		unmetered.pricing = PRICED_BY_MODEL;
	if (!meter)
		return unmetered;

	prices = unmetered;
	prices.meter = meter;
	prices.is_measured = meter->measured.work.terms[TERM_TIME] >=
			     all->terms[TERM_TIME] * COVERED_MIN;
	work = prices.is_measured ? all : &meter->measured.work;
	joules = meter->measured.joules + meter->other_packages;
	prices.explained = fit_prices(meter->log, known_terms(prices.weight), prices.weight,
				      prices.of);
	if (prices.explained > 0)
		prices.pricing = PRICED_BY_FIT;
	else
		price_by_total(&prices, work, joules);

	cost = work_cost(work, prices.of);
	if (!(cost > 0))
		return unmetered;
	for (int i = 0; i < TERMS; i++)
		prices.of[i] *= joules / cost;
	return prices;
}
