/* SPDX-License-Identifier: MIT */
/* Carries retention out on a series. The work is that of what it removes, however much it keeps. */
#ifndef RUBATO_SINK_TIDY_H
#define RUBATO_SINK_TIDY_H

#include "consumer/store/sink/ledger.h"
#include "consumer/store/sink/retention.h"

struct tidy {
	struct ledger ledger;
	struct retention keep;
	u64 coming; /* as in retention_facts */
	s64 wall_offset_ns; /* when the chunks were dated */
	u64 due_at; /* when the next comes of age, by CLOCK_BOOTTIME; or CLOCK_NEVER */
};

/* Adds what it removes to the toll. A chunk that cannot be removed holds up no other. */
int tidy_series(struct tidy *tidy, struct retention_toll *toll, struct error *error);

#endif
