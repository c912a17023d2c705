// SPDX-License-Identifier: MIT
/* The source of the events that have a fast probe. */
#include <bsd/string.h>

#include "consumer/format/kernel/probe_classes.h"
#include "daemon/events/catalog.h"

static const char *tracepoint_of(const struct schema_class *class)
{
	return strchr(class->name, ':') + 1;
}

/* The revision of `latest` that the recorder describes, or NULL if that is of another probe. */
static const struct schema_class *class_for(const struct fast_probe *info,
					    const struct schema_class *latest)
{
	if (strcmp(info->tracepoint, tracepoint_of(latest)))
		return NULL;
	for (size_t i = 0; i < earlier_count; i++)
		if (!strcmp(earlier_classes[i].name, latest->name) &&
		    probe_revision(&earlier_classes[i]) == info->revision)
			return &earlier_classes[i];
	return probe_revision(latest) == info->revision ? latest : NULL;
}

static int offer(struct catalog *catalog, struct error *error)
{
	const struct schema_class *offered[PROBE_CLASSES_MAX] = { NULL };
	int ret = 0;

	for (u32 index = 0; catalog->provider; index++) {
		struct fast_probe info;

		ret = catalog->provider->list_probe(catalog->provider, index, &info);
		if (ret == -ENOENT)
			break;
		if (ret < 0)
			return error_errno(error, ret, "cannot list the module's probes");
		for (size_t i = 0; i < probe_count; i++)
			offered[i] = class_for(&info, &probe_classes[i]) ?: offered[i];
	}
	for (size_t i = 0; i < probe_count; i++) {
		ret = catalog_add_event(catalog, "", probe_classes[i].name,
					offered[i] ?: &probe_classes[i],
					catalog->provider && !offered[i], error);
		if (ret)
			return ret;
	}
	return 0;
}

static int prepare(struct catalog *catalog, struct catalog_event *events, size_t count,
		   struct schema *schema, struct error *error)
{
	for (const struct catalog_event *event = events; event < events + count; event++) {
		struct event_request enable = { .kind = REQUEST_PROBE };
		int ret;

		if (!event->selected)
			continue;
		ret = catalog_add_class(schema, event->data, error);
		if (ret < 0)
			return ret;
		enable.id = ret;
		enable.probe.revision = probe_revision(event->data);
		strlcpy(enable.probe.tracepoint, tracepoint_of(event->data),
			sizeof(enable.probe.tracepoint));
		ret = catalog_add_request(catalog, event, &enable, error);
		if (ret)
			return ret;
	}
	return 0;
}

const struct catalog_source catalog_probes = { .kind = "fast", .offer = offer, .prepare = prepare };
