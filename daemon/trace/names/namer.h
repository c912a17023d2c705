/* SPDX-License-Identifier: MIT */
/*
 * Gives each chunk and snapshot the names of just the addresses that it holds. It reads the packets
 * on their way into a sink, if the schema has any use for that, and stores SYMBOLS_PATH there.
 *
 * Any thread may call these, but only one at a time for the same sink.
 */
#ifndef RUBATO_NAMES_NAMER_H
#define RUBATO_NAMES_NAMER_H

#include "consumer/format/schema/schema.h"
#include "consumer/format/sink.h"
#include "daemon/recorder/recorder.h"

struct namer;

struct namer_config {
	struct recorder *recorder;
	u32 cpus;
	bool stacks; /* the trace records some */
	/* From a thread that appends: namer_store() is due. */
	void (*alert)(void *context);
	void *context;
};

/* The caller frees the namer even after a failure, and once nothing appends any more. */
int namer_new(const struct namer_config *config, struct namer **namer, struct error *error);
void namer_free(struct namer *namer);

/* Why user stacks may lack names, as a phrase; or NULL. */
const char *namer_warning(const struct namer *namer);

/* Of a trace that has stacks. */
struct processes *namer_processes(const struct namer *namer);
/*
 * Before any sink is attached. Each gets this editor, which then tells of the stacks that it stores:
 * by `count` unaligned addresses, and for a user stack its origin.
 */
void namer_set_editor(struct namer *namer, struct sink_editor *editor);
void namer_note_stack(struct sink *sink, const struct rubato_stack_origin *origin,
		      const void *frames, u32 count);

/* At first, and before a new class is enabled. The schema must outlive the namer. */
int namer_learn(struct namer *namer, struct schema *schema, struct error *error);

/* Before the first append. With `resumed` it keeps the names that the sink's folder has. */
int namer_attach(struct namer *namer, struct sink *sink, bool resumed, struct error *error);
/*
 * Stores the names so far if that is due, or with `now` at once. So a trace that is cut short
 * has most of its own.
 */
int namer_store(struct namer *namer, struct sink *sink, bool now, struct error *error);
/* After the last append: stores them all, and lets go of the sink even if that fails. */
int namer_finish(struct namer *namer, struct sink *sink, struct error *error);

#endif
