/* SPDX-License-Identifier: MIT */
/*
 * How a snapshot reaches a client, who then stores it with their own rights. The side files go in
 * the reply, and the packets back to back in a file in memory: their headers say where each
 * belongs. The daemon thus never waits for the client, nor writes to anything of theirs.
 */
#ifndef RUBATO_CONTROL_SPOOL_H
#define RUBATO_CONTROL_SPOOL_H

#include "consumer/format/sink.h"
#include "daemon/control/varlink.h"

/* A sink for one thread at a time. */
struct spool {
	struct sink sink;
	json_object *files; /* their texts, by name */
	int packets;
};

int spool_init(struct spool *spool, struct error *error);
/* Starts as { .packets = -1 }. */
void cleanup_spool(struct spool *spool);

/* As sink_put_all() takes them. They point into `files`; free only the array. */
struct sink_file *spool_files(json_object *files);
int spool_replay(int packets, struct sink *sink, struct error *error);

#endif
