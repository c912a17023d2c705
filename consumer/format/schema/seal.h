/* SPDX-License-Identifier: MIT */
/*
 * Seals: the checksums of a trace's folder. Rings, flat files and the link carry version 1 of the
 * format, the last two in blocks with checksums of their own. A folder holds version 2, which is
 * the same with a seal on every packet and side file. What writes a folder seals, and what reads
 * one checks and unseals, so nothing between them knows of seals. docs/format.md has the layouts.
 */
#ifndef RUBATO_SCHEMA_SEAL_H
#define RUBATO_SCHEMA_SEAL_H

#include "common/packet.h"

#define SEALED_FORMAT_VERSION 2
#define SEAL_SIZE_MAX 96 /* what sealing adds to a side file */

/* Seals a copy of a packet's header. */
void seal_packet(struct rubato_packet_header *header, const void *records);
/* Makes the header as it was in its ring. */
void unseal_packet(struct rubato_packet_header *header);

static inline bool packet_is_sealed(const struct rubato_packet_header *header)
{
	return header->version == SEALED_FORMAT_VERSION;
}

/* The CRC-32C that a sealed header states for its records. */
u32 packet_records_sum(const struct rubato_packet_header *header);

/* Whether the side file of this name, as in a trace's folder, gets a seal. Add new ones to it. */
bool seal_covers(const char *name);

/* Returns a sealed copy for the caller to free, or NULL. */
char *seal_file(const char *name, const char *data, size_t size, size_t *sealed_size);

enum seal_state {
	SEAL_SOUND,
	SEAL_MENDED, /* a bit had flipped, and has been put right */
	SEAL_MISSING,
	SEAL_BROKEN
};

/* Checks a side file. If it is sound or mended, this takes off the seal and adds a NUL. */
enum seal_state unseal_file(const char *name, char *data, size_t *size);

/* The format_version that a schema's JSON, or just its beginning, states. 0 if none. */
u32 seal_schema_version(const char *json, size_t size);
void seal_set_schema_version(char *json, size_t size, u32 version);

#endif
