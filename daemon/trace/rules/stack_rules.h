/* SPDX-License-Identifier: MIT */
/* What --stacks and --long-wait mean: which events get stacks, and which waits. */
#ifndef RUBATO_RULES_STACK_RULES_H
#define RUBATO_RULES_STACK_RULES_H

#include "consumer/format/schema/pattern.h"
#include "daemon/trace/rules/rules.h"

/* Starts zeroed. */
struct stack_rules {
	struct pattern_list typed; /* globs of events */
	struct pattern_list beginnings; /* of spans. A machine may lack some of these */
	struct waits_request waits;
};

/* Adds to `events`, which holds those of -e, the ones that these stacks need. */
int stack_rules_parse(struct stack_rules *stacks, const struct rule_options *options,
		      struct pattern_list *events, struct error *error);
void stack_rules_clear(struct stack_rules *stacks);

/* Whether each glob that was typed matches one of the classes. */
int stack_rules_check(const struct stack_rules *stacks, const struct schema_class **classes,
		      size_t count, struct error *error);
bool stack_rules_want(const struct stack_rules *stacks, const struct schema_class *class);

#endif
