/* SPDX-License-Identifier: MIT */
/* Carries retention out on a series, and counts what it removes. */
#ifndef RUBATO_SINK_TIDY_H
#define RUBATO_SINK_TIDY_H

#include "consumer/store/sink/retention.h"

struct tidy {
	int series;
	const char *path;
	const struct retention *keep;
	u64 coming; /* as in retention_facts */

	/* The results. */
	u64 wait_ns;
	u64 kept_bytes;
	struct retention_toll toll;
};

/* `list` has the chunks that are not open. One that cannot be removed holds up no other. */
int tidy_series(struct tidy *tidy, struct series_list *list, struct error *error);

#endif
