/* SPDX-License-Identifier: MIT */
/*
 * The catalog lists every event that can be selected. Each comes from a source, which knows one way
 * of recording. Names are cheap and are all offered; fields are looked up only for what is selected.
 */
#ifndef RUBATO_DAEMON_EVENTS_CATALOG_H
#define RUBATO_DAEMON_EVENTS_CATALOG_H

#include "consumer/base/error.h"
#include "consumer/format/schema/schema.h"
#include "daemon/events/provider.h"

struct catalog_event {
	char *name; /* "group:name" */
	const struct catalog_source *source;
	const void *data; /* the source's own */
	bool missing; /* the recorder cannot record it */
	bool replaced; /* it is missing, and a later event of this name stands in */
	bool shy; /* only a pattern that matches nothing else selects it */
	bool selected;
	bool required; /* it was asked for by name */
};

struct catalog_request {
	const struct catalog_event *event;
	struct event_request request;
};

struct catalog {
	struct event_provider *provider; /* NULL takes every event to be there */
	u64 features; /* RUBATO_FEATURE_* */
	struct catalog_event *events;
	size_t count;
	struct catalog_request *requests;
	size_t request_count;
	char *warning;
	int tracefs_failure; /* why no event of tracefs is offered, or 0 */
	bool is_for_trace; /* and not for a list */
	u32 profile_hz;
	struct waits_request waits;
	char *kallsyms; /* while kprobes are being made */
	u32 tag; /* tells this trace's dynamic probes from others' */
	int probe_lock; /* see dynamic.h; or -1 */
};

struct catalog_source {
	const char *kind;
	/* That of an event which has been prepared, if they differ. Optional. */
	const char *(*kind_of)(const struct catalog *catalog, const struct catalog_event *event);
	/* Adds its events. Optional. */
	int (*offer)(struct catalog *catalog, struct error *error);
	/* Adds the classes and the requests for those of its events that are selected. Optional. */
	int (*prepare)(struct catalog *catalog, struct catalog_event *events, size_t count,
		       struct schema *schema, struct error *error);
};

extern const struct catalog_source catalog_probes, catalog_syscalls, catalog_bridge,
	catalog_profile, catalog_waits, catalog_gauges, catalog_dynamic;

/* The caller clears the catalog, even after a failure. */
int catalog_fill(struct catalog *catalog, struct event_provider *provider, struct error *error);
int catalog_prepare(struct catalog *catalog, struct schema *schema, struct error *error);
void catalog_clear(struct catalog *catalog);

/* For sources. The name is the two parts joined. */
int catalog_add_event(struct catalog *catalog, const char *prefix, const char *name,
		      const void *data, bool missing, struct error *error);
/* Returns the id that it gave the class. */
int catalog_add_class(struct schema *schema, const struct schema_class *class, struct error *error);
/* Takes over what the request owns, also if it fails. */
int catalog_add_request(struct catalog *catalog, const struct catalog_event *event,
			const struct event_request *request, struct error *error);
/* The size of the kernel's long: this program may be a 32-bit one on a 64-bit kernel. */
size_t catalog_word(const struct catalog *catalog);
void catalog_warn(struct catalog *catalog, const char *format, ...) PRINTF_LIKE(2);

/* What tells a trace's dynamic probes from another's. */
static inline u32 catalog_tag(const u8 uuid[RUBATO_UUID_SIZE])
{
	u32 tag;

	memcpy(&tag, uuid, sizeof(tag));
	return tag;
}

#endif
