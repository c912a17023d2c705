/* SPDX-License-Identifier: MIT */
/* From what follows a line's columns to an event. */
#ifndef RUBATO_TEXT_EVENTS_H
#define RUBATO_TEXT_EVENTS_H

#include "consumer/base/map.h"
#include "consumer/read/import/text/columns.h"
#include "consumer/read/import/text/fields.h"

/* Starts zeroed, but for `import` and `is_old_kernel`. */
struct text_events {
	struct import *import;
	bool is_old_kernel;
	bool names_tasks; /* some event has had a task's name among its fields */
	bool ends_in_text; /* the latest line was a mark or a message, which may have newlines */
	struct map kinds; /* by the event's name */
	struct map layouts; /* by the kind, and its fields' names and types */
	struct text_fields fields;
	struct named_event event;
};

void text_events_release(struct text_events *events);

/* Returns false if it cannot be read. `may_be_cut`: the file ends with it, and with no newline. */
bool text_events_put(struct text_events *events, const struct columns *columns, bool may_be_cut);

/* "kernel_stack" or "user_stack" if the line is the one before such frames, and otherwise NULL. */
const char *text_stack_event(const char *rest);

#endif
