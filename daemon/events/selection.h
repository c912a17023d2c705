/* SPDX-License-Identifier: MIT */
/*
 * The events that a trace records. Resolve the patterns before creating anything, so that a typing
 * mistake leaves nothing behind; then add the selection to the schema, and enable it.
 */
#ifndef RUBATO_DAEMON_EVENTS_SELECTION_H
#define RUBATO_DAEMON_EVENTS_SELECTION_H

#include "consumer/base/cleanup.h"
#include "consumer/base/error.h"
#include "consumer/schema/schema.h"

struct selection;

/*
 * `lists` are the values of -e; with none, the set "default" is selected. `module` is a descriptor
 * of the device, bound or not. With -1 every event is taken to be there, which checks the spelling.
 * A pattern that matches nothing is a usage error.
 */
int selection_resolve(int module, const char *const *lists, size_t count,
		      struct selection **selection, struct error *error);
void selection_free(struct selection *selection);
DEFINE_CLEANUP(struct selection *, selection_free)

/* Gives the events their ids and adds their classes. Once for a selection. */
int selection_add_to_schema(struct selection *selection, struct schema *schema,
			    struct error *error);

/* After that, on a descriptor that is bound to a trace in state NEW. */
int selection_enable(const struct selection *selection, int module, struct error *error);

/* What will be recorded less well than was asked, as a phrase for the user; or NULL. */
const char *selection_warning(const struct selection *selection);

/* How a selected event is recorded: "fast" or "always". NULL if it is not selected. */
const char *selection_kind(const struct selection *selection, const char *event);

struct event_set {
	const char *name;
	const char *patterns;
};

/* Ends with an entry that has no name. */
extern const struct event_set event_sets[];

#endif
