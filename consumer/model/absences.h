/* SPDX-License-Identifier: MIT */
/* What the rest of the model tells absences.c, if it has PART_ABSENCES. */
#ifndef RUBATO_MODEL_ABSENCES_H
#define RUBATO_MODEL_ABSENCES_H

#include "consumer/model/model.h"

static inline bool follows_absences(const struct model *model)
{
	return unlikely(model->parts & PART_ABSENCES);
}

void absences_probe(struct model *model);
void absences_bind(struct model *model);

/* The event has taken it off its CPU, and begun its wait. */
void absence_begin(struct model *model, struct actor *actor, const struct event *event);
/* With `is_relayed`, the waker came earlier, and the event may be another's. */
void absence_wake(struct model *model, struct actor *actor, const struct event *event,
		  const struct waker *waker, bool is_relayed);
/* Before its state changes. */
void absence_end(struct model *model, struct actor *actor, const struct event *event);
/* It is found running, or has ended: whatever end its absence had was not seen. */
void absence_miss(struct model *model, struct actor *actor, u64 time);
/* It has left a CPU unseen, so a filter hides some of its switches. */
void absence_doubt(struct model *model, struct actor *actor);
void absences_finish(struct model *model, u64 time);
void absence_release(struct actor *actor);

/* Of the absence in progress, or NULL. The first may read ahead. */
const struct kept_stack *absence_stack(struct model *model, const struct actor *actor);
const struct kept_stack *absence_stack_so_far(const struct actor *actor);
const struct kept_stack *absence_waker_stack(const struct actor *actor);

#endif
