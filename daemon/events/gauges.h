/* SPDX-License-Identifier: MIT */
/* A gauge is a number in a file of the kernel's. Each kind of them is one machine:* event. */
#ifndef RUBATO_DAEMON_EVENTS_GAUGES_H
#define RUBATO_DAEMON_EVENTS_GAUGES_H

#include <stddef.h>

#include "common/types.h"

enum gauge_form {
	GAUGE_LEVEL,
	GAUGE_RESTATED, /* the kernel's events tell of its changes, so it is seldom read */
	GAUGE_DISCHARGING, /* a battery's status, as 1 or 0 */
	GAUGE_WRAPPING, /* a count that wraps at max_energy_range_uj */
	GAUGE_PRESSURE, /* a count of microseconds, given as a share of the time */
	GAUGE_MEMINFO
};

struct gauge_kind {
	const char *event; /* after "machine:" */
	const char *folders; /* a glob */
	const char *file; /* likewise */
	const char *label; /* the file beside it that has its name; or NULL for the folder's name */
	u8 form;
};

#define GAUGE_GROUP "machine:"
#define GAUGE_BATTERIES "/sys/class/power_supply/*"
#define GAUGE_KINDS 13

extern const struct gauge_kind gauge_kinds[GAUGE_KINDS];

#endif
