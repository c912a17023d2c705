/* SPDX-License-Identifier: MIT */
/*
 * Moves a trace's packets from its rings to a sink, without copying them. Where a sink fails, the
 * packets stay in the ring, and the recorder counts what it then has to drop.
 *
 * For a flight recorder it only keeps room in the frequency rings, and takes no sink.
 *
 * One thread, the owner, makes these calls, which may block in a sink. Any may ask for figures.
 */
#ifndef RUBATO_DRAIN_DRAIN_H
#define RUBATO_DRAIN_DRAIN_H

#include "consumer/format/sink.h"
#include "consumer/store/drain/ring.h"

struct drain;

struct drain_config {
	const struct ring_set *rings;
	/* From a drain thread: a sink is full, or has failed and awaits drain_flush(). */
	void (*alert)(void *context);
	void *context;
};

/* What the next process needs to know about a ring, beside its cursor. */
struct drain_memo {
	struct rubato_packet_header opening;
	u64 unstored;
	u64 counted;
};

int drain_new(const struct drain_config *config, struct drain **drain, struct error *error);
/* Leaves the sinks as a crash would. */
void drain_free(struct drain *drain);

/*
 * Cuts the rings that are not yet going to `sink`, and sends it what follows, with a restatement
 * of the frequencies. A sink that was in use is free after drain_flush() has succeeded.
 */
int drain_move(struct drain *drain, struct sink *sink, struct error *error);
/* The same, but gives up on the sinks in use: all that they have not stored goes to this one. */
int drain_restart(struct drain *drain, struct sink *sink, struct error *error);
/* Takes on the rings that the set has gained. If there is a `sink`, all that they hold goes there. */
int drain_extend(struct drain *drain, struct sink *sink, struct error *error);
/* Stores all that is sealed, and sets the threads going again where they had failed. */
int drain_flush(struct drain *drain, struct error *error);
/* Seals the packets that are open, so that a flush stores all that has happened until now. */
int drain_seal(struct drain *drain, struct error *error);
/* After the trace has stopped: stores the rest, and closes the streams. */
int drain_end(struct drain *drain, struct error *error);

/* One for each ring of the set. Restoring takes them in any order, with zeroes for new rings. */
void drain_save(struct drain *drain, struct drain_memo *memos);
void drain_restore(struct drain *drain, const struct drain_memo *memos);
/* Carries on in `sink` from a ring's cursor. Does nothing the second time. */
int drain_resume(struct drain *drain, size_t ring, struct sink *sink, u64 offset,
		 struct error *error);

struct drain_figures {
	unsigned int threads;
	u64 blocked_ns; /* how long the oldest write in progress has taken */
	u64 bytes; /* in the newest sink */
};

void drain_figures(const struct drain *drain, struct drain_figures *figures);
/* Events that this ring took and no sink holds. */
u64 drain_unstored(const struct drain *drain, size_t ring);

#endif
