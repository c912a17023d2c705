/* SPDX-License-Identifier: MIT */
/* Finds what a mistyped name was meant to be: start with { .typed = text }, offer every name. */
#ifndef RUBATO_TEXT_NEAREST_H
#define RUBATO_TEXT_NEAREST_H

#include "consumer/base/error.h"

#define NEAREST_NAMES 3

struct nearest {
	const char *typed;
	unsigned int count;
	struct nearest_name {
		char name[128];
		unsigned int distance;
	} best[NEAREST_NAMES];
};

void nearest_offer(struct nearest *nearest, const char *name);
/* Compares `key`, but suggests `name`: an event without its group, say. */
void nearest_offer_as(struct nearest *nearest, const char *key, const char *name);
/* Makes the remedy "did you mean A or B?", or `otherwise`. Returns the error's code. */
int nearest_remedy(const struct nearest *nearest, const char *otherwise, struct error *error);

#endif
