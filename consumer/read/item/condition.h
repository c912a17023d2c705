/* SPDX-License-Identifier: MIT */
/* An expression, applied to a trace's events and spans. */
#ifndef RUBATO_ITEM_CONDITION_H
#define RUBATO_ITEM_CONDITION_H

#include "consumer/query/expr/expr.h"
#include "consumer/read/item/item.h"

/* For one thread. */
struct condition;

/* Refuses names and values that no event could match, nor any span of these kinds or its own. */
int condition_check(const struct expr *expr, const struct rubato_trace *trace, unsigned int kinds,
		    struct error *error);
/* A bit for each kind of span that it names. */
unsigned int condition_span_kinds(const struct expr *expr);

/* Refers to both. NULL if memory is short. */
struct condition *condition_new(const struct expr *expr, const struct rubato_trace *trace);
void condition_free(struct condition *condition);
DEFINE_CLEANUP(struct condition *, condition_free)

/* 1, 0 or -ENOMEM. */
int condition_holds(struct condition *condition, const struct rubato_item *event);

/* The integer that a test is about. */
u64 condition_operand(const struct expr_test *test, const struct rubato_item *event);

#endif
