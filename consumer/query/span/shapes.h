/* SPDX-License-Identifier: MIT */
/*
 * The spans that one schema's events can form. Each pair of a beginning and an ending class gets a
 * class of its own: `duration`, the stem if the kind has one, the beginning's fields, and then the
 * end's. Of those, one that repeats a key or the waiter's name is left out, and one whose name a
 * beginning has too gets "end_" in front. A syscall's exit also pairs with itself, for a call that
 * was refused before its entry.
 */
#ifndef RUBATO_SPAN_SHAPES_H
#define RUBATO_SPAN_SHAPES_H

#include "consumer/query/expr/expr.h"
#include "consumer/query/span/kinds.h"

enum span_side {
	SPAN_FROM_DURATION,
	SPAN_FROM_STEM,
	SPAN_FROM_BEGIN,
	SPAN_FROM_END
};

struct span_origin {
	enum span_side side;
	u32 field; /* in that side's class */
};

#define SPAN_STEM_SIZE 64
/* Every schema has this one, of `duration`, `value`, `name` and `unit`. It has only a class. */
#define SPAN_COUNTER_SHAPE 0

struct span_shape {
	enum span_kind_id kind;
	const struct schema_class
		*class; /* its id is RUBATO_ID_FIRST_FREE + its place in `shapes` */
	const struct schema_class *begin;
	const struct schema_class *end;
	struct span_origin *origins; /* by field of `class` */
	char stem[SPAN_STEM_SIZE];
};

/* An edge, for one class. */
struct span_link {
	enum span_kind_id kind;
	const struct span_edge *edge;
	const struct schema_class *class;
	struct expr_test key[2]; /* the source and field alone; a missing one has no source */
	const struct expr *condition; /* or NULL */
	u32 first_shape; /* of those that an ending class is in; they follow each other */
	u32 shape_count;
};

struct span_shapes {
	struct span_shape *shapes;
	size_t count;
	struct span_link
		*links; /* by class; for one class by kind, then in the order of the edges */
	size_t link_count;

	struct schema *schema;
	struct expr *conditions[SPAN_KINDS][SPAN_EDGES_MAX];
};

/* The result refers to the schema. It needs clearing, from zeroes, even after a failure. */
int span_shapes_build(struct span_shapes *shapes, const struct schema *schema);
void span_shapes_clear(struct span_shapes *shapes);

#endif
