/* SPDX-License-Identifier: MIT */
/* The parts of `rubato count`. */
#ifndef RUBATO_READ_COUNT_H
#define RUBATO_READ_COUNT_H

#include "consumer/present/rows/counts.h"
#include "daemon/cli/read/reading.h"
#include "daemon/trace/options.h"

struct count_settings {
	struct reading_options reading;
	struct option_strings by;
	char *of;
	bool histogram;
	u64 every_ns;
	u64 top;
	int sort; /* one more than the order, or 0 */
	int format;
	u64 max_groups;
	u64 threads;
	bool follow;
	bool live;
	struct trace_options record; /* only those that `count` offers */
};

/* A question on its way to the output. Starts zeroed, under CLEANUP(answer). */
struct answer {
	const struct count_settings *settings;
	struct question question;
	struct groups groups;
	struct counts_style style;
	struct outbuf output;
	struct counts *counts; /* from the first writing on */
};

/* count_answer.c */
int answer_parse(struct answer *answer, const struct count_settings *settings, struct error *error);
/* Once the trace is open. */
int answer_begin(struct answer *answer, const struct reading *reading, struct error *error);
/* Writes the intervals before `end`, and forgets them. EPIPE: nobody reads any more. */
int answer_write(struct answer *answer, u64 end);
/* Writes the rest, and what to know about it, unless `ret` is a failure. That it describes. */
int answer_end(struct answer *answer, int ret, struct error *error);
void cleanup_answer(struct answer *answer);

/* count_live.c. These return the exit status. */
int count_follow(struct answer *answer, int argc, char **argv, struct error *error);
int count_live(struct answer *answer, char **command, struct error *error);

#endif
