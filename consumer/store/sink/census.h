/* SPDX-License-Identifier: MIT */
/* Counts the events of a stored chunk or snapshot, from its packets' headers alone. */
#ifndef RUBATO_SINK_CENSUS_H
#define RUBATO_SINK_CENSUS_H

#include "common/types.h"

/* Of the events channel, as far as it can be read. */
struct census {
	u64 events;
	u64 bytes; /* of their packets, uncompressed */
};

struct census census_take(int series, const char *name);

#endif
