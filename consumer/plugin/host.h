/* SPDX-License-Identifier: MIT */
/*
 * Runs plug-ins, each in a process of its own, so that one that crashes, hangs or falls behind
 * costs only its own results.
 */
#ifndef RUBATO_PLUGIN_HOST_H
#define RUBATO_PLUGIN_HOST_H

#include "consumer/plugin/worker.h"
#include "consumer/store/receive/observer.h"

struct plugin_host;

/* The calls may come from the host's own thread. */
struct plugin_host_config {
	const struct worker_trace *stored; /* NULL to be fed through plugin_host_observer() */
	const char *control; /* optional: the socket at which plug-ins are loaded and unloaded */
	int output; /* the descriptor for their results */
	u64 timeout_ns; /* after which a call counts as stuck; 0 for the default */
	void (*complain)(const struct error *error);
	void (*advise)(void *context, const void *message, size_t size);
	void *context;
};

/* Returns once each of these has begun, and fails if any does not. */
int plugin_host_new(const struct plugin_host_config *config, char *const *specs, size_t count,
		    struct plugin_host **host, struct error *error);
struct observer plugin_host_observer(struct plugin_host *host);
/* Lets the plug-ins finish, and frees the host. Returns whether all that ran ended in good order. */
bool plugin_host_finish(struct plugin_host *host);

#endif
