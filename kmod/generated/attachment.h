/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_ATTACHMENT_H
#define RUBATO_KMOD_ATTACHMENT_H

#include "kmod/core/event.h"
#include "kmod/generated/class.h"

/* A generated probe on one tracepoint, for one trace. */
struct rubato_attachment {
	struct rubato_event event;
	bool keeps_owner;
	bool attached;
	const struct rubato_class *class;
	struct tracepoint *tracepoint;
	struct module *module; /* that has it, or NULL */
	struct list_head node;
};

/* Of struct rubato_room, for all traces. They exist while any attachment does. */
extern struct rubato_scratch rubato_rooms;

#endif
