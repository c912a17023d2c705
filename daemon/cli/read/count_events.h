/* SPDX-License-Identifier: MIT */
/* What `count --live` records for a question, and what it then selects from that. */
#ifndef RUBATO_READ_COUNT_EVENTS_H
#define RUBATO_READ_COUNT_EVENTS_H

#include "daemon/cli/read/count.h"

/* Starts zeroed, under CLEANUP(live_events). The options refer to the settings and to the lists. */
struct live_events {
	struct trace_options record;
	struct reading_options select;
	struct pattern_list asked;
	struct pattern_list recorded;
	struct pattern_list selected;
};

int live_events_choose(struct live_events *events, const struct count_settings *settings,
		       const struct question *question, struct error *error);
void cleanup_live_events(struct live_events *events);

#endif
