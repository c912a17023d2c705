/* SPDX-License-Identifier: MIT */
/*
 * What narrows a trace down in the kernel, and what makes it take a snapshot. The steps, in order:
 * parse, resolve rules_events(), add them to the schema, rules_start(), and only then enable them.
 */
#ifndef RUBATO_RULES_RULES_H
#define RUBATO_RULES_RULES_H

#include <sys/types.h>

#include "consumer/format/schema/pattern.h"
#include "consumer/format/schema/schema.h"
#include "daemon/base/option.h"
#include "daemon/recorder/recorder.h"

#define GRAPH_DEPTH_DEFAULT 8
#define GRAPH_DEPTH_MAX 50 /* older kernels have room for no more */

struct rule_options {
	struct option_strings pids;
	struct option_strings comms;
	struct option_strings cgroups;
	bool only_command;
	char *where;
	bool keeps_marks; /* whatever `where` says: they are the record of advice */
	struct option_strings stacks;
	u64 long_wait_ns;
	u64 graph_depth;
	struct option_strings triggers;
	u64 post_trigger_ns;
	u64 holdoff_ns;
};

struct expr;
struct rules;

/* Needs no recorder. The result refers to the options. */
int rules_parse(const struct rule_options *options, const struct option_strings *events,
		struct rules **rules, struct error *error);
void rules_free(struct rules *rules);
DEFINE_CLEANUP(struct rules *, rules_free)

/* The values of -e, with the events that spans, stacks and triggers need in place of those. */
const struct option_strings *rules_events(const struct rules *rules);
/* The functions of -e graph:FUNCTION, which are not among those. */
const struct pattern_list *rules_graphs(const struct rules *rules);
const struct waits_request *rules_waits(const struct rules *rules);
bool rules_want_stacks(const struct rules *rules, const struct schema *schema);
bool rules_fire_on_oops(const struct rules *rules);
/* Both give NULL for none. */
const struct expr *rules_where(const struct rules *rules);
const struct expr *rules_trigger(const struct rules *rules, size_t number);

/* Whether every field and event that the options name is in the schema. */
int rules_check(const struct rules *rules, const struct schema *schema, struct error *error);

/*
 * Checks the expressions against the schema's classes, and gives the recorder the rules for them.
 * `command` is the process that --only-command means, or 0. With `more_may_come`, a name that no
 * class has yet is no mistake.
 */
int rules_start(struct rules *rules, struct recorder *recorder, struct schema *schema,
		pid_t command, bool more_may_come, struct error *error);

/* The same for the recorder of its graphs. */
int rules_start_graph(struct rules *rules, struct recorder *graph, const struct schema *schema,
		      pid_t command, struct error *error);

/* Gives rules to the classes from this index on, which have been added since. */
int rules_extend(struct rules *rules, struct recorder *recorder, const struct schema *schema,
		 size_t first, struct error *error);

#endif
