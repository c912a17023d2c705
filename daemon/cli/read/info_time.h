/* SPDX-License-Identifier: MIT */
/* What `info` says about the counter, the CPUs' frequencies and the error bounds. */
#ifndef RUBATO_READ_INFO_TIME_H
#define RUBATO_READ_INFO_TIME_H

#include "consumer/base/text/json_write.h"
#include "consumer/read/frequency/history.h"

/* The worst bound takes a pass over the events, which a large trace gets only on request. */
#define INFO_TIME_EVENTS_MAX 10000000

/* Starts zeroed. */
struct info_time {
	const struct rubato_counter_description *counter;
	struct history history;
	bool has_bounds;
	u64 worst_error;
	u64 bounded; /* events */
	u64 unbounded; /* from while the kernel's clocks were suspended, or from another tracer */
};

int info_time_read(struct info_time *info, const struct rubato_trace *trace, bool whole);
/* As a key of the open object. */
void info_time_write_json(const struct info_time *info, struct json *json);
void info_time_print_text(const struct info_time *info);

#endif
