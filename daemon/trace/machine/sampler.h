/* SPDX-License-Identifier: MIT */
/*
 * The sampler is the thread that makes a trace's machine:* events. It sets no timer: it reads the
 * gauges at each beat of the recorder's pulse, which only a busy CPU has, and when it is asked.
 */
#ifndef RUBATO_TRACE_MACHINE_SAMPLER_H
#define RUBATO_TRACE_MACHINE_SAMPLER_H

#include "consumer/base/error.h"
#include "consumer/format/schema/schema.h"
#include "daemon/recorder/recorder.h"

struct sampler;

/* What it points to must outlive the sampler, but for the schema. */
struct sampler_config {
	struct recorder *recorder;
	const struct schema *schema;
	u64 interval_ns; /* or 0 for the default */
	const _Atomic enum rubato_state *state;
	void (*notice)(const char *name, const char *text);
	const char *name;
};

/* Gives NULL if the schema has none of its events. The other functions accept that. */
int sampler_new(const struct sampler_config *config, struct sampler **sampler, struct error *error);
void sampler_free(struct sampler *sampler);

/* Has every gauge read now, and waits for that; but not for long. Any thread may call it. */
void sampler_take(struct sampler *sampler);

#endif
