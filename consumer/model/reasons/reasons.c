// SPDX-License-Identifier: MIT
/* What the kernel held a task up for. */
#include "consumer/model/parts.h"

void reasons_bind(struct model *model)
{
}

void reasons_note(struct model *model, struct wait *wait)
{
}

void reasons_explain(struct model *model, struct wait *wait, const struct kept_stack *stack,
		     const struct kept_stack *waker_stack)
{
}

enum reason model_reason_of_sample(struct model *model, const struct rubato_item *sample)
{
	return REASON_NONE;
}

void reasons_release(struct model *model)
{
}
