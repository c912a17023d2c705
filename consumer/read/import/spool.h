/* SPDX-License-Identifier: MIT */
/* A source that is filled once, with the packets of all its streams in one temporary file. */
#ifndef RUBATO_IMPORT_SPOOL_H
#define RUBATO_IMPORT_SPOOL_H

#include "consumer/format/source.h"

struct spool;

int spool_new(const char *name, struct spool **spool, struct error *error);
/* Freeing that frees the spool. */
struct source *spool_source(struct spool *spool);

/* Returns its index. Its first packet is an edge, which is given last. */
int spool_add_stream(struct spool *spool, enum rubato_channel channel, u32 cpu);
int spool_append(struct spool *spool, u32 stream, const struct rubato_packet_header *packet,
		 struct error *error);
void spool_set_opening(struct spool *spool, u32 stream, const struct rubato_packet_header *edge);

/* Takes over the data, even if it fails. */
int spool_put_file(struct spool *spool, const char *path, char *data, size_t size);

#endif
