/* SPDX-License-Identifier: MIT */
/*
 * The events that a trace records. Resolve the patterns before creating anything, so that a typing
 * mistake leaves nothing behind; then add the selection to the schema, and enable it.
 */
#ifndef RUBATO_DAEMON_EVENTS_SELECTION_H
#define RUBATO_DAEMON_EVENTS_SELECTION_H

#include "consumer/base/cleanup.h"
#include "consumer/base/error.h"
#include "consumer/format/schema/schema.h"
#include "daemon/events/provider.h"

#define SELECTION_SAMPLE "rubato:sample"
#define SELECTION_WAITER "rubato:wait_stack"
#define SELECTION_WAKER "rubato:waker_stack"

struct selection;

/*
 * `lists` are the values of -e; with none, the set "default" is selected. The provider must
 * outlive the selection. With NULL every event is taken to be there, which checks the spelling.
 * A pattern that matches nothing is a usage error, unless it awaits a module.
 */
int selection_resolve(struct event_provider *provider, const char *const *lists, size_t count,
		      struct selection **selection, struct error *error);
/* For a trace that is running already: it selects nothing until selection_renew(). */
int selection_resume(struct event_provider *provider, const char *const *lists, size_t count,
		     struct selection **selection, struct error *error);
/* Once the trace has let go of them, this removes its dynamic probes. */
void selection_free(struct selection *selection);
DEFINE_CLEANUP(struct selection *, selection_free)

/* As `hz`: a set brings no samples. */
#define SELECTION_NO_SAMPLES 0xffffffffU

/* Before the next step. `hz` is that of --profile, or 0. */
int selection_configure(struct selection *selection, const u8 uuid[RUBATO_UUID_SIZE], u32 hz,
			struct error *error);
void selection_set_waits(struct selection *selection, const struct waits_request *waits);

/* Gives the events their ids and adds their classes. It creates the dynamic probes. */
int selection_add_to_schema(struct selection *selection, struct schema *schema,
			    struct error *error);

/*
 * After that, and once the provider has its trace. An event that the kernel refuses is left
 * out with a warning, unless it was asked for by name.
 */
int selection_enable(struct selection *selection, const struct schema *schema, struct error *error);

/* Whether a pattern matches nothing yet, and whether a module could add to any. */
bool selection_awaits_module(const struct selection *selection);
bool selection_follows_modules(const struct selection *selection);

/* Selects only what modules have brought since, and returns how many. Add and enable them as before. */
int selection_renew(struct selection *selection, const struct schema *schema, struct error *error);

/* Any thread may ask. */
bool selection_has_probes(const struct selection *selection);

/* Once the trace has stopped: removes its dynamic probes. */
void selection_finish(struct selection *selection);

/* What the last steps did less well than was asked, as a phrase for the user; or NULL. */
const char *selection_warning(const struct selection *selection);

/* How a selected event is recorded, such as "fast" or "bridged". NULL if it is not selected. */
const char *selection_kind(const struct selection *selection, const char *event);

/* Fails if the events of tracefs could not be offered. */
int selection_check_bridge(const struct selection *selection, struct error *error);

/* Whether a value of -e, or an expression, could make a dynamic probe or a graph. */
bool selection_may_probe(const char *text);

struct event_set {
	const char *name;
	const char *patterns;
};

/* Ends with an entry that has no name. */
extern const struct event_set event_sets[];

/* NULL if no set has this name. */
const struct event_set *event_set_find(const char *name);
/* Whether these values of -e name a set that lists the event by its whole name. */
bool event_sets_bring(char *const *lists, size_t count, const char *event);

#endif
