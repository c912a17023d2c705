/* SPDX-License-Identifier: MIT */
/* Steps through the messages of one block. */
#ifndef RUBATO_LOG_BLOCK_H
#define RUBATO_LOG_BLOCK_H

#include "common/log/layout.h"
#include "consumer/format/log/template.h"

struct log_site {
	const char *file;
	u32 line;
	u8 level;
	struct log_template *template;
	const void *cache; /* the caller's own, NULL at first */
};

struct log_message {
	u64 time;
	const struct rubato_log_block *block; /* names the thread */
	struct log_site *site;
	struct log_values values;
};

#define LOG_SITES_PER_PAGE 128

struct log_block {
	struct rubato_log_block header;
	u8 *records;
	u32 at; /* just after the current message */
	u32 messages; /* so far */
	u8 long_size;
	u64 base_ns;
	size_t footprint; /* the memory that it has taken so far */
	struct log_message message;
	struct log_site *sites[RUBATO_LOG_IDS / LOG_SITES_PER_PAGE];
};

/* Takes over `records`, even if it fails. */
struct log_block *log_block_new(const struct rubato_log_block *header, u8 *records, u8 long_size);
void log_block_free(struct log_block *block);

/* How many more messages its header promises. */
static inline u32 log_block_unread(const struct log_block *block)
{
	return (block->header.fill >> 32) - block->messages;
}

/* Returns 1 with the next message in block->message, 0 at the end, -EBADMSG or -ENOMEM. */
int log_block_next(struct log_block *block);

#endif
