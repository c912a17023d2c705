/* SPDX-License-Identifier: MIT */
/* What named events tell about tasks and frequencies. */
#ifndef RUBATO_IMPORT_LESSONS_H
#define RUBATO_IMPORT_LESSONS_H

#include "consumer/read/import/named/named.h"

/* Sets the role and its clues. */
void lessons_find(const struct schema_class *class, struct named_class *named);

/* Returns the tid that the event is about besides its own, or -1. */
s32 lessons_take(struct import *import, const struct named_class *named,
		 const struct named_event *event);

#endif
