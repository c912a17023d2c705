/* SPDX-License-Identifier: MIT */
/*
 * Gathers the spans, instants and counters of COMMAND and all that it starts. Its thread empties
 * their rings into memory, and sleeps unless one rings the bell. The keeper stores the result.
 *
 * All but the first accept NULL, for a trace that has no COMMAND.
 */
#ifndef RUBATO_PROGRAMS_GATHERER_H
#define RUBATO_PROGRAMS_GATHERER_H

#include "consumer/format/sink.h"
#include "daemon/trace/programs/door.h"
#include "daemon/trace/programs/judge.h"
#include "daemon/trace/programs/stock.h"

struct gatherer;

struct gatherer_config {
	struct gather_key key;
	const struct schema_description *trace;
	size_t history; /* the bytes that a flight recorder keeps; else 0 */
	const struct rules *rules;
	struct recorder *recorder;
	const _Atomic u64 *stopped_ns; /* later events are not the trace's */
	notice_fn *notice;
	/* From its thread: there is a piece to store. */
	void (*alert)(void *context);
	void *context;
};

/* What it makes needs freeing after a failure too. */
int gatherer_new(const struct gatherer_config *config, struct gatherer **gatherer,
		 struct error *error);
void gatherer_free(struct gatherer *gatherer);

/* Finishes a piece with all that has happened until now. */
void gatherer_cut(struct gatherer *gatherer);
/* Stores the finished pieces, if there is a sink. A flight recorder keeps them too. */
int gatherer_store(struct gatherer *gatherer, struct sink *sink, struct error *error);
/* Both. */
int gatherer_flush(struct gatherer *gatherer, struct sink *sink, struct error *error);

/* Once the trace has stopped: takes the last events, and lets the programs go. */
void gatherer_end(struct gatherer *gatherer);
/* After the last attempt to store: what is left counts as lost. */
void gatherer_give_up(struct gatherer *gatherer);

/* It never waits for the output. */
struct program_counts gatherer_counts(struct gatherer *gatherer);

#endif
