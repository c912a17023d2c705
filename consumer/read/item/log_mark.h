/* SPDX-License-Identifier: MIT */
/* A program's spans, instants and counters as the events rubato:mark and rubato:value. */
#ifndef RUBATO_ITEM_LOG_MARK_H
#define RUBATO_ITEM_LOG_MARK_H

#include "consumer/format/log/block.h"
#include "consumer/format/log/pieces.h"
#include "consumer/read/item/item.h"

#define LOG_MARK_PAYLOAD_MAX (sizeof(s64) + RUBATO_LOG_NAME_MAX + 1)

/* False if it is an ordinary message. The name is valid as long as the message. */
bool log_mark_read(const struct log_message *message, struct log_mark *mark);

/* Of any but a loss: its class's id, and its payload, whose size is returned. */
static inline u32 log_mark_id(const struct log_mark *mark)
{
	return mark->kind == RUBATO_LOG_COUNTER ? RUBATO_ID_VALUE : RUBATO_ID_MARK;
}

u32 log_mark_pack(const struct log_mark *mark, u8 payload[LOG_MARK_PAYLOAD_MAX]);

/* The way back, from such an event or from a loss. */
struct log_mark log_mark_of(const struct rubato_item *item);

#endif
