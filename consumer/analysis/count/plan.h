/* SPDX-License-Identifier: MIT */
/* How a counter reads one class of events. */
#ifndef RUBATO_COUNT_PLAN_H
#define RUBATO_COUNT_PLAN_H

#include "consumer/analysis/count/question.h"

#define SHORT_STEPS 2

/* An event's raw bytes are a word for its type and setting, and then a step for each field. */
struct step {
	bool is_number; /* at a fixed offset; else it takes a whole cell */
	struct term_place place;
	struct schema_field field; /* a copy, to be near */
};

struct plan {
	/* With few steps, and only numbers: the word of the payload that ends with each. */
	bool is_short;
	s32 offsets[SHORT_STEPS];
	u64 masks[SHORT_STEPS];

	bool has_value;
	struct step value;
	u32 step_count;
	struct step steps[]; /* the type and the setting tell the other fields */
};

/* One allocation, for free(). NULL if memory is short. */
struct plan *plan_new(const struct question *question, const struct schema_class *class);

#endif
