// SPDX-License-Identifier: MIT
/* The source of the machine:* events. It only describes them: trace/sampler.c makes them. */
#include "daemon/events/gauges.h"

#include "common/readings.h"
#include "consumer/format/schema/layout.h"
#include "daemon/events/catalog.h"

const struct gauge_kind gauge_kinds[] = {
	/* First, so that a reader knows it when the battery's other readings come. */
	{ "battery_discharging", GAUGE_BATTERIES, "status", NULL, GAUGE_DISCHARGING },
	{ "battery_level", GAUGE_BATTERIES, "capacity" },
	{ "battery_voltage", GAUGE_BATTERIES, "voltage_now" },
	{ "battery_charge", GAUGE_BATTERIES, "charge_now" },
	{ "battery_energy", GAUGE_BATTERIES, "energy_now" },
	{ "battery_current", GAUGE_BATTERIES, "current_now" },
	{ "battery_power", GAUGE_BATTERIES, "power_now" },
	{ "rapl_energy", "/sys/class/powercap/intel-rapl:*", "energy_uj", "name", GAUGE_WRAPPING },
	{ "temperature", "/sys/class/thermal/thermal_zone*", "temp", "type" },
	{ "cooling_state", "/sys/class/thermal/cooling_device*", "cur_state", "type",
	  GAUGE_RESTATED },
	{ "device_frequency", "/sys/class/devfreq/*", "cur_freq", NULL, GAUGE_RESTATED },
	{ "free_memory", "/proc", "meminfo", NULL, GAUGE_MEMINFO },
	{ "pressure", "/proc/pressure", "*", NULL, GAUGE_PRESSURE },
};

static const struct schema_field fields[] = {
	LAYOUT_INTEGER(rubato_gauge_reading, value),
	LAYOUT_INTEGER(rubato_gauge_reading, id),
	LAYOUT_STRING(rubato_gauge_reading, name),
};

static int offer(struct catalog *catalog, struct error *error)
{
	bool missing = catalog->provider && !(catalog->features & RUBATO_FEATURE_READINGS);

	for (size_t i = 0; i < GAUGE_KINDS; i++) {
		int ret = catalog_add_event(catalog, GAUGE_GROUP, gauge_kinds[i].event, NULL,
					    missing, error);

		if (ret)
			return ret;
		catalog->events[catalog->count - 1].shy = true;
	}
	return 0;
}

static int prepare(struct catalog *catalog, struct catalog_event *events, size_t count,
		   struct schema *schema, struct error *error)
{
	for (size_t i = 0; i < count; i++) {
		const struct schema_class class = { .name = events[i].name,
						    .fields = fields,
						    .field_count = ARRAY_SIZE(fields) };
		int id = events[i].selected ? catalog_add_class(schema, &class, error) : 0;

		if (id < 0)
			return id;
	}
	return 0;
}

const struct catalog_source catalog_gauges = { .kind = "sampled",
					       .offer = offer,
					       .prepare = prepare };
