// SPDX-License-Identifier: MIT
#include "daemon/events/catalog.h"

#include <stdarg.h>

#include "consumer/format/schema/fixed.h"
#include "daemon/recorder/module/module.h"

#define GROWTH 512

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

static const struct catalog_source *const sources[] = { &fixed, &catalog_probes, &catalog_syscalls,
							&catalog_bridge, &catalog_profile };

int catalog_fill(struct catalog *catalog, int module, struct error *error)
{
	struct rubato_module_info info = { .features = RUBATO_FEATURE_SYSCALLS |
						       RUBATO_FEATURE_BRIDGE };
	int ret = 0;

	if (module >= 0)
		ret = module_call(module, RUBATO_IOC_MODULE_INFO, &info);
	else if (sizeof(long) == sizeof(u64))
		info.features |= RUBATO_FEATURE_COMPAT_SYSCALLS;
	*catalog =
		(struct catalog){ .module = module, .features = info.features, .probe_lock = -1 };
	if (ret < 0)
		return error_errno(error, ret, "cannot ask the module what it can record");

	for (size_t i = 0; !ret && i < ARRAY_SIZE(sources); i++) {
		size_t first = catalog->count;

		ret = sources[i]->offer(catalog, error);
		while (first < catalog->count)
			catalog->events[first++].source = sources[i];
	}
	catalog->module = -1;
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

void catalog_clear(struct catalog *catalog)
{
	while (catalog->request_count)
		free(catalog->requests[--catalog->request_count].argument);
	free(TAKE(catalog->requests));
	while (catalog->count)
		free(catalog->events[--catalog->count].name);
	free(TAKE(catalog->events));
	free(TAKE(catalog->warning));
	cleanup_close(&catalog->probe_lock);
	catalog->probe_lock = -1;
}

/* Returns the array, with room for one more. */
static void *grow(void *array, size_t count, size_t size)
{
	return count % GROWTH ? array : reallocarray(array, count + GROWTH, size);
}

int catalog_add_event(struct catalog *catalog, const char *prefix, const char *name,
		      const void *data, bool missing, struct error *error)
{
	struct catalog_event *events = grow(catalog->events, catalog->count, sizeof(*events));
	char *joined;

	if (!events)
		return error_no_memory(error);
	catalog->events = events;
	joined = malloc(strlen(prefix) + strlen(name) + 1);
	if (!joined)
		return error_no_memory(error);
	stpcpy(stpcpy(joined, prefix), name);
	events[catalog->count++] =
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

int catalog_keep_request(struct catalog *catalog, const struct catalog_event *event,
			 unsigned long number, struct rubato_request *argument, struct error *error)
{
	struct catalog_request *requests = grow(catalog->requests, catalog->request_count,
						sizeof(*requests));

	if (!requests) {
		free(argument);
		return error_no_memory(error);
	}
	catalog->requests = requests;
	requests[catalog->request_count++] = (struct catalog_request){ number, event, argument };
	return 0;
}

int catalog_add_request(struct catalog *catalog, const struct catalog_event *event,
			unsigned long number, const struct rubato_request *argument,
			struct error *error)
{
	void *copy = malloc(argument->size);

	if (!copy)
		return error_no_memory(error);
	return catalog_keep_request(catalog, event, number, memcpy(copy, argument, argument->size),
				    error);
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
