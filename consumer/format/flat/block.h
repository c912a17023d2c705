/* SPDX-License-Identifier: MIT */
/*
 * The framing of flat files and of the link: docs/flat.md is the specification. A unit, such as a
 * packet or a side file, is carried by one block or by several.
 */
#ifndef RUBATO_FLAT_BLOCK_H
#define RUBATO_FLAT_BLOCK_H

#include "common/packet.h"

#define FLAT_SUFFIX ".rbt"
#define FLAT_MAGIC "\x89RBT\r\n\x1a\n"
#define FLAT_MAGIC_SIZE 8
#define FLAT_VERSION 1

#define FLAT_BLOCK_MAX (256U << 10) /* of a body, stored or decoded */
/* A unit's first bytes are never compressed, so a packet's header or a file's name is at hand. */
#define FLAT_LEAD sizeof(struct rubato_packet_header)
#define FLAT_UNIT_MAX (RUBATO_SUBBUF_MAX + FLAT_LEAD)
#define FLAT_INDEX_ENTRIES 1024 /* in one block */

enum flat_kind {
	FLAT_FILE = 1, /* its name, a NUL and its bytes; `offset` rises with each */
	FLAT_PACKET,
	FLAT_INDEX, /* `offset` is the distance back to the previous one, or 0 */
	FLAT_END, /* of a part; `offset` is the same */
	FLAT_HELLO, /* the sender can hear answers */
	FLAT_LINE, /* all events before the time `offset` have been sent */
	FLAT_ACK, /* `offset` blocks of this connection have been dealt with */
	FLAT_ADVICE
};

enum flat_codec {
	FLAT_PLAIN,
	FLAT_ZSTD,
	FLAT_ZSTD_COLUMNS,
	FLAT_CODECS
};

struct flat_header {
	u8 magic[FLAT_MAGIC_SIZE];
	u8 version;
	u8 kind;
	u8 codec;
	u8 channel;
	u32 cpu;
	u64 part; /* a random number for each trace, chunk or snapshot */
	u64 offset; /* of the unit in its stream */
	u32 total; /* the unit's size */
	u32 start; /* of this block in the unit */
	u32 length; /* decoded */
	u32 size; /* of the body as stored */
	u32 body_sum;
	u32 header_sum; /* of all that is before it */
} __packed;

/* What an index holds of a block. */
struct flat_summary {
	struct flat_header header; /* without its magic, or a search for blocks would stop here */
	u8 lead[FLAT_LEAD]; /* padded with zeros */
} __packed;

/* The body of FLAT_END: when a chunk of a series was finished. Otherwise zeros. */
struct flat_end {
	u64 wall_ns;
	u64 boot_ns;
	char boot_id[40];
} __packed;

static_assert(sizeof(struct flat_header) == 56, "stored layout");
static_assert(sizeof(struct flat_summary) == 200, "stored layout");
static_assert(sizeof(struct flat_end) == 56, "stored layout");

struct flat_block {
	struct flat_header header;
	const void *body;
};

static inline u32 flat_block_size(const struct flat_header *header)
{
	return sizeof(*header) + header->size;
}

static inline u32 flat_lead_size(const struct flat_header *header)
{
	if (header->start)
		return 0;
	return header->length < FLAT_LEAD ? header->length : FLAT_LEAD;
}

/* Fills in the magic, the version and the checksums. */
void flat_block_seal(struct flat_block *block);
/* A sealed block that is a whole unit, uncompressed. */
struct flat_block flat_block_make(enum flat_kind kind, u64 part, u64 offset, const void *body,
				  size_t size);

/* EBADMSG: it is not one. EPROTONOSUPPORT: it is one of a later version. */
int flat_header_check(const struct flat_header *header);

/* The first place where a header starts, or would if more bytes followed; else `size`. */
size_t flat_header_find(const u8 *data, size_t size);

bool flat_body_is_sound(const struct flat_header *header, const void *body);

/* Checks the body, and writes `length` bytes. EBADMSG, or ENOTSUP in a build without zstd. */
int flat_block_decode(const struct flat_header *header, const u8 *body, u8 *decoded);

/* Whether these first bytes of a FLAT_PACKET or FLAT_FILE are what its block says that it is. */
bool flat_lead_is_sound(const struct flat_header *header, const u8 *lead);

#endif
