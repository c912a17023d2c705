/* SPDX-License-Identifier: MIT */
/* What a mark says, in whichever way it was written: to the module, to trace_marker or to a log. */
#ifndef RUBATO_MODEL_MARK_STEPS_H
#define RUBATO_MODEL_MARK_STEPS_H

#include "consumer/model/model.h"

/* The events that hold marks. */
#define MARK_EVENT "rubato:mark"
#define MARKER_EVENT "ftrace:print"

enum mark_action {
	MARK_INSTANT,
	MARK_BEGINS,
	MARK_ENDS,
	MARK_STATES /* a counter */
};

/* How an end finds its beginning. Those of different ways never pair. */
enum mark_pairing {
	PAIR_BY_TEXT,
	PAIR_BY_COOKIE,
	PAIR_NESTED_ATRACE,
	PAIR_NESTED_LIBRARY
};

struct mark_step {
	enum mark_action action;
	enum mark_pairing pairing;
	struct field_value name;
	struct field_value argument; /* the text of a cookie or of a counter's value */
	s32 pid; /* as atrace's text states it, or -1 */
	bool is_plain; /* the event is a rubato:mark whose fields say just this */

	/* A counter's value. */
	double value;
	s64 integer;
	bool is_integer;
};

struct mark_subscriber {
	void (*take)(struct model *model, const struct event *event, const struct mark_step *step);
	struct model *model;
};

/* The subscriber must outlive the model's bindings. */
void mark_steps_subscribe(struct mark_subscriber *subscriber);

#endif
