// SPDX-License-Identifier: MIT
/* The source of rubato:sample, which the bridge makes from a timer on each CPU. */
#include "common/bridge.h"
#include "daemon/events/catalog.h"
#include "daemon/events/selection.h"

/* Just off the round rates, so as not to fall into step with periodic work. */
#define DEFAULT_HZ 99

static int offer(struct catalog *catalog, struct error *error)
{
	int ret = catalog_add_event(catalog, "", SELECTION_SAMPLE, NULL,
				    !(catalog->features & RUBATO_FEATURE_BRIDGE), error);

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
	struct rubato_enable_profile enable = { { sizeof(enable) },
						id,
						catalog->profile_hz ?: DEFAULT_HZ };

	event->required = true;
	return id < 0 ? id :
			catalog_add_request(catalog, event, RUBATO_IOC_ENABLE_PROFILE,
					    &enable.request, error);
}

const struct catalog_source catalog_profile = { .kind = "profile",
						.offer = offer,
						.prepare = prepare };
