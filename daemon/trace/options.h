/* SPDX-License-Identifier: MIT */
/* What a user may ask of a trace: on the command line, in configuration, or over the socket. */
#ifndef RUBATO_TRACE_OPTIONS_H
#define RUBATO_TRACE_OPTIONS_H

#include "common/abi.h"
#include "consumer/base/cpu_list.h"
#include "consumer/store/sink/retention.h"
#include "daemon/trace/advice/advisor.h"
#include "daemon/trace/rules/rules.h"

/* Zero is "not given". */
struct trace_options {
	struct option_strings events;
	char *output;
	int recorder; /* enum recorder_kind */
	bool force;
	bool compress;
	u64 flush_ns;
	int mode; /* enum rubato_mode */
	bool survives;
	bool checked_only;
	u64 buffer;
	u64 subbuf_size;
	u64 frequency_buffer;
	char *counter;
	struct cpu_list cpus;
	u64 profile_hz; /* or SELECTION_NO_SAMPLES */
	u64 sample_ns;
	u64 duration_ns;
	u64 rotate_size;
	u64 rotate_ns;
	struct retention keep;
	u64 reserve; /* or SPACE_NO_RESERVE */
	char *hook;
	struct advice_options advice;
	struct rule_options rules;
};

/* For a command's own table, where `offset` is that of an int. */
/* clang-format off */
#define RECORDER_OPTION(offset) \
	{ "recorder", 0, "NAME", &option_choice, offset, \
	  "auto (default), module or ftrace", recorder_names }
/* clang-format on */

extern const struct option_spec trace_option_table[];
/* Those of them that rotate, keep, leave a reserve and hook. */
extern const struct option_spec chunk_option_table[];

/* Finds options that cannot work, the events apart. It needs no recorder. */
int trace_options_check(const struct trace_options *options, struct error *error);

/* Whether they ask for a series of chunks. */
bool trace_options_rotate(const struct trace_options *options);

bool trace_options_take_stacks(const struct trace_options *options);

/* When to rotate, or 0. Retention removes whole chunks, so it implies rotation. */
u64 trace_options_chunk_size(const struct trace_options *options);
u64 trace_options_chunk_ns(const struct trace_options *options);

/* How often to flush, or 0. Advice is of use only if the events that prompt it are fresh. */
u64 trace_options_flush_ns(const struct trace_options *options);

/* Rounds sizes up to what rings can have. `cpus` is the recorder's. */
int trace_options_geometry(const struct trace_options *options, u32 cpus, u32 page_size,
			   struct rubato_geometry geometry[RUBATO_CHANNELS], struct error *error);

#endif
