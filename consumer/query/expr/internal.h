/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_EXPR_INTERNAL_H
#define RUBATO_EXPR_INTERNAL_H

#include "consumer/query/expr/expr.h"

/* Puts the line and a caret at `at` in front of the error's remedy. Returns its code. */
int expr_point(const char *text, u32 at, struct error *error);

/* The class's field of this name, or else the context's. NULL if neither has one. */
const struct schema_field *expr_find_field(const char *name, const struct schema_class *class,
					   struct expr_test *test);

/* Fills in the rest of the test. Returns an outcome, or an error whose place is *at. */
int expr_bind(const struct expr_node *leaf, const struct schema_field *field,
	      struct expr_test *test, u32 *at, struct error *error);

/* What a word means to an integer field. A negative number is in two's complement. */
int expr_literal(const char *word, const struct schema_field *field, u64 *value, bool *negative,
		 struct error *error);

#endif
