/* SPDX-License-Identifier: MIT */
/* One rule in the form that recorders take. */
#ifndef RUBATO_RULES_TABLE_H
#define RUBATO_RULES_TABLE_H

#include "consumer/query/expr/expr.h"
#include "daemon/recorder/recorder.h"

struct table {
	const struct schema_class
		*class; /* whose payload the fields are in; NULL for a selection */
	struct rubato_add_rule rule;
	struct rubato_step steps[RUBATO_STEPS_MAX];
	char globs[RUBATO_GLOBS_MAX];
	const char *fault; /* the first reason that it cannot be sent */
};

void table_init(struct table *table, const struct schema_class *class, enum rubato_action action,
		unsigned int trigger);

/* With `of_other`, a test of the context is of the task that a scheduler event is about. */
struct rubato_operand table_operand(struct table *table, const struct expr_test *test,
				    bool of_other);

/* Each call adds a condition that must hold as well as those before. */
void table_require(struct table *table, const struct expr_program *program, bool of_other);
void table_require_test(struct table *table, const struct expr_test *test, bool of_other);
/* That one of these globs matches, as fnmatch() reads it. */
void table_require_any(struct table *table, enum rubato_source source, char *const *globs,
		       size_t count);

int table_send(struct table *table, struct recorder *recorder, struct error *error);

#endif
