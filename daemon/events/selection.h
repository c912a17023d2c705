/* SPDX-License-Identifier: MIT */
/*
 * The events that a trace records. Resolve the patterns before creating anything, so that a typing
 * mistake leaves nothing behind; then add the selection to the schema, and enable it.
 *
 * A failing call puts its cause and remedy into `error`, as a phrase for the user.
 */
#ifndef RUBATO_DAEMON_EVENTS_SELECTION_H
#define RUBATO_DAEMON_EVENTS_SELECTION_H

#include "consumer/schema/schema.h"

#define SELECTION_ERROR_SIZE 512

struct selection;

/*
 * `lists` are the values of -e; with none, the set "default" is selected. `module` is a descriptor
 * of the device, bound or not. With -1 only the spelling is checked, and the result serves nothing.
 * ENOENT and EINVAL are the user's mistakes: a pattern matches nothing, or is malformed.
 */
int selection_resolve(int module, const char *const *lists, size_t count,
		      struct selection **selection, char error[SELECTION_ERROR_SIZE]);
void selection_free(struct selection *selection);

static inline void selection_freep(struct selection **selection)
{
	selection_free(*selection);
}

/* Gives the events their ids and adds their classes. Once for a selection. */
int selection_add_to_schema(struct selection *selection, struct schema *schema,
			    char error[SELECTION_ERROR_SIZE]);

/* After that, on a descriptor that is bound to a trace in state NEW. */
int selection_enable(const struct selection *selection, int module,
		     char error[SELECTION_ERROR_SIZE]);

/* What will be recorded less well than was asked, as a phrase for the user; or NULL. */
const char *selection_warning(const struct selection *selection);

#endif
