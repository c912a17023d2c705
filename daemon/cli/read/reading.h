/* SPDX-License-Identifier: MIT */
/* What the commands that read traces share: their operands, and the options that select events. */
#ifndef RUBATO_READ_READING_H
#define RUBATO_READ_READING_H

#include "consumer/model/live/live.h"
#include "consumer/read/frequency/history.h"
#include "daemon/base/option.h"

struct reading_options {
	struct option_strings events;
	struct cpu_list cpus;
	struct option_strings pids;
	struct option_strings comms;
	struct option_strings cgroups;
	char *where;
	char *since;
	char *until;
	struct option_strings symbols;
};

extern const struct option_spec reading_option_table[];

/* Starts zeroed, under CLEANUP(reading_close). */
struct reading {
	struct rubato_trace *trace;
	struct rubato_selection *selection;
	struct rubato_reader *reader;
	struct live *live; /* if it is followed */
	u64 start; /* of the whole trace, of which only a part may be open */
	bool nests; /* the command would nest calls of functions; once open, whether there are any */
	bool pairs; /* the command makes intervals of events, whatever is selected */
	bool grows; /* it is followed, so a window may lie beyond it */
	bool is_again; /* an earlier reading has set the naming, and may still be in use */
	bool takes_all; /* the reader gives every event up to the window's end, as a model needs */
	bool takes_spans; /* with that, also the spans that the selection names */
	struct rubato_selection *all;
	struct history history; /* once reading_wall_clock() has been called */
	bool damaged; /* the command is to exit with 1 */
};

/* Opens what the options need of the operands, unless the reading has been given a trace. */
int reading_open(struct reading *reading, const struct reading_options *options, int argc,
		 char **argv, struct error *error);
void cleanup_reading_close(struct reading *reading);

/* What the reader goes by. */
static inline const struct rubato_selection *reading_read(const struct reading *reading)
{
	return reading->takes_all ? reading->all : reading->selection;
}

int reading_wall_clock(struct reading *reading, const struct wall_clock **clock,
		       struct error *error);

/*
 * For the whole process: names are demangled, and added to from the debug files in these folders or
 * on the user's servers. With NULL they are only demangled.
 */
int reading_set_naming(const struct option_strings *folders, struct error *error);

void reading_warn(struct reading *reading, const char *damage);

#endif
