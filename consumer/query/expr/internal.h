/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_EXPR_INTERNAL_H
#define RUBATO_EXPR_INTERNAL_H

#include "consumer/query/expr/expr.h"

/* Puts the line and a caret at `at` in front of the error's remedy. Returns its code. */
int expr_point(const char *text, u32 at, struct error *error);

/* The class's field of this name, or else the context's. NULL if neither has one. */
const struct schema_field *expr_find_field(const char *name, const struct schema_class *class,
					   struct expr_test *test);

/* The same for the field that a test is about. */
const struct schema_field *expr_find_subject(const struct expr_node *leaf,
					     const struct schema_class *class,
					     struct expr_test *test);

/* The error of a test that is well formed, and that no value of the field's type passes. */
#define EXPR_NEVER (-ERANGE)

/* Fills in the rest of the test. Returns an outcome, or an error whose place is *at. */
int expr_bind(const struct expr_node *leaf, const struct schema_field *field,
	      struct expr_test *test, u32 *at, struct error *error);

/* These three return the same. The first calls the others, and then settles the parts' jumps. */
int expr_bind_parts(const struct expr_node *leaf, const struct schema_field *field,
		    struct expr_parts *parts, u32 *at, struct error *error);
int expr_bind_integer(const struct expr_node *leaf, const struct schema_field *field, u32 offset,
		      struct expr_parts *parts, u32 *at, struct error *error);
int expr_bind_address(const struct expr_node *leaf, const struct schema_field *field,
		      struct expr_parts *parts, u32 *at, struct error *error);

/* Parts form alternatives. Add those that must all pass, and then accept them. */
struct expr_part *expr_parts_add(struct expr_parts *parts, u32 offset, u8 size);
/* Adds a part about the count of a sequence. */
void expr_parts_need(struct expr_parts *parts, u16 least, u16 most);
void expr_parts_accept(struct expr_parts *parts);

/* What a word means to an integer field. A negative number is in two's complement. */
int expr_literal(const char *word, const struct schema_field *field, u64 *value, bool *negative,
		 struct error *error);

#endif
