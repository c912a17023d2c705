/* SPDX-License-Identifier: MIT */
/*
 * The traced side of `exec:COMMAND` and `pci:ADDRESS`. A thread of its own connects, sends, listens
 * and reconnects. A packet counts as stored once a receiver has acknowledged it or, with a command
 * that does not answer, once it is written; until then it stays in its ring.
 */
#ifndef RUBATO_LINK_LINK_H
#define RUBATO_LINK_LINK_H

#include "consumer/format/sink.h"
#include "consumer/store/link/listener.h"

#define LINK_EXEC "exec:"
#define LINK_PCI "pci:"

struct link;

/* The strings must outlive the link. */
struct link_config {
	const char *target;
	bool prompt; /* spend some time on noticing advice sooner */
	struct link_listener listener;
	notice_fn *notice; /* optional */
	const char *name; /* for notice() */
};

int link_new(const struct link_config *config, struct link **link, struct error *error);
/* After its sinks. */
void link_free(struct link *link);

/* Waits a little to learn who is at the other end. Fails if that is a command which has. */
int link_await(struct link *link, struct error *error);

/* Ends the link, and waits for its command. */
int link_close(struct link *link, struct error *error);

/* A new part. Its calls fail with EPIPE once there is no point in trying again. */
int link_sink_new(struct link *link, bool compress, struct sink **sink, struct error *error);

/* For that sink. */
struct queue *link_queue(struct link *link);
const char *link_target(const struct link *link);
void link_draw_line(struct link *link, u64 boot_ns);

#endif
