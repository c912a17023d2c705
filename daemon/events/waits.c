// SPDX-License-Identifier: MIT
/* The source of the two events that carry the stacks of long waits. */
#include "common/payload.h"
#include "consumer/format/schema/layout.h"
#include "daemon/events/catalog.h"
#include "daemon/events/selection.h"

static const struct schema_field waiter_fields[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_wait_stack, pid),
	LAYOUT_INTEGER(rubato_wait_stack, waiting),
};

static const struct schema_field waker_fields[] = {
	LAYOUT_COMM("comm", "pid"),
	LAYOUT_INTEGER(rubato_waker_stack, pid),
};

enum {
	WAITER,
	WAKER
};

static const struct schema_class classes[] = {
	[WAITER] = { .name = SELECTION_WAITER, LAYOUT_FIELDS(rubato_wait_stack, waiter_fields) },
	[WAKER] = { .name = SELECTION_WAKER, LAYOUT_FIELDS(rubato_waker_stack, waker_fields) },
};

static int offer(struct catalog *catalog, struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		int ret = catalog_add_event(catalog, "", classes[i].name, NULL,
					    !(catalog->features & RUBATO_FEATURE_WAITS), error);

		if (ret)
			return ret;
		catalog->events[catalog->count - 1].shy = true;
	}
	return 0;
}

static int prepare(struct catalog *catalog, struct catalog_event *events, size_t count,
		   struct schema *schema, struct error *error)
{
	struct event_request enable = { REQUEST_WAITS, .waits = catalog->waits };
	u32 *ids[] = { [WAITER] = &enable.id, [WAKER] = &enable.waits.waker_id };

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		int id = events[i].selected ? catalog_add_class(schema, &classes[i], error) : 0;

		if (id < 0)
			return id;
		*ids[i] = id;
	}
	return catalog_add_request(catalog, &events[enable.id ? WAITER : WAKER], &enable, error);
}

const struct catalog_source catalog_waits = { .kind = "waits", .offer = offer, .prepare = prepare };
