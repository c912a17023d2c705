// SPDX-License-Identifier: MIT
/* The source of rubato:sample, which the bridge makes from a timer on each CPU. */
#include "daemon/events/catalog.h"
#include "daemon/events/selection.h"

/* Just off the round rates, so as not to fall into step with periodic work. */
#define DEFAULT_HZ 99

static int offer(struct catalog *catalog, struct error *error)
{
	const u64 needs = RUBATO_FEATURE_BRIDGE |
			  RUBATO_FEATURE_RULES; /* a rule gives the stacks */
	int ret = catalog_add_event(catalog, "", SELECTION_SAMPLE, NULL,
				    (catalog->features & needs) != needs, error);

	if (!ret)
		catalog->events[catalog->count - 1].shy = true;
	return ret;
}

static int prepare(struct catalog *catalog, struct catalog_event *event, size_t count,
		   struct schema *schema, struct error *error)
{
	static const struct schema_field ip = { "ip", .size = sizeof(u64), .display = SCHEMA_HEX };
	const struct schema_class class = { .name = event->name, .fields = &ip, .field_count = 1 };
	int id = catalog_add_class(schema, &class, error);
	struct event_request enable = { REQUEST_SAMPLES, id,
					.samples_hz = catalog->profile_hz ?: DEFAULT_HZ };

	if (id < 0)
		return id;
	return catalog_add_request(catalog, event, &enable, error);
}

const struct catalog_source catalog_profile = { .kind = "profile",
						.offer = offer,
						.prepare = prepare };
