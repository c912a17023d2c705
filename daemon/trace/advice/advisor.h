/* SPDX-License-Identifier: MIT */
/*
 * Judges the advice that comes back over a trace's link, applies what --allow permits, and leaves
 * each verdict in the trace as a mark. It has a thread of its own, so the link never waits for it.
 */
#ifndef RUBATO_ADVICE_ADVISOR_H
#define RUBATO_ADVICE_ADVISOR_H

#include "common/abi.h"
#include "consumer/format/sink.h"
#include "consumer/store/link/listener.h"
#include "daemon/base/option.h"

struct advisor;
struct trace;

struct advice_options {
	struct option_strings allow;
	u64 rate;
};

/* What it points to must outlive the advisor. */
struct advisor_config {
	const struct advice_options *options;
	const struct rubato_trace_description *description;
	int marks; /* for mark_write() */
	notice_fn *notice;
	int (*snapshot)(const char *name, struct error *error); /* of any trace of rubatod's */
	struct trace *trace;
	enum rubato_state (*state)(const struct trace *trace);
	int (*set_state)(struct trace *trace, enum rubato_state state, struct error *error);
};

/* Whether this value of -o has a way back. */
bool advisor_can_hear(const char *output);
/* Finds mistakes in --allow and --advice-rate. */
int advisor_check(const struct advice_options *options, const char *output, struct error *error);

/* First undoes what a crash left, this trace's pause included. */
int advisor_new(const struct advisor_config *config, struct advisor **advisor, struct error *error);
void advisor_free(struct advisor *advisor);

/* For the link, which must be gone before the advisor is freed. */
struct link_listener advisor_listener(struct advisor *advisor);

/* Before the owner pauses or resumes the trace: from then on, its state is not advice's to undo. */
void advisor_yield_pause(struct advisor *advisor);

/* From any thread: undoes everything while the trace can still record that, and applies no more. */
void advisor_end(struct advisor *advisor);

#endif
