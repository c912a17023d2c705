/* SPDX-License-Identifier: MIT */
/* For the converter: the events that wait for their stacks. */
#ifndef RUBATO_KERNEL_HELD_H
#define RUBATO_KERNEL_HELD_H

#include "consumer/format/kernel/converter.h"

/* Keeps a copy, and writes the events that can get no stack any more. */
void held_add(struct converter *converter, const struct packed_event *event,
	      const struct recipe *recipe, const struct kernel_record *record);
void held_add_stack(struct converter *converter, const struct recipe *recipe,
		    const struct kernel_record *record, const struct packed_task *task);
void held_flush(struct converter *converter);
void held_free(struct held *held);

#endif
