// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/plan.h"

static struct step step_for(const struct term *term, const struct schema_class *class)
{
	struct step step = { .place = term_find(term, class) };

	if (step.place.source != TERM_FIELD)
		return step;
	step.field = class->fields[step.place.field];
	step.is_number = step.field.type == SCHEMA_INTEGER &&
			 step.field.offset != SCHEMA_OFFSET_VARIES;
	return step;
}

static void shorten(struct plan *plan)
{
	for (u32 i = 0; i < SHORT_STEPS; i++)
		plan->offsets[i] = -(s32)sizeof(u64);
	if (plan->step_count > SHORT_STEPS)
		return;
	for (u32 i = 0; i < plan->step_count; i++) {
		const struct schema_field *field = &plan->steps[i].field;

		if (!plan->steps[i].is_number)
			return;
		plan->offsets[i] = (s32)(field->offset + field->size - sizeof(u64));
		plan->masks[i] = UINT64_MAX << (64 - 8 * field->size);
	}
	plan->is_short = true;
}

struct plan *plan_new(const struct question *question, const struct schema_class *class)
{
	struct plan *plan = calloc(1, sizeof(*plan) + question->by_count * sizeof(struct step));

	if (!plan)
		return NULL;
	for (size_t i = 0; i < question->by_count; i++) {
		struct step step = step_for(&question->by[i], class);

		if (step.place.source > TERM_EVENT && step.place.source != TERM_ABSENT)
			plan->steps[plan->step_count++] = step;
	}
	shorten(plan);
	if (question->has_of) {
		plan->value = step_for(&question->of, class);
		plan->has_value = term_is_integer(plan->value.place, class);
	}
	return plan;
}
