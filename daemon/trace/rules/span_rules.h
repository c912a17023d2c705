/* SPDX-License-Identifier: MIT */
/* A trigger on a span, as rules for the events at its ends. */
#ifndef RUBATO_RULES_SPAN_RULES_H
#define RUBATO_RULES_SPAN_RULES_H

#include "consumer/query/span/shapes.h"
#include "daemon/recorder/recorder.h"

/* The tests of a beginning are carried to the end as one bit each. */
#define SPAN_TRIGGER_TESTS_MAX 32

struct span_trigger {
	const struct expr *expr;
	enum span_kind_id kind;
	unsigned int number;
	bool selected_only; /* the waiting task must pass the task filters */
};

int span_rules_send(const struct span_trigger *trigger, const struct span_shapes *shapes,
		    struct recorder *recorder, struct error *error);

#endif
