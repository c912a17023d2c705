/* SPDX-License-Identifier: MIT */
/* Finding this machine's gauges, and reading one. */
#ifndef RUBATO_TRACE_MACHINE_GAUGE_H
#define RUBATO_TRACE_MACHINE_GAUGE_H

#include "common/readings.h"
#include "daemon/events/gauges.h"

#define GAUGES_MAX 256
#define GAUGE_READINGS_MAX 2

struct gauge {
	struct gauge *next;
	const struct gauge_kind *kind;
	int fd; /* -1 once its device has gone */
	struct rubato_gauge_reading reading;

	/* Of a count. */
	u64 range;
	u64 count; /* as it was last read */
	u64 read_ns; /* CLOCK_MONOTONIC, or 0 */
	u64 slept_ns; /* in all suspends up to then */
	u64 peak; /* the most that it has risen in a millisecond */
	char path[];
};

/* Adds those of that kind that the list lacks, at its end. E2BIG: it has GAUGES_MAX. */
int gauges_find(struct gauge **list, const struct gauge_kind *kind);
void gauges_free(struct gauge *list);

/* Returns how many readings it gave: none if the device does not answer. */
size_t gauge_read(struct gauge *gauge, struct rubato_gauge_reading readings[GAUGE_READINGS_MAX]);

#endif
