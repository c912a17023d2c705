/* SPDX-License-Identifier: MIT */
/*
 * The expressions of --where, --trigger and --around. One is parsed once, and then compiled for
 * each class of event into a table of tests, which the reader and the module both run.
 */
#ifndef RUBATO_EXPR_EXPR_H
#define RUBATO_EXPR_EXPR_H

#include "common/rules.h"
#include "consumer/base/error.h"
#include "consumer/format/schema/schema.h"

#define EXPR_LENGTH_MAX 4096
#define EXPR_DEPTH_MAX 32
#define EXPR_LEAVES_MAX 64
#define EXPR_PARTS_MAX 16
#define GLOB_SPECIAL "*?[\\"

enum expr_kind {
	EXPR_EVENT, /* a leaf: the event's name matches a glob */
	EXPR_TEST, /* a leaf: a field compares to a value */
	EXPR_NOT,
	EXPR_AND,
	EXPR_OR
};

enum expr_relation {
	EXPR_ANY_BIT, /* `field & mask`, and no more */
	EXPR_EQUAL,
	EXPR_UNEQUAL,
	EXPR_LESS,
	EXPR_LESS_OR_EQUAL,
	EXPR_GREATER,
	EXPR_GREATER_OR_EQUAL
};

struct expr_word {
	char *text; /* NULL if there is none */
	u32 at; /* its offset in the expression */
};

struct expr_node {
	enum expr_kind kind;
	struct expr_node *left;
	struct expr_node *right;

	struct expr_word name;
	struct expr_word mask;
	struct expr_word value;
	enum expr_relation relation;
	bool is_indexed;
	u32 index; /* of an array's element; `name` is without it */
	u32 leaf; /* its place in expr.leaves */
};

struct expr {
	char *text;
	struct expr_node *root;
	struct expr_node *leaves[EXPR_LEAVES_MAX];
	u32 leaf_count;
};

/* Every error here is a usage error whose remedy points at the column. */
int expr_parse(const char *text, struct expr **expr, struct error *error);
void expr_free(struct expr *expr);
DEFINE_CLEANUP(struct expr *, expr_free)

/* Refuses a name that none of the classes has, and a test that could hold for none of them. */
int expr_check(const struct expr *expr, const struct schema_class *const *classes, size_t count,
	       struct error *error);

/* A leaf, made exact for one class. */
struct expr_test {
	/* FIELD or STRING with `field`; else CPU, TID, PID, COMM or CGROUP, of the context. */
	enum rubato_source source;
	u32 field;
	bool negated;
	u64 mask; /* an integer passes as in struct rubato_step */
	u64 low;
	u64 span;
	const char *text; /* or else, a text passes if it is this or matches it as a glob */
	const struct expr_node *in_parts; /* or else, see expr_parts_of() */
};

/* A comparison of some of a field's stored bytes, which in a sequence begin with its count. */
struct expr_part {
	u16 offset;
	u8 size; /* they are loaded as an unsigned integer */
	u16 if_true; /* a later part, RUBATO_STEP_ACCEPT or RUBATO_STEP_REJECT */
	u16 if_false;
	u64 mask;
	u64 low;
	u64 span;
};

struct expr_parts {
	u16 count;
	u16 accepted; /* while they are made: where the latest alternative begins */
	bool negated; /* the jumps allow for it */
	struct expr_part items[EXPR_PARTS_MAX];
};

/* For a test that is `in_parts`. The first part runs first. */
void expr_parts_of(const struct expr_test *test, const struct schema_field *field,
		   struct expr_parts *parts);
bool expr_parts_pass(const struct expr_parts *parts, const u8 *bytes, size_t size);

enum expr_outcome {
	EXPR_FALSE,
	EXPR_TRUE,
	EXPR_DEPENDS /* on the test */
};

/* A field that the class lacks, or a value that does not suit it, gives EXPR_FALSE. */
enum expr_outcome expr_resolve(const struct expr_node *leaf, const struct schema_class *class,
			       struct expr_test *test);
bool expr_text_passes(const struct expr_test *test, const char *text);

struct expr_step {
	struct expr_test test; /* never negated */
	u16 if_true; /* a later step, RUBATO_STEP_ACCEPT or RUBATO_STEP_REJECT */
	u16 if_false;
};

/* It refers to its expression's text. */
struct expr_program {
	u16 first; /* 0, or the verdict if there are no steps */
	u16 count;
	struct expr_step steps[EXPR_LEAVES_MAX];
};

typedef enum expr_outcome expr_resolver(const struct expr_node *leaf, const void *context,
					struct expr_test *test);

void expr_compile(const struct expr *expr, const struct schema_class *class,
		  struct expr_program *program);
void expr_compile_with(const struct expr *expr, expr_resolver *resolve, const void *context,
		       struct expr_program *program);

/* For messages: adds " NAME," once, or " ...," when the list is full. */
void field_list_add(char *list, size_t size, const char *name);

#endif
