/* SPDX-License-Identifier: MIT */
/* The frames that a packet has given so far, from which its events get their stacks back whole. */
#ifndef RUBATO_ITEM_FRAME_TABLE_H
#define RUBATO_ITEM_FRAME_TABLE_H

#include "consumer/read/item/item.h"

/* Starts zeroed. */
struct frame_table {
	struct numbered_frame *frames;
	u32 count;
	u32 capacity;
	u8 *event;
	size_t event_capacity;
};

/* Takes the payload of a RUBATO_ID_FRAMES record. */
int frame_table_add(struct frame_table *table, const u8 *payload);
/*
 * If the event has a shared stack, it gets a payload with whole ones attached instead, which is
 * valid until the next call. At a number that the packet has not given, a stack is cut short.
 */
int frame_table_expand(struct frame_table *table, struct rubato_item *event);
void frame_table_release(struct frame_table *table);

#endif
