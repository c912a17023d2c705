/* SPDX-License-Identifier: MIT */
/*
 * The set of live traces: a list under RCU, so that looking at it never waits. Its lock is held
 * only to add or remove an entry. Whoever does something slow holds a reference instead.
 *
 * An entry claims its name, then gets a trace or a failure, and at last retires. The name is free
 * again once the last reference has gone, and with it the trace in the module.
 */
#ifndef RUBATO_TRACES_LIVE_H
#define RUBATO_TRACES_LIVE_H

#include <urcu/list.h>
#include <urcu/ref.h>

#include "daemon/control/spec.h"
#include "daemon/rubatod/traces/share.h"
#include "daemon/trace/trace.h"

struct live_sample {
	u64 elapsed_ns, events, lost;
};

struct live {
	struct cds_list_head node;
	struct urcu_ref references;
	char name[RUBATO_NAME_SIZE];
	_Atomic uid_t uid; /* who started it */
	_Atomic bool configured;
	struct trace *_Atomic trace; /* NULL while it starts */
	_Atomic bool failed; /* to start, and `failure` is set */
	struct error failure;
	_Atomic bool retired;
	struct charge memory;
	pthread_mutex_t fetch_lock; /* one copy of its buffers at a time */
	struct live_sample samples[2]; /* summary.c's */
};

struct live_request {
	const char *name;
	const struct trace_options *options;
	uid_t uid;
	struct folder_owner owner;
	bool configured; /* a failure then stays in the set, for status to show */
	bool early; /* as in struct trace_setup */
	json_object *warnings; /* optional: an array to add them to */
};

/* Returns a descriptor that polls readable when the set or a trace's health has changed. */
int live_init(void);

/* These two return a reference, if `live` is not NULL. */
int live_start(const struct live_request *request, struct live **live, struct error *error);
int live_get(const char *name, struct live **live, struct error *error);
void live_put(struct live *live);
DEFINE_CLEANUP(struct live *, live_put)

/* Takes over a trace that an earlier daemon left in the module. */
int live_adopt(const char *name, struct error *error);

/* Unless it times out the entry retires, whatever the result. Waits for no reference. */
int live_stop(struct live *live, u64 timeout_ns, struct error *error);
/* Waits a while for a retired entry of this name to go. */
void live_await(const char *name);

/* In the order of their start. `visit` runs under RCU, and must not block. */
void live_each(void (*visit)(struct live *live, void *context), void *context);
/* Works on each entry in a thread of its own, holding a reference, and waits for them all. */
void live_each_at_once(void (*work)(void *live));

/* Takes the locks that a request would, so it hangs if the daemon is stuck. */
void live_probe(void);

#endif
