/* SPDX-License-Identifier: MIT */
/* A trace's name and options as they travel: each option's long name, with a list of its values. */
#ifndef RUBATO_CONTROL_SPEC_H
#define RUBATO_CONTROL_SPEC_H

#include "daemon/control/varlink.h"
#include "daemon/trace/options.h"

static inline void cleanup_trace_options(struct trace_options *options)
{
	option_release(trace_option_table, options);
}

/* A name becomes a folder's, and appears in logs and metrics. */
int spec_check_name(const char *name, struct error *error);

/* Options that mean the same give equal objects. NULL if memory is short. */
json_object *spec_from_options(const struct trace_options *options);
/* Unless `root`, refuses what only root may ask before it looks at the value. */
int spec_to_options(json_object *spec, bool root, struct trace_options *options,
		    struct error *error);

/* Whether an output is a path that depends on the current folder. */
bool spec_is_relative(const char *output);
/* The daemon has neither the caller's folder nor their standard output. */
int spec_check_output(const char *output, struct error *error);

#endif
