// SPDX-License-Identifier: MIT
#include "daemon/events/catalog.h"

#include <stdarg.h>

#include "consumer/base/array.h"
#include "consumer/base/cleanup.h"
#include "consumer/format/schema/fixed.h"

static int offer_fixed(struct catalog *catalog, struct error *error)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < schema_fixed_count; i++)
		if (schema_fixed_classes[i].id >= RUBATO_ID_FIRST_EVENT &&
		    schema_fixed_classes[i].id != RUBATO_ID_FREQUENCY_AVERAGE)
			ret = catalog_add_event(catalog, "", schema_fixed_classes[i].name, NULL,
						false, error);
	return ret;
}

/* Marks and the frequency channel are in every trace. Selecting them alone records nothing else. */
static const struct catalog_source fixed = { .kind = "always", .offer = offer_fixed };

static const struct catalog_source *const sources[] = {
	&fixed,		  &catalog_probes, &catalog_syscalls, &catalog_bridge,
	&catalog_profile, &catalog_waits,  &catalog_gauges
};

static u64 features_of(const struct event_provider *provider)
{
	u64 usual = RUBATO_FEATURE_SYSCALLS | RUBATO_FEATURE_RULES | RUBATO_FEATURE_BRIDGE |
		    RUBATO_FEATURE_WAITS | RUBATO_FEATURE_CAPTURES;

	if (provider)
		return provider->features;
	return sizeof(long) == sizeof(u64) ? usual | RUBATO_FEATURE_COMPAT_SYSCALLS : usual;
}

int catalog_fill(struct catalog *catalog, struct event_provider *provider, struct error *error)
{
	int ret = 0;

	*catalog = (struct catalog){ provider, features_of(provider), .probe_lock = -1 };
	for (size_t i = 0; !ret && i < ARRAY_SIZE(sources); i++) {
		size_t first = catalog->count;

		ret = sources[i]->offer(catalog, error);
		while (first < catalog->count)
			catalog->events[first++].source = sources[i];
	}
	return ret;
}

int catalog_prepare(struct catalog *catalog, struct schema *schema, struct error *error)
{
	int ret = 0;

	for (size_t first = 0, end; !ret && first < catalog->count; first = end) {
		const struct catalog_source *source = catalog->events[first].source;
		bool wanted = false;

		for (end = first; end < catalog->count && catalog->events[end].source == source;
		     end++)
			wanted |= catalog->events[end].selected;
		if (wanted && source->prepare)
			ret = source->prepare(catalog, catalog->events + first, end - first, schema,
					      error);
	}
	return ret;
}

static void release_request(const struct event_request *request)
{
	if (request->kind == REQUEST_TRACEFS)
		free(request->tracefs.copies);
}

void catalog_clear(struct catalog *catalog)
{
	while (catalog->request_count)
		release_request(&catalog->requests[--catalog->request_count].request);
	free(TAKE(catalog->requests));
	while (catalog->count)
		free(catalog->events[--catalog->count].name);
	free(TAKE(catalog->events));
	free(TAKE(catalog->warning));
	cleanup_close(&catalog->probe_lock);
	catalog->probe_lock = -1;
}

int catalog_add_event(struct catalog *catalog, const char *prefix, const char *name,
		      const void *data, bool missing, struct error *error)
{
	char *joined;

	if (array_grow(&catalog->events, catalog->count, sizeof(*catalog->events)))
		return error_no_memory(error);
	joined = malloc(strlen(prefix) + strlen(name) + 1);
	if (!joined)
		return error_no_memory(error);
	stpcpy(stpcpy(joined, prefix), name);
	catalog->events[catalog->count++] =
		(struct catalog_event){ .name = joined, .data = data, .missing = missing };
	return 0;
}

int catalog_add_class(struct schema *schema, const struct schema_class *class, struct error *error)
{
	struct schema_class numbered = *class;
	int ret;

	numbered.id = schema_next_id(schema);
	ret = schema_add_class(schema, &numbered);
	if (ret)
		return error_errno(error, ret, "cannot describe the event %s", class->name);
	return numbered.id;
}

int catalog_add_request(struct catalog *catalog, const struct catalog_event *event,
			const struct event_request *request, struct error *error)
{
	if (array_grow(&catalog->requests, catalog->request_count, sizeof(*catalog->requests))) {
		release_request(request);
		return error_no_memory(error);
	}
	catalog->requests[catalog->request_count++] = (struct catalog_request){ event, *request };
	return 0;
}

size_t catalog_word(const struct catalog *catalog)
{
	return catalog->features & RUBATO_FEATURE_COMPAT_SYSCALLS ? sizeof(u64) : sizeof(long);
}

void catalog_warn(struct catalog *catalog, const char *format, ...)
{
	char text[512], *joined;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (asprintf(&joined, "%s%s%s", catalog->warning ?: "", catalog->warning ? "; " : "",
		     text) < 0)
		return;
	free(catalog->warning);
	catalog->warning = joined;
}
